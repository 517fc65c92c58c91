// Draws nodes and edges in an SVG. Zooming moves them apart without enlarging them. Names are set as text.
import { Labels } from "./labels.js";
import { arrange } from "./layout.js";

const MOST_NAMED_EDGES = 30;
const ICONS = {
  person: "person", team: "groups", customer: "storefront", vendor: "local_shipping", system: "dns", process: "route",
  metric: "functions", ticket: "confirmation_number", decision: "gavel", document: "description", contract: "contract", task: "check",
};

function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  element.textContent = text;
  return set(element, attributes);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export class Drawing {
  nodes = [];
  edges = [];
  view = { x: 0, y: 0, scale: 1, stretch: 1 }; // the point in the middle; `stretch` scales heights further
  selected = null;
  pointed = null;

  constructor(svg) {
    this.svg = svg;
    new ResizeObserver(() => this.paint()).observe(svg);
  }

  show(nodes, facts) {
    // Facts between the same two nodes share a line.
    const lines = Map.groupBy(facts, ({ from, to }) => [from.id, to.id].sort().join());
    this.nodes = nodes;
    this.pointed = null;
    this.edges = [...lines.values()].map((shared) => ({ from: shared[0].from, to: shared[0].to, facts: shared }));
    arrange(nodes, this.edges);
    const focused = this.nodeAt(document.activeElement);
    const [edgeLayer, nodeLayer, nameLayer] = this.svg.querySelectorAll(":scope > g");
    for (const layer of [edgeLayer, nodeLayer, nameLayer]) layer.replaceChildren();
    for (const node of nodes) this.#drawNode(nodeLayer, nameLayer, node);
    for (const edge of this.edges) this.#drawEdge(edgeLayer, edge);
    this.paint();
    focused?.element.focus({ preventScroll: true });
  }

  #drawNode(layer, nameLayer, node) {
    node.links = 0;
    node.element = add(layer, "g", { class: "cx-node", role: "button", "data-type": node.type, "aria-label": `${node.name}, ${node.type}` });
    add(node.element, "title", {}, `${node.name} (${node.type})`);
    add(node.element, "circle");
    add(node.element, "text", { class: "cx-node-icon", "aria-hidden": true }, ICONS[node.type]);
    node.label = add(nameLayer, "text", { class: "cx-node-name" });
  }

  #drawEdge(layer, edge) {
    edge.from.links++;
    edge.to.links++;
    edge.element = add(layer, "g", { class: edge.facts.some((fact) => fact.disputed) ? "cx-edge cx-disputed" : "cx-edge" });
    edge.line = add(edge.element, "line", { "marker-end": "url(#arrow)" });
    if (edge.facts.some((fact) => fact.from !== edge.from)) set(edge.line, { "marker-start": "url(#arrow)" });
    edge.label = add(edge.element, "text");
  }

  nodeAt(element) {
    return this.nodes.find((node) => node.element?.contains(element) || node.label === element);
  }

  onScreen({ x, y }) {
    const { view } = this;
    return { x: (x - view.x) * view.scale + this.width / 2, y: (y - view.y) * view.scale * view.stretch + this.height / 2 };
  }

  paint() {
    ({ width: this.width, height: this.height } = this.svg.getBoundingClientRect());
    const radius = Math.min(14, Math.max(5, 14 * this.view.scale * Math.sqrt(this.view.stretch)));
    const lit = this.pointed ?? this.selected;
    const litEdges = new Set(this.edges.filter(({ from, to }) => from === lit || to === lit));
    const near = new Set([...litEdges].flatMap(({ from, to }) => [from, to]));
    const entry = this.nodes.includes(this.selected) ? this.selected : this.nodes[0];
    this.svg.style.setProperty("--radius", `${radius}px`);

    const rank = (node) => (node === lit ? 1e6 : near.has(node) * 1e3 + node.links);
    const names = this.nodes.toSorted((a, b) => rank(b) - rank(a)).map((node) => {
      const { x, y } = this.onScreen(node);
      set(node.element, { transform: `translate(${x} ${y})`, tabindex: node === entry ? 0 : -1, "aria-pressed": node === this.selected });
      for (const part of [node.element, node.label]) part.classList.toggle("cx-faint", Boolean(this.pointed) && node !== lit && !near.has(node));
      node.label.classList.toggle("cx-strong", node === lit);
      const spots = [radius + 7, -radius - 7].map((below) => ({ x, y: y + below }));
      return { element: node.label, text: node.name, spots, whole: node === lit || node.links > 3, always: node === lit };
    });
    const relations = this.edges.map((edge) => {
      const [a, b] = [this.onScreen(edge.from), this.onScreen(edge.to)];
      const along = (share) => ({ x: a.x + (b.x - a.x) * share, y: a.y + (b.y - a.y) * share });
      const inset = (radius + 2) / (Math.hypot(b.x - a.x, b.y - a.y) || 1);
      const [start, end] = [along(inset), along(1 - inset)];
      set(edge.line, { x1: start.x, y1: start.y, x2: end.x, y2: end.y });
      const isLit = litEdges.has(edge) && litEdges.size <= MOST_NAMED_EDGES;
      edge.element.classList.toggle("cx-lit", isLit);
      const spots = isLit || this.edges.length <= MOST_NAMED_EDGES ? [0.5, 0.38, 0.62].map(along) : [];
      return { element: edge.label, text: [...new Set(edge.facts.map((fact) => fact.words))].join(", "), spots, whole: true };
    });
    const labels = new Labels(this.width, this.nodes.map((node) => this.onScreen(node)), radius);
    labels.write(names);
    labels.write(relations);
  }

  fit() {
    if (!this.nodes.length) return;
    const [xs, ys] = [this.nodes.map((node) => node.x), this.nodes.map((node) => node.y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const margin = Math.min(110, this.width / 5);
    const scale = Math.min(1.2, (this.width - margin) / (right - left));
    const stretch = Math.min(1.6, (this.height - 90) / (bottom - top)) / scale;
    this.view = { x: (left + right) / 2, y: (top + bottom) / 2 - 10 / scale / stretch, scale, stretch };
    this.paint();
  }

  move(point, dx, dy) {
    point.x += dx / this.view.scale;
    point.y += dy / this.view.scale / this.view.stretch;
    this.paint();
  }

  pan(dx, dy) {
    this.move(this.view, -dx, -dy);
  }

  // What lies under (x, y) stays there.
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(4, Math.max(0.05, this.view.scale * factor));
    const growth = scale / this.view.scale - 1;
    this.view.scale = scale;
    this.pan((this.width / 2 - x) * growth, (this.height / 2 - y) * growth);
  }

  reveal(node) {
    const { x, y } = this.onScreen(node);
    const inside = (value, most) => Math.min(most - 40, Math.max(40, value));
    this.pan(inside(x, this.width) - x, inside(y, this.height) - y);
  }
}
