// The Cypher console's conveniences: choosing a named query, and running by keyboard.
const form = document.querySelector(".console");

document.getElementById("named").addEventListener("change", (event) => {
  const option = event.target.selectedOptions[0];
  if (!option.value) return;
  form.elements.question.value = option.value;
  form.elements.parameters.value = option.dataset.parameters;
  document.getElementById("description").textContent = option.title;
});
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
