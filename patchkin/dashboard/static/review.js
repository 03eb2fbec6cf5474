// The review queue, one question at a time.
import { addFix, fetchPart, undoFix } from "./fixes.js";

const question = document.getElementById("question");
const kind = question.dataset.kind;
const queue = question.dataset.queue.split(" ").filter(Boolean).map(Number);
let place = 0, sending = false;

async function go(wanted) {
  const at = (place = Math.max(0, Math.min(wanted, queue.length)));
  question.replaceChildren(); // so that a quick key cannot answer a question that has not been seen
  document.getElementById("finished").hidden = at < queue.length;
  document.getElementById("place").textContent = at < queue.length ? `${at + 1} of ${queue.length}` : "";
  if (at === queue.length) return;
  const nodes = await fetchPart(`/review/${kind}/${queue[at]}`);
  if (at === place) question.replaceChildren(...nodes);
}

async function answer(button) {
  if (!button || sending) return;
  sending = true;
  await addFix(kind, queue[place], button.value);
  sending = false;
}

question.addEventListener("click", (event) =>
  event.target.id === "skip" ? go(place + 1) : answer(event.target.closest(".answer")));
document.addEventListener("fixed", ({ detail }) => go(queue.indexOf(detail.target) + 1));
document.addEventListener("undone", ({ detail }) => queue.includes(detail.target) && go(queue.indexOf(detail.target)));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const answers = question.querySelectorAll(".answer"), focused = event.target;
  const actions = focused.matches("select")
    ? { enter: () => focused.form.requestSubmit(), escape: () => focused.blur() }
    : {
        enter: !focused.matches("a, button") && (() => answer(answers[0])),
        l: () => question.querySelector("select")?.focus(),
        u: undoFix,
        arrowright: () => go(place + 1),
        arrowleft: () => go(place - 1),
        ...Object.fromEntries([...answers].map((button, at) => [at + 1, () => answer(button)])),
      };
  const action = actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});
go(0);
