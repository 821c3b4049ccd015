// A DAG's graph shows which task is open in the panel.
import "./graph-frame.js";
import { selection, view } from "./panel.js";

function showSelection(isNew) {
  const { runId, elementId } = selection();
  const node = view.querySelector("#shown-run")?.dataset.run === runId && document.getElementById(elementId);
  for (const each of view.querySelectorAll(".node")) each.ariaCurrent = each === node ? "true" : null;
  for (const edge of view.querySelectorAll(".edges g")) {
    edge.classList.toggle("near", [edge.dataset.from, edge.dataset.to].includes(node?.id));
  }
  if (isNew && node) node.scrollIntoView({ block: "nearest", inline: "nearest" });
}

view.addEventListener("selected", ({ detail }) => showSelection(detail.isNew));
view.addEventListener("drawn", () => showSelection(false));
