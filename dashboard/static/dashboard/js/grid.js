// The grid's selection, its side panel and its arrow keys.

const PANEL_PARAMS = ["run", "task", "group", "map_index", "tab", "try_number", "page"];
const SETTLE_MS = 120; // a held arrow key loads only the cell that it stops on

const grid = document.getElementById("grid");
const panel = document.getElementById("panel");
const scroller = () => document.getElementById("grid-scroll");
const cellsOf = (row) => [...row.querySelectorAll("a[data-run]")];
let pending;

function open(url) {
  clearTimeout(pending);
  htmx.trigger(panel, "htmx:abort");
  htmx.ajax("GET", url, { source: panel, target: panel }).catch(() => {}); // rejected when overtaken
}

function close() {
  const cell = selectedCell();
  clearTimeout(pending);
  htmx.trigger(panel, "htmx:abort");
  panel.replaceChildren();
  document.dispatchEvent(new Event("removed"));
  const url = new URL(location);
  PANEL_PARAMS.forEach((name) => url.searchParams.delete(name));
  history.replaceState(history.state, "", url);
  showSelection();
  cell?.focus();
}

function selectedCell() {
  const { runId, taskId, groupId } = panel.querySelector("[data-selection]")?.dataset ?? {};
  const row = document.getElementById(taskId ? `task-${taskId}` : groupId ? `group-${groupId}` : "grid-head");
  return row && cellsOf(row).find((cell) => cell.dataset.run === runId);
}

function showSelection() {
  grid.querySelectorAll("[aria-current]").forEach((cell) => cell.removeAttribute("aria-current"));
  const cell = selectedCell();
  if (!cell) return;
  const run = cellsOf(document.getElementById("grid-head")).find((head) => head.dataset.run === cell.dataset.run);
  for (const each of [cell, run, cell.parentElement]) each.ariaCurrent = "true";
}

function neighbour(cell, key) {
  const row = cell.parentElement;
  const cells = cellsOf(row);
  const sideways = { ArrowLeft: cells.indexOf(cell) - 1, ArrowRight: cells.indexOf(cell) + 1, Home: 0, End: cells.length - 1 };
  if (key in sideways) return cells[sideways[key]];
  const step = key === "ArrowUp" ? "previousElementSibling" : "nextElementSibling";
  for (let other = row[step]; other; other = other[step]) {
    const found = cellsOf(other).find(({ dataset }) => dataset.run === cell.dataset.run);
    if (found) return found;
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, select, textarea, dialog") || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") return close();
  const isOurs = grid.contains(event.target) || event.target === document.body;
  if (!isOurs || !/^(Arrow|Home|End)/.test(event.key)) return;
  const from = event.target.closest("a[data-run]") ?? selectedCell();
  const to = from ? neighbour(from, event.key) : cellsOf(document.getElementById("grid-head")).at(-1);
  event.preventDefault();
  if (!to) return;
  to.focus();
  clearTimeout(pending);
  if (panel.childElementCount) pending = setTimeout(open, SETTLE_MS, to.href);
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-close-panel]")) return close();
  const link = event.target.closest("#grid a[data-run], #panel a[data-panel]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(link.href);
});

// Made on demand, because in the HTML they would double its size.
grid.addEventListener("pointerover", ({ target }) => {
  const cell = target.closest("a[data-run]");
  if (!cell) return;
  const { task, group, run } = cell.dataset;
  cell.title = task || group ? `${task ?? group}: ${cell.ariaLabel}\n${run}` : cell.ariaLabel;
});

// Folding a group swaps the grid, which must not lose its place.
let place;
grid.addEventListener("htmx:beforeSwap", () => (place = [scroller().scrollLeft, scroller().scrollTop]));
grid.addEventListener("htmx:afterSwap", () => scroller().scrollTo(...place));
grid.addEventListener("updated", showSelection);
document.addEventListener("htmx:afterSwap", showSelection);
panel.addEventListener("htmx:afterSwap", () => selectedCell()?.scrollIntoView({ block: "nearest", inline: "nearest" }));

scroller().scrollLeft = scroller().scrollWidth;
showSelection();
selectedCell()?.scrollIntoView({ block: "nearest", inline: "nearest" });
