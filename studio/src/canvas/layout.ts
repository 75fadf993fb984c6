import dagre from "@dagrejs/dagre";
import type { Link } from "../api/types";

export const nodeSize = { width: 212, height: 78 };

interface Point {
  x: number;
  y: number;
}

export interface Layout {
  corners: Map<string, Point>;
  /** SVG paths by linkID. */
  routes: Map<string, string>;
}

export function linkID(link: Link): string {
  return JSON.stringify([link.kind, link.from, link.to]);
}

const weights = { dependency: 4, handoff: 2, data: 1 };

/** Places steps from top to bottom, and leads the links around them. */
export function layOut(ids: string[], links: Link[]): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "TB", nodesep: 36, edgesep: 24, ranksep: 56 });
  // Numbers name the nodes, since the library keeps them as an object's keys.
  const names = new Map(ids.map((id, index) => [id, String(index)]));
  const edge = (link: Link, index: number) => ({
    v: names.get(link.from) ?? "",
    w: names.get(link.to) ?? "",
    name: String(index),
  });
  for (const name of names.values()) graph.setNode(name, { ...nodeSize });
  for (const [index, link] of links.entries()) graph.setEdge(edge(link, index), { weight: weights[link.kind] });
  dagre.layout(graph);
  const corner = (centre: Point) => ({ x: centre.x - nodeSize.width / 2, y: centre.y - nodeSize.height / 2 });
  return {
    corners: new Map([...names].map(([id, name]) => [id, corner(graph.node(name))])),
    routes: new Map(links.map((link, index) => [linkID(link), curve(graph.edge(edge(link, index)).points)])),
  };
}

function curve(points: Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const next = points[index + 1];
      if (index === 0) return `M${x},${y}`;
      if (!next) return `L${x},${y}`;
      return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .join("");
}
