// Keeps the elements marked data-live current, without touching selections or half-typed searches.
const EVERY_MS = 2000;

async function refresh() {
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    if (shown && !shown.isEqualNode(fresh)) shown.replaceWith(fresh);
  }
}

async function keepRefreshing() {
  if (!document.hidden && document.querySelector("#result_list [data-live]")) {
    await refresh().catch(() => {}); // the server may be restarting
  }
  setTimeout(keepRefreshing, EVERY_MS);
}

setTimeout(keepRefreshing, EVERY_MS);
