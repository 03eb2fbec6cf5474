// Lays out a graph that the server has drawn without positions, and lets it be moved and zoomed.
const svg = document.querySelector(".network");
const MARGIN = 36, STEPS = 200, MOST_RIVALS = 120;

/** Fruchterman and Reingold. In a large graph each node feels a rotating sample of the others. */
function layOut(nodes, links) {
  const count = nodes.length, stride = Math.ceil(count / MOST_RIVALS), size = Math.sqrt(count);
  nodes.sort((a, b) => a.group.localeCompare(b.group)).forEach((node, at) => {
    const angle = (2 * Math.PI * at) / count, radius = size * (0.5 + ((at * 0.618) % 0.5));
    [node.x, node.y] = [radius * Math.cos(angle), radius * Math.sin(angle)];
  });
  for (let step = 0; step < STEPS; step++) {
    for (const [at, node] of nodes.entries()) {
      [node.dx, node.dy] = [-node.x, -node.y];
      for (let rival = (at + step) % stride; rival < count; rival += stride) {
        const x = node.x - nodes[rival].x, y = node.y - nodes[rival].y, push = stride / (x * x + y * y + 0.01);
        node.dx += x * push;
        node.dy += y * push;
      }
    }
    for (const { source, target } of links) {
      const x = target.x - source.x, y = target.y - source.y, pull = Math.hypot(x, y) * (count > 100 ? 1 : 0.15);
      source.dx += x * pull; source.dy += y * pull;
      target.dx -= x * pull; target.dy -= y * pull;
    }
    const reach = (size / 6) * (1 - step / STEPS) ** 3;
    for (const node of nodes) {
      const scale = Math.min(0.3, reach / (Math.hypot(node.dx, node.dy) + 1e-9));
      node.x += node.dx * scale;
      node.y += node.dy * scale;
    }
  }
}

function stretch(nodes, axis, length) {
  const values = nodes.map((node) => node[axis]), low = Math.min(...values), span = Math.max(...values) - low;
  for (const node of nodes) node[axis] = MARGIN + (span ? (node[axis] - low) / span : 0.5) * (length - 2 * MARGIN);
}

function draw() {
  const nodes = [...svg.querySelectorAll("a")].map((element) => ({ element, group: element.getAttribute("class") }));
  const byId = new Map(nodes.map((node) => [node.element.dataset.id, node]));
  const links = [...svg.querySelectorAll("line")]
    .map((line) => ({ line, source: byId.get(line.dataset.source), target: byId.get(line.dataset.target) }))
    .filter((link) => link.source && link.target);
  layOut(nodes, links);
  stretch(nodes, "x", svg.clientWidth);
  stretch(nodes, "y", svg.clientHeight);
  for (const { element, x, y } of nodes) element.setAttribute("transform", `translate(${x} ${y})`);
  for (const { line, source, target } of links) {
    Object.entries({ x1: source.x, y1: source.y, x2: target.x, y2: target.y }).forEach((pair) => line.setAttribute(...pair));
  }
  svg.setAttribute("viewBox", `0 0 ${svg.clientWidth} ${svg.clientHeight}`);
  svg.classList.add("drawn");
}

function listen() {
  const box = svg.viewBox.baseVal, peek = document.getElementById("peek");
  let dragged = 0, timer;
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const factor = Math.exp(event.deltaY / 600);
    [box.x, box.y] = [at.x + (box.x - at.x) * factor, at.y + (box.y - at.y) * factor];
    [box.width, box.height] = [box.width * factor, box.height * factor];
  });
  svg.addEventListener("pointerdown", (event) => { event.preventDefault(); dragged = 0; });
  svg.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) return;
    box.x -= (event.movementX * box.width) / svg.clientWidth;
    box.y -= (event.movementY * box.width) / svg.clientWidth;
    dragged += Math.hypot(event.movementX, event.movementY);
  });
  svg.addEventListener("click", (event) => dragged > 4 && event.preventDefault());
  svg.addEventListener("pointerover", (event) => {
    const node = event.target.closest("a");
    clearTimeout(timer);
    if (!node || !peek) return;
    timer = setTimeout(() => {
      peek.querySelector("img").src = peek.dataset.address.replace("/0?", `/${node.dataset.id}?`);
      peek.querySelector("figcaption").textContent = node.ariaLabel;
    }, 60);
  });
}

if (svg) {
  draw();
  listen();
}
