"use strict";

const timeline = JSON.parse(document.getElementById("timeline").textContent);

// Above MANY_NODES a zone is a map with a tile for each node, and only its first cards are drawn.
const MANY_NODES = 60, FIRST_CARDS = 6, MORE_CARDS = 30, FIRST_ZONES = 12, FIRST_ROWS = 12;

const view = { step: timeline.steps.length - 1, query: "", workload: -1, shown: new Map() };

const $ = (selector) => document.querySelector(selector);
const number = (n) => n.toLocaleString("en");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// el is the only maker of elements. Strings become text nodes, so no name is ever read as markup.
function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function button(className, onclick, ...children) {
  return Object.assign(el("button", className, ...children), { type: "button", onclick });
}

// some draws the first items of a list into parent, and a button that draws more without losing the keyboard's focus.
function some(parent, key, items, first, draw, host = parent) {
  let drawn = 0;
  const more = button("link", () => {
    const next = grow(drawn + MORE_CARDS);
    if (!more.isConnected) (next.matches("button") ? next : Object.assign(next, { tabIndex: -1 })).focus();
  });
  function grow(limit) {
    const elements = items.slice(drawn, limit).map(draw);
    drawn += elements.length;
    view.shown.set(key, limit);
    if (host === parent && more.parentNode) more.before(...elements);
    else parent.append(...elements);
    more.textContent = `Show ${Math.min(MORE_CARDS, items.length - drawn)} more of ${number(items.length - drawn)}`;
    if (drawn === items.length) more.remove();
    else if (!more.parentNode) host.append(more);
    return elements[0];
  }
  grow(view.shown.get(key) ?? first);
}

// The state of the cluster

function nodesAt(step) {
  const nodes = new Map();
  for (const { nodes: changed, removed } of timeline.steps.slice(0, step + 1)) {
    for (const node of changed ?? []) nodes.set(node.name, node);
    for (const name of removed ?? []) nodes.delete(name);
  }
  return nodes;
}

// nodeChangesAt compares each node with the step before. A node that a step removed is shown once more, empty.
function nodeChangesAt(step) {
  const now = nodesAt(step), before = step > 0 ? nodesAt(step - 1) : now;
  const gone = [...before.values()].filter((node) => !now.has(node.name));
  return [...now.values(), ...gone.map((node) => ({ ...node, state: "removed", pods: [], gauges: [] }))].map((node) => {
    const old = before.get(node.name);
    if (old === node) return { ...node, arrived: new Set(), left: [], changed: false };
    const had = new Set(old?.pods), has = new Set(node.pods);
    const arrived = new Set(node.pods.filter((pod) => !had.has(pod)));
    return { ...node, arrived, left: [...had].filter((pod) => !has.has(pod)), changed: true, stateChanged: old?.state !== node.state };
  });
}

const matches = (text) => text.toLowerCase().includes(view.query);
const nodeMatches = (node) => matches(node.name) || (node.labels ?? []).some(matches) || (node.taints ?? []).some(matches);
const podMatches = (pod) => matches(timeline.pods[pod].n) || matches(timeline.workloads[timeline.pods[pod].w]);
const isChosen = (pod) => view.workload < 0 || timeline.pods[pod].w === view.workload;
const isFound = (node) => !view.query || nodeMatches(node) || node.pods.some(podMatches) || node.left.some(podMatches);
const holdsChosen = (node) => view.workload < 0 || node.pods.some(isChosen) || node.left.some(isChosen);
const fullness = (node) => Math.max(0, ...node.gauges.map((gauge) => gauge.percent));

// Nodes and pods

function swatch(workload, state = "") {
  const square = el("i", `pod ${state}`);
  square.style.setProperty("--hue", (215 + workload * 137.5) % 360); // The golden angle gives consecutive workloads distant hues.
  return square;
}

function level(element, percent) {
  element.style.setProperty("--percent", `${Math.min(percent, 100)}%`);
  if (percent >= 90) element.classList.add(percent >= 100 ? "full" : "tight");
  return element;
}

function podsOn(node) {
  const stalled = new Set(node.stalled);
  const state = (pod) => (stalled.has(pod) ? "stalled" : node.arrived.has(pod) ? "arrived" : "");
  return [...node.pods.map((pod) => [pod, state(pod)]), ...node.left.map((pod) => [pod, "left"])];
}

