// Puts the server's nodes where the layout says, and draws the edges between them.

const LONGEST_LABEL = 24;
const ARROW = 7;
const SLACK = 1.04; // text does not shrink quite in step with a zoom
const NARROW = 720; // pixels; below this, the graph runs downwards
let worker;

export function layOut(canvas) {
  const { nodes, edges } = JSON.parse(canvas.dataset.shape);
  const sizeOf = (node) => [node.id, { width: Math.ceil(node.offsetWidth * SLACK), height: node.offsetHeight }];
  const sizes = Object.fromEntries([...canvas.querySelectorAll(".node")].map(sizeOf));
  worker?.terminate();
  worker = new Worker(new URL("graph-layout.js", import.meta.url), { type: "module" });
  worker.postMessage({ nodes, edges, sizes, isUpright: innerWidth < NARROW });
  return new Promise((resolve, reject) => Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject }));
}

export function draw(canvas, { width, height, nodes, edges, isUpright }) {
  const px = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, `${value}px`]));
  Object.assign(canvas.style, px({ width, height }));
  for (const [id, { x, y, width, height }] of Object.entries(nodes)) {
    Object.assign(document.getElementById(id).style, px({ left: x - width / 2, top: y - height / 2, width, height }));
  }
  canvas.querySelector(".edges").replaceChildren(...edges.map((edge) => drawEdge(edge, nodes[edge.from], nodes[edge.to], isUpright)));
}

// An edge is worked out as if the graph ran to the right, through the lanes that the layout kept free.
function drawEdge({ from, to, points, label, x, y }, upstream, downstream, isUpright) {
  const turned = (box) => (isUpright ? { x: box.y, y: box.x, width: box.height } : box);
  const at = (along, across) => (isUpright ? `${across},${along}` : `${along},${across}`);
  const [source, target] = [upstream, downstream].map(turned);
  const [start, end] = [{ x: source.x + source.width / 2, y: source.y }, { x: target.x - target.width / 2, y: target.y }];
  const lanes = points.slice(1, -1).map(turned);
  const route = [start, ...(lanes.length > 1 || label ? lanes : []), { x: end.x - ARROW, y: end.y }];
  const curves = route.slice(1).map((point, index) => {
    const middle = (route[index].x + point.x) / 2;
    return `C${at(middle, route[index].y)} ${at(middle, point.y)} ${at(point.x, point.y)}`;
  });
  const edge = element("g", { "data-from": from, "data-to": to });
  edge.append(element("path", { d: `M${at(start.x, start.y)}${curves.join("")}` }));
  edge.append(element("path", { class: "arrow", d: `M${at(end.x, end.y)}l${at(-ARROW, -4)} ${at(0, 8)}z` }));
  if (label) edge.append(element("text", { x, y }, label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL)}…` : label));
  return edge;
}

function element(name, attributes, textContent = "") {
  const made = Object.assign(document.createElementNS("http://www.w3.org/2000/svg", name), { textContent });
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  return made;
}
