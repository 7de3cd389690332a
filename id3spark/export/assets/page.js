"use strict";
// Users' text reaches the page only through textContent and title.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 100;
const children = data.parent.map(() => []);
const roots = [];
data.parent.forEach((parent, node) => (parent < 0 ? roots : children[parent]).push(node));
const leaves = [...data.rule.keys()].filter((node) => data.rule[node]);
const number = new Intl.NumberFormat("en", { maximumFractionDigits: 1 }).format;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const colour = (k) => data.colours[k % data.colours.length];
const state = { open: new Set(), matches: new Set(), onPath: null, query: "", by: data.ruleSet ? "node" : "rows", falling: !data.ruleSet, rules: 20 };

function make(tag, className, ...parts) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...parts);
  return element;
}

function chip(k, suffix = "") {
  const element = make("span", "chip", data.classes[k] + suffix);
  element.style.setProperty("--colour", colour(k));
  return element;
}

function bar(node) {
  const element = make("span", "bar");
  data.mixClass[node].forEach((k, at) => {
    const part = element.appendChild(make("i", ""));
    part.style.cssText = `width:${(100 * data.mixCount[node][at]) / data.rows[node]}%;background:${colour(k)}`;
  });
  element.title = data.mixClass[node].map((k, at) => `${data.classes[k]}: ${number(data.mixCount[node][at])}`).join("\n");
  return element;
}

function rivals(node) {
  const ranked = data.candidates[node].filter((at) => at >= 0);
  const [best, ...rest] = ranked.map((at, rank) => `${data.attributes[at]} ${data.gains[node][rank].toFixed(3)}`);
  return make("span", "rivals", `gain: ${best}` + (rest.length ? `; then ${rest.join(", ")}` : ""));
}

function item(node) {
  const splits = children[node].length > 0;
  const toggle = make(splits ? "button" : "span", "toggle");
  const step = data.parent[node] < 0 && roots.length > 1 ? `tree ${roots.indexOf(node) + 1}` : data.step[node];
  const after = splits ? rivals(node) : chip(data.decision[node], ` ${percent(data.confidence[node])}`);
  const facts = make("span", "facts", `${number(data.rows[node])} rows`);
  const row = make("div", state.matches.has(node) ? "node match" : "node", toggle, make("span", "words", step, " ", after), facts, bar(node));
  const element = make("li", "", row);
  row.dataset.node = node;
  if (splits) {
    const draw = () => {
      toggle.setAttribute("aria-expanded", state.open.has(node));
      element.replaceChildren(row, ...(state.open.has(node) ? [list(children[node], make("ul", ""))] : []));
    };
    toggle.ariaLabel = "Fold or unfold";
    row.onclick = () => {
      state.open.delete(node) || state.open.add(node);
      draw();
      toggle.focus({ preventScroll: true });
    };
    draw();
  }
  return element;
}

// A wide split shows a page of branches at a time: those on the way to a match, then the heaviest.
function list(nodes, into, start = 0) {
  if (start === 0 && nodes.length > PAGE) {
    const wanted = (node) => Number(state.onPath?.has(node) ?? 0);
    nodes = [...nodes].sort((a, b) => wanted(b) - wanted(a) || data.rows[b] - data.rows[a]);
  }
  into.append(...nodes.slice(start, start + PAGE).map(item));
  if (nodes.length > start + PAGE) {
    const more = into.appendChild(make("li", "", make("button", "", `${number(nodes.length - start - PAGE)} more branches`)));
    more.onclick = () => {
      more.remove();
      list(nodes, into, start + PAGE);
    };
  }
  return into;
}

function drawTree() {
  byId("tree").replaceChildren();
  if (!data.ruleSet) list(roots, byId("tree"));
}

function unfoldWithin(most) {
  let shown = roots.length;
  state.open = new Set();
  for (let level = roots.slice(0, 1); level.length; level = level.flatMap((node) => children[node])) {
    shown += level.reduce((sum, node) => sum + children[node].length, 0);
    if (shown > most && state.open.size) break;
    level.forEach((node) => state.open.add(node));
  }
}

function drawRules() {
  const has = (text) => text.toLowerCase().includes(state.query);
  const found = leaves.filter((node) => !state.query || has(data.rule[node]) || has(data.classes[data.decision[node]]));
  const key = (node) => (state.by === "node" ? node : data[state.by][node]);
  found.sort((a, b) => (state.falling ? -1 : 1) * ((key(a) > key(b)) - (key(a) < key(b))));
  const rows = found.slice(0, state.rules).map((node) =>
    make("tr", "", make("td", "", node), make("td", "text", data.rule[node]), make("td", "text", chip(data.decision[node])),
      make("td", "", number(data.rows[node])), make("td", "", percent(data.confidence[node]))));
  byId("rules").tBodies[0].replaceChildren(...rows);
  byId("rule-count").textContent = `${number(rows.length)} of ${number(found.length)}` + (data.ruleSet ? "; the lowest number that applies decides" : "");
  byId("more-rules").hidden = rows.length === found.length;
  for (const heading of byId("rules").tHead.rows[0].cells) {
    heading.ariaSort = heading.dataset.by !== state.by ? null : state.falling ? "descending" : "ascending";
  }
}

function search() {
  state.query = byId("search").value.trim().toLowerCase();
  const has = (text) => state.query && text.toLowerCase().includes(state.query);
  const found = [...data.step.keys()].filter((node) => has(data.step[node]) || (data.rule[node] && has(data.classes[data.decision[node]])));
  state.matches = new Set(found);
  state.onPath = new Set();
  state.open = new Set();
  for (const match of found.sort((a, b) => data.rows[b] - data.rows[a]).slice(0, 25)) {
    for (let node = match; node >= 0; node = data.parent[node]) {
      state.onPath.add(node);
      state.open.add(data.parent[node]);
    }
  }
  if (!state.query) unfoldWithin(60);
  byId("found").textContent = state.query ? `${number(found.length)} found` + (found.length > 25 ? "; the 25 largest are unfolded" : "") : "";
  drawTree();
  drawRules();
  const first = document.querySelector(".match"), pane = byId("tree").parentElement;
  pane.scrollTop = first ? first.offsetTop - pane.offsetTop - 80 : 0;
}

byId("legend").append(...data.classes.slice(0, 12).map((_, k) => chip(k)), data.classes.length > 12 ? ` and ${data.classes.length - 12} more` : "");
byId("tree-section").hidden = data.ruleSet;
byId("search").oninput = search;
byId("fold").onclick = () => {
  state.open = new Set();
  drawTree();
};
byId("more").onclick = () => {
  [...document.querySelectorAll('[aria-expanded="false"]')].slice(0, 500).forEach((toggle) => state.open.add(Number(toggle.parentElement.dataset.node)));
  drawTree();
};
byId("more-rules").onclick = () => {
  state.rules += PAGE;
  drawRules();
};
for (const heading of byId("rules").tHead.rows[0].cells) {
  heading.tabIndex = 0;
  heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  heading.onclick = () => {
    state.falling = state.by === heading.dataset.by ? !state.falling : ["rows", "confidence"].includes(heading.dataset.by);
    state.by = heading.dataset.by;
    drawRules();
  };
}
search();
