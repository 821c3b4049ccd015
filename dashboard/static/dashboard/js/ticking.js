// Ticking rows of a list, for an action on all of them.

const boxes = () => [...document.querySelectorAll("#ticked [name=id]")];

function count() {
  const [all, output] = ["[data-all]", "output"].map((selector) => document.querySelector(`#ticked ${selector}`));
  if (!all || !output) return;
  const ticked = boxes().filter((box) => box.checked).length;
  all.checked = ticked === boxes().length;
  all.indeterminate = ticked > 0 && !all.checked;
  output.textContent = `${ticked} ticked`;
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-all]")) boxes().forEach((box) => (box.checked = target.checked));
  count();
});
document.addEventListener("updated", count);
document.addEventListener("reset", () => setTimeout(count)); // the event comes before its effect
document.addEventListener("done", () => document.getElementById("ticked")?.reset());
