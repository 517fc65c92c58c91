// Draws nodes and edges in an SVG. Zooming moves them apart without enlarging them, and a name is left out
// only while it would cover another. All names are set as text.
import { arrange } from "./layout.js";

const LONGEST_NAME = 24;
const MOST_NAMED_EDGES = 30;
const LETTER = 6.3; // pixels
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

function shortened(name) {
  const letters = [...name];
  return letters.length > LONGEST_NAME ? `${letters.slice(0, LONGEST_NAME - 1).join("")}…` : name;
}

export class Drawing {
  nodes = [];
  edges = [];
  view = { x: 0, y: 0, scale: 1 }; // the point at the middle of the picture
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
    this.edges = [...lines.values()].map((shared) => ({ from: shared[0].from, to: shared[0].to, facts: shared }));
    arrange(nodes, this.edges);
    const focused = this.nodeAt(document.activeElement);
    const [edgeLayer, nodeLayer] = this.svg.querySelectorAll(":scope > g");
    edgeLayer.replaceChildren();
    nodeLayer.replaceChildren();
    for (const node of nodes) this.#drawNode(nodeLayer, node);
    for (const edge of this.edges) this.#drawEdge(edgeLayer, edge);
    this.paint();
    focused?.element.focus({ preventScroll: true });
  }

  #drawNode(layer, node) {
    node.links = 0;
    node.element = add(layer, "g", { class: "cx-node", role: "button", "data-type": node.type, "aria-label": `${node.name}, ${node.type}` });
    add(node.element, "title", {}, `${node.name} (${node.type})`);
    add(node.element, "circle");
    add(node.element, "text", { class: "cx-node-icon", "aria-hidden": true }, ICONS[node.type]);
    node.label = add(node.element, "text", { class: "cx-node-name" }, shortened(node.name));
  }

  #drawEdge(layer, edge) {
    edge.from.links++;
    edge.to.links++;
    edge.element = add(layer, "g", { class: edge.facts.some((fact) => fact.disputed) ? "cx-edge cx-disputed" : "cx-edge" });
    edge.line = add(edge.element, "line", { "marker-end": "url(#arrow)" });
    if (edge.facts.some((fact) => fact.from !== edge.from)) set(edge.line, { "marker-start": "url(#arrow)" });
    edge.label = add(edge.element, "text", {}, shortened([...new Set(edge.facts.map((fact) => fact.words))].join(", ")));
  }

  nodeAt(element) {
    return this.nodes.find((node) => node.element?.contains(element));
  }

  onScreen({ x, y }) {
    const { view } = this;
    return { x: (x - view.x) * view.scale + this.width / 2, y: (y - view.y) * view.scale + this.height / 2 };
  }

  paint() {
    ({ width: this.width, height: this.height } = this.svg.getBoundingClientRect());
    const radius = Math.min(14, Math.max(5, 17 * this.view.scale));
    const lit = this.pointed ?? this.selected;
    const litEdges = new Set(this.edges.filter(({ from, to }) => from === lit || to === lit));
    const near = new Set([...litEdges].flatMap(({ from, to }) => [from, to]));
    const entry = this.nodes.includes(this.selected) ? this.selected : this.nodes[0];
    this.svg.style.setProperty("--radius", `${radius}px`);

    const taken = [];
    const fits = (label, x, y, always) => {
      const box = { x, y, half: (label.textContent.length * LETTER) / 2, tall: 6.5 };
      const free = always || !taken.some((other) => Math.abs(other.x - x) < other.half + box.half && Math.abs(other.y - y) < other.tall + box.tall);
      if (free) taken.push(box);
      label.classList.toggle("cx-covered", !free);
      return free;
    };
    for (const node of this.nodes) taken.push({ ...this.onScreen(node), half: radius - 3, tall: radius - 3 });

    const rank = (node) => (node === lit ? 1e6 : near.has(node) * 1e3 + node.links);
    for (const node of this.nodes.toSorted((a, b) => rank(b) - rank(a))) {
      const { x, y } = this.onScreen(node);
      set(node.element, { transform: `translate(${x} ${y})`, tabindex: node === entry ? 0 : -1, "aria-pressed": node === this.selected });
      node.element.classList.toggle("cx-faint", Boolean(this.pointed) && node !== lit && !near.has(node));
      const offset = [radius + 9, -radius - 9].find((below) => fits(node.label, x, y + below, node === lit));
      set(node.label, { y: offset ?? radius + 9 });
    }
    for (const edge of this.edges) {
      const [a, b] = [this.onScreen(edge.from), this.onScreen(edge.to)];
      const inset = (radius + 2) / (Math.hypot(b.x - a.x, b.y - a.y) || 1);
      const [dx, dy, x, y] = [(b.x - a.x) * inset, (b.y - a.y) * inset, (a.x + b.x) / 2, (a.y + b.y) / 2];
      set(edge.line, { x1: a.x + dx, y1: a.y + dy, x2: b.x - dx, y2: b.y - dy });
      set(edge.label, { x, y });
      const isLit = litEdges.has(edge) && litEdges.size <= MOST_NAMED_EDGES;
      edge.element.classList.toggle("cx-lit", isLit);
      if (isLit || this.edges.length <= MOST_NAMED_EDGES) fits(edge.label, x, y, isLit && litEdges.size === 1);
      else edge.label.classList.add("cx-covered");
    }
  }

  fit() {
    if (!this.nodes.length) return;
    const [xs, ys] = [this.nodes.map((node) => node.x), this.nodes.map((node) => node.y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const margin = Math.min(150, this.width / 3);
    const scale = Math.min(1.2, (this.width - margin) / (right - left), (this.height - 70) / (bottom - top));
    this.view = { x: (left + right) / 2, y: (top + bottom) / 2, scale };
    this.paint();
  }

  pan(dx, dy) {
    this.view.x -= dx / this.view.scale;
    this.view.y -= dy / this.view.scale;
    this.paint();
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
