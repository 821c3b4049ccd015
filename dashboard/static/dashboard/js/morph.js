// Makes a live element equal to a fresh one while keeping every node that can stay,
// and with it scroll, focus, selected text and open <details>. What is inside [data-drawn] is a script's.

const keyOf = (node) => node instanceof Element && (node.id || node.dataset.key || node.dataset.run);

export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // The Content-Security-Policy bars styles from the server's HTML, so any are a script's.
  const isTheBrowsers = (name) => name === "style" || (name === "open" && old instanceof HTMLDetailsElement);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheBrowsers(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isTheBrowsers(name)) old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-drawn")) morphChildren(old, fresh);
}

export function morphChildren(parent, fresh) {
  const pairs = pairUp([...parent.childNodes], [...fresh.childNodes]);
  const kept = new Set(pairs.map(([old]) => old));
  // Removing first means that no survivor has to move, which would cost it its focus.
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) morph(old, node);
  }
}

// Keyed nodes pair by key, and the others in order with their own kind. Blank text is never kept.
function pairUp(olds, news) {
  const kindOf = (node) => `${node.nodeName} ${keyOf(node) || ""}`;
  const isBlank = (node) => node instanceof Text && !node.data.trim();
  const waiting = Map.groupBy(olds.filter((node) => !isBlank(node)).reverse(), kindOf);
  return news.map((node) => [isBlank(node) ? undefined : waiting.get(kindOf(node))?.pop(), node]);
}
