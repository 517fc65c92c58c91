// The explorer. What is drawn is the union of some answers: a start or a path, and each node that was expanded.
import { Drawing } from "./drawing.js";
import { steer } from "./steering.js";

const $ = (selector) => document.querySelector(selector);
const drawing = new Drawing($(".cx-canvas svg"));
const filters = $("#filters");
const hiddenTypes = new Set();
let nodes = new Map();
let questions = [];
let answers = [];
let turn = 0; // an answer that a later question has overtaken is dropped

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const notice = (text, tone = "cx-wait") => element("p", { className: `cx-notice ${tone}` }, text);
const link = (href, text) => element("a", { className: "cx-link", href }, element("bdi", {}, text));
const chosen = () => Object.fromEntries([...new FormData(filters)].filter(([, value]) => value));

async function get(address, headers) {
  const response = await fetch(address, { headers });
  if (response.redirected) location.reload(); // to the sign-in page
  return response;
}

async function ask(question) {
  try {
    const response = await get(`${$("#explorer").dataset.drawing}?${new URLSearchParams({ ...chosen(), ...question })}`);
    const answer = await response.json();
    return response.ok ? answer : { nodes: [], facts: [], notices: [answer.detail] };
  } catch {
    return { nodes: [], facts: [], notices: ["Cortex did not answer. Try again."] };
  }
}

async function load(asked, kept = []) {
  const mine = ++turn;
  const found = await Promise.all(asked.slice(kept.length).map(ask));
  if (mine !== turn) return;
  if (!kept.length) nodes = new Map(); // laid out afresh
  [questions, answers] = [asked, [...kept, ...found]];
  history.replaceState(null, "", `?${new URLSearchParams({ ...questions[0], ...chosen() })}`);
  for (const node of answers.flatMap((answer) => answer.nodes)) if (!nodes.has(node.id)) nodes.set(node.id, node);
  $("#explorer").hidden = false;
  offerFilters();
  draw();
  drawing.fit();
  if (!kept.length) select(nodes.get(drawing.selected?.id) ?? drawing.nodes[0]);
}

function start(question) {
  drawing.selected = null;
  hiddenTypes.clear();
  filters.predicate.value = "";
  return load([question]);
}

function expand({ id }) {
  if (!questions.slice(1).some((question) => question.entity === id)) load([...questions, { entity: id, depth: 1 }], answers);
}

async function select(node) {
  drawing.selected = node;
  drawing.paint();
  if (!node) return $("#panel").replaceChildren();
  const response = await get(node.url, { "HX-Request": "true" }).catch(() => null);
  const html = response?.ok && (await response.text());
  if (drawing.selected !== node) return;
  if (html) $("#panel").innerHTML = html; // a template's output, in which all text is escaped
  else $("#panel").replaceChildren(notice("Its facts cannot be shown. Load the page again.", "cx-bad"));
  $("#panel").scrollTop = 0;
}

function draw() {
  const asked = new Set(questions.flatMap(({ entity, to }) => [entity, to]));
  const shown = new Set([...nodes.values()].filter((node) => asked.has(node.id) || !hiddenTypes.has(node.type)));
  const facts = [...new Map(answers.flatMap((answer) => answer.facts).map((fact) => [fact.id, fact])).values()]
    .map((fact) => ({ ...fact, from: nodes.get(fact.from), to: nodes.get(fact.to), words: fact.predicate.replaceAll("_", " ") }))
    .filter(({ from, to }) => shown.has(from) && shown.has(to));
  drawing.show([...shown], facts);
  $("#notices").replaceChildren(...[...new Set(answers.flatMap((answer) => answer.notices))].map((text) => notice(text)));
  $("#count").textContent = `As a list: ${facts.length} ${facts.length === 1 ? "fact" : "facts"}`;
  $("#facts").replaceChildren(...facts.map(listed));
}

function listed({ from, to, words, url, confidence, evidence, disputed }) {
  const sentence = element("span", { className: "cx-grow" }, link(from.url, from.name), ` ${words} `, link(to.url, to.name), " ");
  if (disputed) sentence.append(element("span", { className: "cx-badge cx-bad" }, "contradicted"));
  return element("li", {}, sentence, link(url, `${Math.round(confidence * 100)}% · ${evidence} cited`));
}

function offerRelation(predicate) {
  if ([...filters.predicate.options].some((option) => option.value === predicate)) return;
  filters.predicate.add(new Option(predicate.replaceAll("_", " "), predicate));
}

function offerFilters() {
  answers.flatMap((answer) => answer.facts.map((fact) => fact.predicate)).sort().forEach(offerRelation);
  const boxes = [...Map.groupBy(nodes.values(), (node) => node.type)].map(([type, members]) => {
    const box = element("input", { type: "checkbox", value: type, checked: !hiddenTypes.has(type) });
    const label = element("label", { className: "cx-type" }, box, `${type} (${members.length})`);
    label.dataset.type = type;
    return label;
  });
  $("#types").replaceChildren(...boxes);
}

steer(drawing, { select, expand });
filters.addEventListener("change", () => load(questions));
filters.addEventListener("submit", (event) => event.preventDefault());
$("#types").addEventListener("change", ({ target }) => {
  hiddenTypes[target.checked ? "delete" : "add"](target.value);
  draw();
});
document.addEventListener("click", (event) => {
  const wish = event.target.closest("button")?.dataset ?? {};
  if (wish.start) start({ entity: wish.start });
  if (wish.pathTo) start(drawing.selected ? { entity: drawing.selected.id, to: wish.pathTo } : { entity: wish.pathTo });
  if (wish.expand) expand({ id: wish.expand });
  if (wish.zoom) drawing.zoom(Number(wish.zoom));
  if ("fit" in wish) drawing.fit();
});

const { entity = $("#matches [data-start]")?.dataset.start, to, ...given } = Object.fromEntries(new URLSearchParams(location.search));
if (given.predicate) offerRelation(given.predicate);
for (const field of filters.elements) field.value = given[field.name] ?? field.value;
if (entity) load([to ? { entity, to } : { entity }]);