function card(node) {
  const wholeNodeFound = !view.query || nodeMatches(node);
  const squares = podsOn(node).map(([pod, state]) => {
    const square = swatch(timeline.pods[pod].w, state);
    square.title = `${timeline.pods[pod].n}\n${timeline.workloads[timeline.pods[pod].w]}`;
    square.classList.toggle("dim", !isChosen(pod) || !(wholeNodeFound || podMatches(pod)));
    return square;
  });
  const gauges = node.gauges.filter((gauge) => gauge.resource !== "pods" || gauge.percent >= 50)
    .flatMap((gauge) => [el("span", "", gauge.resource), level(el("span", "bar"), gauge.percent), el("span", "", `${gauge.percent}%`)]);
  return button(`node ${node.state ?? ""}`, () => inspect(node),
    el("b", "", node.name, el("small", "", [node.state, count(node.pods.length, "pod")].filter(Boolean).join(" · "))),
    el("span", "gauges", gauges), el("span", "pods", squares));
}

// The tiles are hidden from screen readers and the keyboard, which reach the same nodes through the cards and the search.
function map(nodes, wanted) {
  const tiles = el("div", "map", nodes.map((node) => {
    const tile = level(el("i", `tile ${node.state ?? ""}`), fullness(node));
    tile.classList.toggle("changed", node.changed);
    tile.classList.toggle("dim", !wanted.has(node));
    return Object.assign(tile, { title: `${node.name}: ${fullness(node)}% full`, onclick: () => inspect(node) });
  }));
  tiles.ariaHidden = "true";
  return tiles;
}

function inspect(node) {
  const words = { arrived: "arrived in this step", left: "left in this step", stalled: "not running" };
  const list = (title, items) => items?.length > 0 && el("div", "", el("h3", "", title), el("ul", "", items.map((item) => el("li", "", item))));
  const form = el("form", "",
    el("h2", "", el("span", "", node.name, " ", el("small", "", [node.zone, node.state].filter(Boolean).join(" · "))), el("button", "link", "Close")),
    list("Room", node.gauges.map((g) => `${g.resource}: ${g.requested} of ${g.has} requested (${g.percent}%)`)),
    list("Devices", node.devices ?? []),
    list("Pods", podsOn(node).map(([pod, state]) => [
      swatch(timeline.pods[pod].w, state), timeline.pods[pod].n, " ", el("small", "", [timeline.workloads[timeline.pods[pod].w], words[state]].filter(Boolean).join(" · ")),
    ])),
    list("Taints", node.taints), list("Labels", node.labels));
  form.method = "dialog";
  $("dialog").replaceChildren(form);
  $("dialog").showModal();
}

function drawZones(nodes) {
  const many = nodes.length > MANY_NODES;
  const wanted = new Set(nodes.filter((node) => isFound(node) && (!many || holdsChosen(node))));
  const zones = new Map();
  for (const node of nodes) (zones.get(node.zone) ?? zones.set(node.zone, []).get(node.zone)).push(node);
  const interest = (node) => (node.stateChanged ? 4 : 0) + (node.changed ? 2 : 0) + (node.state === "down" ? 1 : 0);

  const names = [...zones.keys()].filter((name) => zones.size <= FIRST_ZONES || zones.get(name).some((node) => wanted.has(node))).sort();
  $("#zones").replaceChildren();
  some($("#zones"), "zones", names, FIRST_ZONES, (name) => {
    const members = zones.get(name), listed = members.filter((node) => wanted.has(node)), cards = el("div", "cards");
    if (many) listed.sort((a, b) => interest(b) - interest(a) || fullness(b) - fullness(a));
    const size = listed.length < members.length ? `${number(listed.length)} of ${count(members.length, "node")}` : count(members.length, "node");
    const zone = el("section", "zone", el("h2", "", name, " ", el("small", "", size)), many && map(members, wanted), cards);
    some(cards, `zone ${name}`, listed, many ? FIRST_CARDS : MANY_NODES, card, zone);
    return zone;
  });

  const key = view.step > 0 ? [swatch(0, "arrived"), "arrived", swatch(0, "left"), "left"] : [];
  if (nodes.some((node) => node.stalled)) key.push(swatch(0, "stalled"), "not running");
  if (many) key.push(level(el("i", "tile"), 80), "darker is fuller", el("i", "tile changed"), "changed", el("i", "tile cordoned"), "cordoned", el("i", "tile down"), "down");
  $("#key").replaceChildren(...key);
}

