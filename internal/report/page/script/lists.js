// The plain lists of the side column.

const FIRST_ROWS = 12;

function drawList(id, title, items, draw) {
  show($(`#${id}`), items?.length > 0 && [title, some(id, items, FIRST_ROWS, draw)]);
}

function drawChanges(step) {
  if (!step || step.id === "before") return show($("#changes"));
  const { title, took, output, warnings, changes } = step;
  show($("#changes"),
    el("h2", "", title, " ", el("small", "", took && `settles after ${took}`)),
    output && el("p", "faint", listOf(output)),
    some("warnings", warnings ?? [], 3, (warning) => el("p", "unsure", el("b", "", "Warning: "), warning)),
    changes ? some("changes", changes, FIRST_ROWS, changeLine) : el("p", "faint", "No pod changed."));
}

function changeLine({ workload, running, events, short }) {
  return el("p", "", breakable(workload), ": ", el("span", short ? "bad" : "", running), el("br"), el("small", "", events));
}

// drawWorkloads lists first those that are short of pods, and then the largest.
function drawWorkloads() {
  const owners = new Set([...search.pods].map((id) => cluster.pods.get(id).workload));
  const isListed = (w) => w.id === view.workload || !w.gone && (!search.text || search.workloads.has(w.id) || owners.has(w.id));
  const listed = [...cluster.workloads.values()].filter(isListed);
  // On the live page a row would jump up and back whenever a pod is replaced, so only a problem moves it.
  const stuck = new Set(cluster.problems.flatMap((problem) => problem.workloads ?? []));
  const isShort = (w) => stuck.has(w.id) || Boolean(!data.live && w.short);
  listed.sort((a, b) => isShort(b) - isShort(a) || b.wanted - a.wanted || byID(a, b));
  drawList("workloads", el("h2", "spread", "Workloads ", el("small", "", "running/wanted")), listed, (w) => {
    const chosen = w.id === view.workload;
    const row = choice("row workload", { workload: chosen ? "" : w.id, pod: "" },
      swatch(w), el("span", "", breakable(workloadName(w.id))), el("span", isWell(w) ? "good" : "bad", readiness(w)));
    return keyed(w.id, set(row, { "aria-pressed": chosen }));
  });
}

function drawFeed() {
  const line = ({ id, at, text, ofNodes }) =>
    keyed(id, el("li", "", el("small", "whole", new Date(at).toLocaleTimeString("en-GB")), el(ofNodes ? "b" : "span", "", text)));
  const lines = connection.feed.toReversed().map(line);
  show($("#feed"), el("h2", "", "What just happened"), set(el("ul", "", lines.length > 0 ? lines : el("li", "faint", "Nothing yet. Try a kubectl command.")), { tabindex: 0 }));
}
