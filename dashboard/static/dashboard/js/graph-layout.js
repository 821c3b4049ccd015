// A worker, because a large graph takes seconds to lay out.
import { Graph, layout } from "../vendor/dagre-3.1.5/dagre.esm.js";

const LARGE = 300; // nodes; above this, ranks are found the quick way
const LABEL = { height: 18, perLetter: 6.5, longest: 160 };

addEventListener("message", ({ data: { nodes, edges, sizes, isUpright } }) => {
  const graph = new Graph({ compound: true });
  const ranker = nodes.length > LARGE ? "tight-tree" : "network-simplex";
  const ranksep = nodes.some(([, parent]) => parent) && !isUpright ? 36 : 52; // groups add ranks of their own
  graph.setGraph({ rankdir: isUpright ? "TB" : "LR", ranker, ranksep, nodesep: 20, edgesep: isUpright ? 12 : 36, marginx: 24, marginy: 24 });
  for (const [id, parent] of nodes) {
    graph.setNode(id, { ...sizes[id] });
    if (parent) graph.setParent(id, parent);
  }
  for (const [from, to, label] of edges) {
    const width = Math.min(label.length * LABEL.perLetter, LABEL.longest);
    graph.setEdge(from, to, label ? { label, width, height: LABEL.height, labelpos: "c" } : {});
  }
  layout(graph);
  const { width, height } = graph.graph();
  postMessage({
    width,
    height,
    isUpright,
    nodes: Object.fromEntries(graph.nodes().map((id) => [id, graph.node(id)])),
    edges: graph.edges().map((ends) => ({ ...graph.edge(ends), from: ends.v, to: ends.w })),
  });
});
