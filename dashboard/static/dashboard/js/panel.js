// The side panel of the grid and the graph. It sends "selected" whenever the view must show what it holds.

const PARAMS = ["run", "task", "group", "map_index", "tab", "try_number", "page", "find", "level"];

export const view = document.getElementById("view");
const panel = document.getElementById("panel");
const announce = (isNew) => view.dispatchEvent(new CustomEvent("selected", { detail: { isNew } }));
let pending;

export const isOpen = () => panel.childElementCount > 0;

export function selection() {
  const { runId, taskId, groupId } = panel.querySelector("[data-selection]")?.dataset ?? {};
  return { runId, elementId: taskId ? `task-${taskId}` : groupId && `group-${groupId}` };
}

export function open(url, delay = 0) {
  abandon();
  // The request is rejected when another overtakes it.
  pending = setTimeout(() => htmx.ajax("GET", url, { source: panel, target: panel }).catch(() => {}), delay);
}

function abandon() {
  clearTimeout(pending);
  htmx.trigger(panel, "htmx:abort");
}

function close() {
  const opener = [...view.querySelectorAll("a[aria-current]")].at(-1);
  abandon();
  panel.replaceChildren();
  document.dispatchEvent(new Event("removed"));
  const url = new URL(location);
  PARAMS.forEach((name) => url.searchParams.delete(name));
  history.replaceState(history.state, "", url);
  announce(false);
  opener?.focus();
}

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !target.closest("input, select, textarea, dialog")) close();
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-close-panel]")) return close();
  const link = event.target.closest("#view a[data-run], #panel a[data-panel]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(link.href);
});

view.addEventListener("updated", () => announce(false));
view.addEventListener("htmx:afterSwap", () => announce(false));
panel.addEventListener("htmx:afterSwap", () => announce(true));
