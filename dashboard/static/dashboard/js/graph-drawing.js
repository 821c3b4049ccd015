// Puts the server's nodes where the layout says, and draws the edges between them.

const LONGEST_LABEL = 24;
const ARROW = 7;
let worker;

export function layOut(canvas) {
  const { nodes, edges } = JSON.parse(canvas.dataset.shape);
  const of = {};
  for (const node of canvas.querySelectorAll(".node")) of[node.id] = { width: node.offsetWidth, height: node.offsetHeight };
  worker?.terminate();
  worker = new Worker(new URL("graph-layout.js", import.meta.url), { type: "module" });
  worker.postMessage({ nodes, edges, sizes: { of, hasClusters: Boolean(canvas.querySelector(".cluster")) } });
  return new Promise((resolve, reject) => Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject }));
}

export function draw(canvas, { width, height, nodes, edges }) {
  const px = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, `${value}px`]));
  Object.assign(canvas.style, px({ width, height }));
  for (const [id, { x, y, width, height }] of Object.entries(nodes)) {
    Object.assign(document.getElementById(id).style, px({ left: x - width / 2, top: y - height / 2, width, height }));
  }
  canvas.querySelector(".edges").replaceChildren(...edges.map((edge) => drawEdge(edge, nodes[edge.from], nodes[edge.to])));
}

// Edges leave on the right and arrive on the left, through the lanes that the layout kept free.
function drawEdge({ from, to, points, label, x, y }, source, target) {
  const [start, end] = [{ x: source.x + source.width / 2, y: source.y }, { x: target.x - target.width / 2, y: target.y }];
  const lanes = points.slice(1, -1);
  const route = [start, ...(lanes.length > 1 || label ? lanes : []), { x: end.x - ARROW, y: end.y }];
  const curves = route.slice(1).map((point, index) => {
    const middle = (route[index].x + point.x) / 2;
    return `C${middle},${route[index].y} ${middle},${point.y} ${point.x},${point.y}`;
  });
  const edge = element("g", { "data-from": from, "data-to": to });
  edge.append(element("path", { d: `M${start.x},${start.y}${curves.join("")}` }));
  edge.append(element("path", { class: "arrow", d: `M${end.x},${end.y}l-${ARROW},-4v8z` }));
  if (label) edge.append(element("text", { x, y }, label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL)}…` : label));
  return edge;
}

function element(name, attributes, textContent = "") {
  const made = Object.assign(document.createElementNS("http://www.w3.org/2000/svg", name), { textContent });
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}
