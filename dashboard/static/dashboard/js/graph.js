// The graph: laying it out when its shape changes, its selection, dragging and zooming.
import { draw, layOut } from "./graph-drawing.js";
import { selection, view } from "./panel.js";
import { toast } from "./shell.js";

const ZOOM = { least: 0.1, legible: 0.75, most: 1.6, step: 1.25 };

const canvas = () => view.querySelector(".canvas");
const frame = () => canvas().parentElement;
let shape, layout, drawnOn, place;
let zoom = 1;

async function refresh() {
  if (!canvas()) return (shape = undefined);
  if (canvas().dataset.shape !== shape) {
    [shape, layout, drawnOn, place] = [canvas().dataset.shape];
    canvas().removeAttribute("style");
    canvas().querySelectorAll("[style]").forEach((node) => node.removeAttribute("style"));
    layout = await layOut(canvas()).catch(() => toast("This graph could not be laid out. The grid shows the same tasks."));
  }
  if (!layout || drawnOn === canvas()) return;
  drawnOn = canvas();
  draw(canvas(), layout);
  zoomTo(place ? zoom : Math.max(fitting(), ZOOM.legible));
  const first = [".node[data-state=failed]", ".node[data-state=running]", ".node"].map((kind) => view.querySelector(kind)).find(Boolean);
  if (place) frame().scrollTo(...place);
  else first?.scrollIntoView({ block: "center", inline: "center" });
  showSelection(!place);
}

const fitting = () => Math.min(frame().clientWidth / layout.width, frame().clientHeight / layout.height, 1);

// What is under the point stays there.
function zoomTo(wanted, x = frame().clientWidth / 2, y = frame().clientHeight / 2) {
  const before = zoom;
  const [left, top] = [frame().scrollLeft + x, frame().scrollTop + y];
  zoom = canvas().style.zoom = Math.min(Math.max(wanted, Math.min(ZOOM.least, fitting())), ZOOM.most);
  frame().scrollTo((left * zoom) / before - x, (top * zoom) / before - y);
}

function showSelection(isNew) {
  const { runId, elementId } = selection();
  const node = view.querySelector("#shown-run")?.dataset.run === runId && document.getElementById(elementId);
  for (const each of view.querySelectorAll(".node")) each.ariaCurrent = each === node ? "true" : null;
  for (const edge of view.querySelectorAll(".edges g")) {
    edge.classList.toggle("near", [edge.dataset.from, edge.dataset.to].includes(node?.id));
  }
  if (isNew && node) node.scrollIntoView({ block: "nearest", inline: "nearest" });
}

view.addEventListener("selected", ({ detail }) => {
  showSelection(detail.isNew);
  refresh();
});

view.addEventListener("htmx:beforeSwap", () => (place = canvas() && [frame().scrollLeft, frame().scrollTop]));

view.addEventListener("click", ({ target }) => {
  if (!target.dataset.zoom || !layout) return;
  zoomTo({ in: zoom * ZOOM.step, out: zoom / ZOOM.step, fit: fitting() }[target.dataset.zoom]);
});

// A pinch on a touchpad arrives as a wheel with Ctrl.
view.addEventListener("wheel", (event) => {
  if (!event.ctrlKey || !layout || !event.target.closest(".graph")) return;
  event.preventDefault();
  const { left, top } = frame().getBoundingClientRect();
  zoomTo(zoom * ZOOM.step ** -Math.max(Math.min(event.deltaY / 30, 1), -1), event.clientX - left, event.clientY - top);
});

// Fingers scroll by themselves.
view.addEventListener("pointermove", ({ target, buttons, pointerType, pointerId, movementX, movementY }) => {
  if (buttons !== 1 || pointerType !== "mouse" || !target.closest(".graph") || target.closest("a, button")) return;
  frame().setPointerCapture(pointerId);
  frame().scrollBy(-movementX, -movementY);
});

refresh();
