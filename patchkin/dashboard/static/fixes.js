// Sends fixes, and keeps the header's news and undo button current. The server applies them in the background.
const news = document.getElementById("news");
const undoButton = document.getElementById("undo");
let timer, awaited = false;

async function call(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const answer = await fetch(`/fixes/${path}`, options)
    .then((response) => response.json())
    .catch(() => ({ error: "The dashboard does not answer. Is patchkin serve still running?" }));
  show(answer);
  return answer.fix;
}

function show(state) {
  clearTimeout(timer);
  news.className = state.error || state.failure ? "poor" : state.working ? "working" : "";
  if (state.error) return void (news.textContent = state.error);
  undoButton.hidden = !state.fixes;
  if (state.working) {
    news.textContent = "Saved. Updating the masks…";
    awaited = true;
    timer = setTimeout(() => call("state"), 400);
  } else if (state.failure) {
    news.textContent = `Saved, but not applied: ${state.failure}`;
  } else if (awaited) {
    const outcome = `${state.changed.toLocaleString("en")} photo${state.changed === 1 ? "" : "s"} changed.`;
    news.textContent = outcome;
    if (/^\/(review|cypher)/.test(location.pathname)) return; // a reload would lose the reader's place
    sessionStorage.setItem("news", outcome);
    location.reload();
  }
}

function announce(name, fix) {
  if (fix) document.dispatchEvent(new CustomEvent(name, { detail: fix }));
}

export const addFix = async (kind, target, label) => announce("fixed", await call("add", { kind, target, label }));
export const undoFix = async () => announce("undone", await call("undo", {}));

/** The nodes of a part of a page, or of the error page that came instead. */
export async function fetchPart(path) {
  const response = await fetch(path);
  const parsed = new DOMParser().parseFromString(await response.text(), "text/html");
  return [...(parsed.querySelector("main") ?? parsed.body).childNodes];
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches(".relabel")) return;
  event.preventDefault();
  addFix(form.dataset.kind, Number(form.dataset.target), form.elements.label.value);
});
undoButton.addEventListener("click", undoFix);
news.textContent = sessionStorage.getItem("news");
sessionStorage.removeItem("news");
call("state");