// The side column

function drawList(selector, title, items, draw) {
  $(selector).replaceChildren(...(items?.length > 0 ? [title].flat() : []));
  if (items?.length > 0) some($(selector), selector, items, FIRST_ROWS, draw);
}

function problem({ subject, state, cause, message, fixes, tried }) {
  const details = (summary, ...body) => el("details", "", el("summary", "", summary), ...body);
  const offers = (fixes ?? []).map((fix, i) => Object.assign(
    details([el("b", "", `Fix ${i + 1}. `), fix.summary], el("pre", "", fix.script), el("p", "faint", `Gives up: ${fix.givesUp}.`)), { open: i === 0 }));
  return el("article", "problem", el("h3", "", subject, ": ", el("span", "bad", state)), el("p", "", cause), offers,
    tried?.length > 0 && details("No full fix was found. Tried:", tried.map((text) => el("p", "faint", text))),
    message && details(el("small", "", "What Kubernetes says"), el("p", "faint", message)));
}

function drawChanges(step) {
  const title = [el("h2", "", step.command || "The inputs", " ", el("small", "", step.took && `settles after ${step.took}`))];
  const output = step.output ?? [];
  if (output.length > 0) title.push(el("p", "faint", output.slice(0, 3).join(", "), output.length > 3 && ` and ${number(output.length - 3)} more`));
  drawList("#changes", title, step.changes, ({ workload, running, events, short }) =>
    el("p", "", workload, ": ", el("span", short ? "bad" : "", running), el("br"), el("small", "", events)));
  if (!step.changes) $("#changes").replaceChildren(...title, el("p", "faint", "No pod changed."));
}

function drawWorkloads(nodes) {
  const pods = timeline.workloads.map(() => 0);
  for (const node of nodes) for (const pod of node.pods) pods[timeline.pods[pod].w]++;
  const listed = [...pods.keys()].filter((w) => w === view.workload || (pods[w] > 0 && matches(timeline.workloads[w]))).sort((a, b) => pods[b] - pods[a]);
  drawList("#workloads", el("h2", "", "Workloads"), listed, (w) => {
    const choice = button("workload", () => {
      view.workload = view.workload === w ? -1 : w;
      for (const other of document.querySelectorAll(".workload")) other.ariaPressed = other === choice && view.workload === w;
      drawZones(nodes);
    }, swatch(w), timeline.workloads[w], el("small", "", count(pods[w], "pod")));
    return Object.assign(choice, { ariaPressed: view.workload === w });
  });
}

// The whole page

function draw() {
  const step = timeline.steps[view.step], nodes = nodeChangesAt(view.step);
  const present = nodes.filter((node) => node.state !== "removed").length;
  $("#totals").textContent = `${count(present, "node")} · ${count(step.running, "pod")} running · ${number(step.waiting)} waiting`;
  drawList("#problems", el("h2", "", "Problems"), step.problems, problem);
  drawChanges(step);
  drawWorkloads(nodes);
  drawZones(nodes);
}

const marks = { yes: ["good", "✓ "], no: ["bad", "✗ "], unknown: ["unsure", "? "] };
$("#verdict").append(el("span", ...marks[timeline.answer]), timeline.verdict);
drawList("#notes", el("h2", "", "Notes"), timeline.notes, (note) => el("p", "faint", note));
timeline.steps.forEach((step, i) => {
  const onchange = () => {
    view.step = i;
    draw();
  };
  const input = Object.assign(el("input"), { type: "radio", name: "step", checked: i === view.step, onchange });
  $("#steps").append(el("label", "", input, i > 0 ? `${i}. ${step.command}` : "The inputs", step.refused && " (refused)"));
});
if (timeline.steps.length === 1) $("#steps").remove();
$("#search").oninput = (event) => {
  view.query = event.target.value.trim().toLowerCase();
  view.shown.clear();
  draw();
};
document.onkeydown = (event) => {
  if (event.key === "/" && event.target !== $("#search") && !$("dialog").open) {
    event.preventDefault();
    $("#search").focus();
  }
};
draw();
