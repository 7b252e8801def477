// The nodes, by zone.

// Above MANY_NODES a zone is a map with a tile for each node, and only its first cards are drawn.
const MANY_NODES = 60, VERY_MANY_NODES = 1500, FIRST_CARDS = 6, FIRST_ZONES = 12;

const fullness = (node) => Math.max(0, ...node.gauges.map((gauge) => gauge.percent));
const gaugeOf = (node, resource) => node.gauges.find((gauge) => gauge.resource === resource);
const byName = new Intl.Collator("en", { numeric: true }).compare;

function level(element, percent) {
  element.style.setProperty("--percent", `${Math.min(percent, 100)}%`);
  if (percent >= 90) element.classList.add(percent >= 100 ? "full" : "tight");
  return element;
}

function gaugeRow({ resource, percent, requested, has, free, pieces }) {
  const amount = view.sort === `free:${resource}` ? `${free} free` : pieces ? `${requested} of ${has}` : `${percent}%`;
  return [el("span", "", breakable(resource)), level(el("span", "bar"), percent), el("span", "", amount)];
}

function podCount(here) {
  const pods = here.pods.filter((pod) => !isFinished(pod)), running = pods.filter(isRunning).length;
  return running < pods.length ? `${number(running)} of ${count(pods.length, "pod")} running` : count(pods.length, "pod");
}

const stateBadge = ({ state }) => state && el("span", `badge ${state === "down" ? "bad" : "unsure"}`, state);

// cardBlockers leaves the rest to the node's dialog: a rule's further blockers, and the taint that comes with a cordon.
function cardBlockers(blockers, hasOwnTaints) {
  const isFirst = ({ rule }, i) => rule === "NodeResourcesFit" || blockers.findIndex((other) => other.rule === rule) === i;
  const isCordoned = blockers.some(({ rule }) => rule === "NodeUnschedulable");
  return blockers.filter(isFirst).filter(({ rule }) => rule !== "TaintToleration" || hasOwnTaints || !isCordoned);
}

function card(node, fits) {
  const fit = fits.byNode.get(node.id), here = cluster.on(node.id), found = search.nodes.has(node.id);
  const squares = shownPods(here).map(({ pod, workload, look, remarks, gone }) => {
    const square = swatch(workload, found || isWanted(pod) ? look : `${look} dim`);
    set(square, { title: [podName(pod.id), workloadName(pod.workload), ...remarks].filter(Boolean).join("\n") });
    return gone ? square : leading({ pod: pod.id }, square);
  });
  const gauges = node.gauges.filter((gauge) => gauge.resource !== "pods" || gauge.percent >= 50 || view.sort === "free:pods");
  const taints = node.ownTaints ?? [], added = cluster.judgement.added?.[node.id];
  return keyed(node.id, choice(`node ${node.state ?? ""}`, { node: node.id },
    el("span", "spread", el("b", "", breakable(node.id)), el("small", "whole", stateBadge(node), added && el("span", "badge good", "added"), " ", podCount(here))),
    taints.map((taint) => el("small", "unsure", breakable(taint))),
    el("span", "gauges", gauges.map(gaugeRow)), el("span", "pods", squares),
    fit?.blockers && el("span", fits.isChosen ? "blockers" : "blockers brief",
      cardBlockers(fit.blockers, taints.length > 0).map(({ detail }) => set(el("span", "", "✗ ", breakable(detail)), { title: detail }))),
    fit?.total !== undefined && el("small", "good", `✓ fits, and scores ${fit.total}`)));
}

// The tiles are hidden from screen readers and the keyboard, which reach the same nodes through the cards and the search.
function map(nodes, wanted, fits) {
  const tiles = nodes.map((node) => {
    const tile = level(el("i", `tile ${node.state ?? ""}`), fullness(node)), blockers = fits.byNode.get(node.id)?.blockers ?? [];
    tile.classList.toggle("changed", cluster.changedNodes.has(node.id));
    tile.classList.toggle("dim", !wanted.has(node));
    if (fits.isChosen && blockers.length > 0) blocked(tile, fits.reasons.get(reasonOf(blockers)));
    const title = [`${node.id}: ${[`${fullness(node)}% full`, node.state].filter(Boolean).join(", ")}`, ...blockers.map(({ detail }) => `✗ ${detail}`)];
    return leading({ node: node.id }, set(tile, { title: title.join("\n") }));
  });
  return set(el("div", cluster.nodes.size > VERY_MANY_NODES ? "map fine" : "map", tiles), { "aria-hidden": true });
}

function blocked(tile, reason) {
  tile.classList.add("blocked");
  tile.style.setProperty("--hue", reason.hue);
  return tile;
}

