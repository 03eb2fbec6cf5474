// The photo's page: overlay opacity, outlines, the label under the pointer, and why a region has it.
import { fetchPart } from "./fixes.js";

const [outlines, hover, opacity, outlined, overlay, why] =
  ["outlines", "hover", "opacity", "outlined", "overlay", "why"].map((id) => document.getElementById(id));

function restyle() {
  overlay.style.opacity = opacity.value;
  outlines.classList.toggle("drawn", outlined.checked);
  sessionStorage.setItem("viewer", JSON.stringify([opacity.value, outlined.checked]));
}

async function explain() {
  const path = [...outlines.children].find((child) => `#${child.dataset.region}` === location.hash);
  if (!path) return;
  outlines.querySelector(".chosen")?.classList.remove("chosen");
  path.classList.add("chosen");
  const nodes = await fetchPart(`/regions/${path.dataset.region}`);
  if (path.matches(".chosen")) why.replaceChildren(...nodes);
}

const choose = (event) => location.replace(`#${event.target.dataset.region}`);
outlines.addEventListener("click", choose);
outlines.addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
outlines.addEventListener("pointerleave", () => (hover.hidden = true));
outlines.addEventListener("pointermove", (event) => {
  hover.textContent = event.target.ariaLabel;
  hover.style.translate = `${event.clientX + 14}px ${event.clientY + 14}px`;
  hover.hidden = false;
});
addEventListener("hashchange", explain);
for (const control of [opacity, outlined]) control.addEventListener("input", restyle);
[opacity.value, outlined.checked] = JSON.parse(sessionStorage.getItem("viewer")) ?? [0.5, false];
restyle();
explain();
