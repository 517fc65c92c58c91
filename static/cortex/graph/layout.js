// Places nodes by forces. There is no randomness, so the same graph is always drawn the same way.
const ROUNDS = 220;
const WIDE = 1.9; // names are wider than tall, so distances across count for less
const ROOM = 58;
const GOLDEN_ANGLE = 2.39996;

// Nodes that have a place keep it; the others settle round them.
export function arrange(nodes, edges) {
  const near = new Map(nodes.map((node) => [node, new Set()]));
  for (const { from, to } of edges) {
    near.get(from).add(to);
    near.get(to).add(from);
  }
  const loose = nodes.filter((node) => node.x === undefined);
  const points = new Map(nodes.filter((node) => node.x !== undefined).map((node) => [node, { x: node.x / WIDE, y: node.y }]));
  seed(loose, near, points);

  for (let round = 0; round < ROUNDS; round++) {
    const heat = 30 * (1 - round / ROUNDS) ** 2 + 0.5;
    for (const node of loose) {
      const point = points.get(node);
      const [x, y] = force(node, near, points);
      const step = Math.min(1, heat / (Math.hypot(x, y) || 1));
      point.x += x * step;
      point.y += y * step;
    }
  }
  for (const node of loose) Object.assign(node, { x: points.get(node).x * WIDE, y: points.get(node).y });
}

// On a spiral round a neighbour that is already placed.
function seed(loose, near, points) {
  const turns = new Map();
  for (const node of loose) {
    const anchor = [...near.get(node)].find((other) => points.has(other));
    const centre = points.get(anchor) ?? { x: 0, y: 0 };
    const turn = turns.get(anchor) ?? (points.size ? 1 : 0);
    turns.set(anchor, turn + 1);
    const [radius, angle] = [ROOM * Math.sqrt(turn), turn * GOLDEN_ANGLE + Math.atan2(centre.y, centre.x)];
    points.set(node, { x: centre.x + radius * Math.cos(angle), y: centre.y + radius * Math.sin(angle) });
  }
}

function force(node, near, points) {
  const here = points.get(node);
  const linked = near.get(node);
  let [x, y] = [-here.x * 0.015, -here.y * 0.015];
  for (const [other, there] of points) {
    if (other === node) continue;
    const [dx, dy] = [here.x - there.x || 0.01, here.y - there.y];
    const distance = Math.sqrt(dx * dx + dy * dy);
    let push = 9000 / (distance * distance + 100) + Math.max(0, ROOM - distance) * 0.6;
    if (linked.has(other)) {
      const crowd = Math.max(linked.size, near.get(other).size);
      push -= ((distance - 135) * 0.5) / Math.sqrt(crowd * linked.size);
    }
    x += (dx / distance) * push;
    y += (dy / distance) * push;
  }
  return [x, y];
}
