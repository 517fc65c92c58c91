// Mouse, touch and keyboard on a drawing.
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SLACK = 4; // pixels that a click may slip

export function steer(drawing, { select, expand }) {
  const { svg } = drawing;
  const fingers = new Map();
  let held, travelled;
  const place = (event) => {
    const { left, top } = svg.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const point = (node) => {
    if (drawing.pointed === node) return;
    drawing.pointed = node;
    drawing.paint();
  };

  svg.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    fingers.set(event.pointerId, place(event));
    [held, travelled] = [drawing.nodeAt(event.target), 0];
    svg.setPointerCapture(event.pointerId);
  });
  svg.addEventListener("pointermove", (event) => {
    const [before, now] = [fingers.get(event.pointerId), place(event)];
    if (!before) return point(drawing.nodeAt(event.target));
    const [dx, dy] = [now.x - before.x, now.y - before.y];
    const other = [...fingers.values()].find((finger) => finger !== before);
    fingers.set(event.pointerId, now);
    travelled += Math.hypot(dx, dy);
    if (other) {
      const span = ({ x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
      drawing.zoom(span(now) / span(before), other.x, other.y);
    } else if (held) drawing.move(held, dx, dy);
    else drawing.pan(dx, dy);
  });
  svg.addEventListener("pointerup", (event) => fingers.delete(event.pointerId) && held && travelled < SLACK && select(held));
  svg.addEventListener("pointercancel", (event) => fingers.delete(event.pointerId));
  svg.addEventListener("pointerleave", () => point(null));
  svg.addEventListener("dblclick", () => held && expand(held));
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { x, y } = place(event);
    drawing.zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 400), x, y);
  });

  svg.addEventListener("keydown", (event) => {
    const node = drawing.nodeAt(event.target);
    const direction = DIRECTIONS[event.key];
    const go = () => {
      const next = nearest(drawing.nodes, node, direction);
      next.element.focus({ preventScroll: true });
      drawing.pointed = next;
      drawing.reveal(next);
    };
    const act = {
      [direction && event.key]: event.shiftKey ? () => drawing.pan(-60 * direction[0], -60 * direction[1]) : go,
      Enter: () => select(node),
      " ": () => select(node),
      e: () => expand(node),
      "+": () => drawing.zoom(1.3),
      "-": () => drawing.zoom(1 / 1.3),
      0: () => drawing.fit(),
    }[event.key];
    if (!node || !act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    act();
  });
  svg.addEventListener("focusout", (event) => svg.contains(event.relatedTarget) || point(null));
}

// The closest node that way, or the same one at the edge of the drawing.
function nearest(nodes, from, [right, down]) {
  const cost = ({ x, y }) => {
    const [along, across] = [(x - from.x) * right + (y - from.y) * down, (x - from.x) * down + (y - from.y) * right];
    return along > 0 ? along + 2 * Math.abs(across) : Infinity;
  };
  return nodes.reduce((best, node) => (cost(node) < cost(best) ? node : best), from);
}