// order returns how the reader has sorted the nodes, or null.
function order() {
  const room = (node) => gaugeOf(node, view.sort.replace(/^free:/, ""))?.room ?? -1;
  // The room of a node that takes no pods is of no use.
  const closed = (node) => ["down", "cordoned", "removed"].includes(node.state);
  if (view.sort === "fullest") return (a, b) => fullness(b) - fullness(a);
  return view.sort.startsWith("free:") ? (a, b) => closed(a) - closed(b) || room(b) - room(a) : null;
}

// interest picks the first cards of a large zone. In a live cluster some node has always just changed, and the cards would never stand still.
function interest(node) {
  const mark = data.live ? null : cluster.changedNodes.get(node.id);
  return (node.id === cluster.pods.get(view.pod)?.node) * 16 + Boolean(mark?.inState) * 8 + Boolean(mark) * 4 +
    ["down", "cordoned"].includes(node.state) * 2 + (data.live ? 0 : Math.min(fullness(node), 100) / 100);
}

// wantedNodes are all of them if the reader is looking for something that is on none, such as a Pending pod.
function wantedNodes(nodes, many) {
  if (!search.text && !(view.workload && many)) return new Set(nodes);
  const wanted = nodes.filter((node) => {
    const { pods, left } = cluster.on(node.id);
    return search.nodes.has(node.id) || pods.some(isWanted) || left.some(({ pod }) => isWanted(pod));
  });
  const isElsewhere = !search.text || search.results.length > 0 || search.problems.length > 0;
  return new Set(wanted.length === 0 && isElsewhere ? nodes : wanted);
}

function drawNodes(fits) {
  const nodes = cluster.shownNodes().sort((a, b) => byName(a.id, b.id)), many = nodes.length > MANY_NODES;
  if (order()) nodes.sort(order());
  const wanted = wantedNodes(nodes, many), zones = new Map();
  for (const node of nodes) (zones.get(node.zone) ?? zones.set(node.zone, []).get(node.zone)).push(node);
  const names = [...zones.keys()].filter((name) => zones.size <= FIRST_ZONES || zones.get(name).some((node) => wanted.has(node))).sort();

  show($("#zones"), some("zones", names, FIRST_ZONES, (name) => {
    const members = zones.get(name), listed = members.filter((node) => wanted.has(node));
    if (many && !order()) listed.sort((a, b) => interest(b) - interest(a));
    const size = `${listed.length < members.length ? `${number(listed.length)} of ` : ""}${count(members.length, "node")}`;
    const [cards, more] = some(`zone ${name}`, listed, many ? FIRST_CARDS : MANY_NODES, (node) => card(node, fits));
    return keyed(name, el("section", "zone", el("h2", "", name, " ", el("small", "", size)), many && map(members, wanted, fits), keyed("cards", el("div", "cards", cards)), more));
  }));
  drawSort(nodes, many);
  drawKey(nodes, many, fits);
}

function drawSort(nodes, many) {
  const resources = new Set(nodes.flatMap((node) => node.gauges.map((gauge) => gauge.resource)));
  const options = [["", many ? "what stands out" : "name"], ["fullest", "fullest"], ...[...resources].sort().map((name) => [`free:${name}`, `most free ${name}`])];
  show($("#sort"), options.map(([value, text]) => set(el("option", "", text), { value })));
  const shown = options.some(([value]) => value === view.sort) ? view.sort : "";
  if ($("#sort").value !== shown) $("#sort").value = shown;
}

// drawKey keeps its entries on the live page, where they would otherwise come and go and move all that is below.
function drawKey(nodes, many, fits) {
  const pods = [...cluster.pods.values()], marked = data.live || stepShown() > 0;
  const tile = (className) => level(el("i", `tile ${className}`), 60);
  const entries = [
    marked && [swatch(null, "arrived"), "arrived"], marked && [swatch(null, "left"), "left"],
    (data.live || pods.some((pod) => !isRunning(pod) && !isFinished(pod))) && [swatch(null, "stalled"), "not running"],
    (data.live || pods.some((pod) => pod.state === "unready")) && [swatch(null, "unready"), "not ready"],
    (data.live || pods.some((pod) => pod.state === "failed")) && [swatch(null, "finished"), "failed"],
  ];
  if (many) {
    entries.push([tile(""), "stronger is fuller"], marked && [tile("changed"), "changed"]);
    for (const state of ["tainted", "cordoned", "down", "removed"]) entries.push(nodes.some((node) => node.state === state) && [tile(state), state]);
    if (fits.isChosen) for (const [rules, reason] of fits.reasons) entries.push([blocked(tile(""), reason), `${rules} (${number(reason.nodes)})`]);
  }
  if (fits.reasons.size > 0) entries.push([el("b", "", `✗ is what keeps ${podName(fits.pod)} off a node`), many && !fits.isChosen && choice("link", { pod: fits.pod }, "Show on the map")]);
  show($("#key"), entries.filter(Boolean).map((entry) => el("span", "", entry)));
}
