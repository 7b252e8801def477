// The answer of berth explain: the cause, each node's blockers or scores, and the fixes.

// None is green, which would say that the node fits.
const BLOCKED_HUES = [355, 275, 35, 215, 315, 190, 15, 245];

const blockerLine = ({ rule, detail }) => el("p", "", breakable(detail), " ", el("small", "", rule));
const reasonOf = (blockers) => [...new Set(blockers.map(({ rule }) => rule))].join(" + ");

// fitsOf indexes what each node says to a diagnosis' pod. Nodes with the same rules in the way have one reason.
function fitsOf(diagnosis, isChosen) {
  const byNode = new Map(), reasons = new Map();
  for (const fit of diagnosis?.fits ?? []) {
    for (const node of fit.nodes) byNode.set(node, fit);
    if (!fit.blockers) continue;
    const rules = reasonOf(fit.blockers);
    if (!reasons.has(rules)) reasons.set(rules, { hue: BLOCKED_HUES[reasons.size % BLOCKED_HUES.length], nodes: 0 });
    reasons.get(rules).nodes += fit.nodes.length;
  }
  return { pod: diagnosis?.pod, byNode, reasons, isChosen };
}

// diagnosisParts folds the nodes and the fixes away unless open is set.
function diagnosisParts(key, d, open) {
  const paragraphs = (texts, className = "") => texts?.map((text) => el("p", className, text));
  const misses = d.misses?.reduce((sum, miss) => sum + miss.count, 0);
  // Something that keeps the pod off every node, such as a gate, is no node's own.
  const isAll = misses === d.fits?.reduce((sum, fit) => sum + (fit.blockers ? fit.nodes.length : 0), 0);
  const missTitle = d.misses && (isAll ? `${count(misses, "node")} ${misses === 1 ? "does" : "do"} not fit` : `${count(misses, "node")} would not fit in any case`);
  return [
    el("p", "cause", d.cause), paragraphs(d.details, "faint"), paragraphs(d.caveats, "unsure"),
    d.origins && details("origins", open, el("b", "", "Not in the manifest"), paragraphs(d.origins)),
    d.scores && scores(d.scores),
    d.misses && details("misses", open && !d.scores, el("b", "", missTitle), some(`misses ${key}`, d.misses, 6, miss)),
    d.pools && details("pools", open, el("b", "", "Why no pool adds a node"), paragraphs(d.pools)),
    d.fixes?.map((offered, i) => details(`fix ${i}`, open && i === 0, [el("b", "", `Fix ${i + 1}. `), offered.summary], fix(offered))),
    d.tried ? details("tried", false, "No full fix was found. Tried:", paragraphs(d.tried, "faint")) : d.searched && !d.fixes && el("p", "faint", "No fix was found."),
  ];
}

function miss({ nodes, count, blockers, varies }) {
  const links = nodes.map((node, i) => [choice("link", { node }, breakable(node), i < nodes.length - 1 && ","), " "]);
  return el("div", "miss", el("p", "", links, count > nodes.length && `and ${number(count - nodes.length)} more`),
    blockers.map(({ rule, detail }, i) => blockerLine({ rule, detail: varies && i === 0 ? `${nodes[0]}: ${detail}` : detail })));
}

function scores({ today, decidedBy, plugins, nodes }) {
  const row = (className, tag, first, cell) => el("tr", className, el(tag, "", first), nodes.map((node) => el(tag, "", cell(node))));
  return keyed("scores", el("div", "scores",
    el("b", "", today ? "Scores today " : "Scores when it is placed"), today && el("small", "", "not those of when it was placed"),
    el("table", "",
      row("", "th", "", ({ name }) => choice("link", { node: name }, breakable(name))),
      plugins.map((plugin) => row(plugin === decidedBy ? "decides" : "", "td", plugin, (node) => String(node.scores[plugin]))),
      row("", "th", "total", (node) => String(node.total)))));
}

function fix({ warning, givesUp, owner, diff, file, diffAdvice, commands, commandsAdvice }) {
  const change = (line) => ({ "+": "good", "-": "bad", "@": "faint" })[line[0]];
  return el("div", "fix",
    warning && el("p", "bad", el("b", "", "Warning: "), warning), el("p", "faint", `Gives up: ${givesUp}.`), owner && el("p", "unsure", owner),
    diff && [el("p", "", diffAdvice), copyable(diff, "diff", change)],
    file && [el("p", "", diffAdvice), copyable(file, "diff")],
    commands && [commandsAdvice && el("p", "", commandsAdvice), copyable(commands)]);
}

function messages(texts) {
  return texts?.length > 0 && details("messages", false, el("small", "", "The full message"), texts.slice(0, 3).map((text) => el("p", "faint", text)));
}

// explainCommand tells how to get what the page of a plan does not hold. The subject may be null.
function explainCommand(lead, subject) {
  const inputs = cluster.frame.step?.inputs;
  const word = subject && [subject.namespace !== data.namespace && subject.namespace, subject.kind === "Pod" ? "pod" : subject.kind, subject.name].filter(Boolean).join("/");
  const quoted = word && (/^\w[\w./:-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return inputs && keyed("command", el("div", "fix", el("p", "faint", lead), copyable(["berth explain", quoted, inputs].filter(Boolean).join(" "))));
}
