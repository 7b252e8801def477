// The whole page. Every change of the view or the cluster draws all of it again, and show makes that cheap.

const data = JSON.parse(document.getElementById("data").textContent);

let view, search, cluster;

function stepShown() {
  const at = data.frames.findIndex((frame) => frame.step.id === view.step);
  return at < 0 ? data.frames.length - 1 : at;
}

function draw() {
  view = viewInAddress();
  if (data.frames && cluster.frame !== data.frames[stepShown()]) cluster = clusterAfter(data.frames.slice(0, stepShown() + 1));
  search = new Search(view.q);
  const focused = document.activeElement, subject = chosenSubject();
  // With nothing chosen, the nodes answer for the first pod that fits none of them.
  const fits = subject ? fitsOf(view.pod || subject.problem ? subject.diagnosis || null : null, true) : fitsOf(search.problems.find((problem) => problem.diagnosis?.misses)?.diagnosis, false);

  drawHeader();
  drawResults();
  drawChosen(subject);
  if (data.live) drawFeed();
  drawProblems(search.problems, subject?.problem);
  drawUnjudged();
  drawChanges(cluster.frame.step);
  drawWorkloads();
  drawList("notes", el("h2", "", "Notes"), cluster.judgement.notes, (note) => el("p", "faint", note));
  drawCaption();
  drawUnplaced();
  drawNodes(fits);
  const wasOpen = $("dialog").open;
  drawNodeDialog(fits);
  // An element loses the focus when it is moved among its siblings.
  if (wasOpen === $("dialog").open && focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const MARKS = { yes: ["good", "✓ "], no: ["bad", "✗ "], unknown: ["unsure", "? "] };

function drawHeader() {
  const { answer, verdict, trouble } = cluster.frame;
  show($("#trouble"), connection.lost || trouble && ["The cluster cannot be read, so this picture is out of date. berth keeps trying.", el("small", "", trouble)]);
  show($("#verdict"), verdict && el("span", ...MARKS[connection.lost ? "unknown" : answer]), verdict || "Connecting…");
  show($("#steps"), data.frames?.length > 1 && data.frames.map(({ step }, i) => {
    const checked = i === stepShown();
    return set(choice("chip", { step: step.id }, step.title, step.refused && " (refused)"), { role: "radio", "aria-checked": checked, tabindex: checked ? 0 : -1 });
  }));
}

function drawCaption() {
  const pods = [...cluster.pods.values()], running = pods.filter(isRunning).length;
  const waiting = pods.filter((pod) => pod.state === "waiting" || pod.state === "failing").length;
  show($("#totals"), `${count(cluster.nodes.size, "node")} · ${count(running, "pod")} running · ${number(waiting)} waiting`);
  const filter = (key, text) => view[key] && keyed(key, set(choice("chip", { [key]: "" }, text, " ×"), { "aria-label": `Clear ${text}` }));
  show($("#filters"), filter("q", `Search: ${view.q}`), filter("workload", view.workload && workloadName(view.workload)), filter("pod", `Pod ${podName(view.pod)}`));
}

function start() {
  cluster = new Cluster();
  listen();
  if (data.live) {
    document.body.className = "live";
    show($("#cluster"), data.live);
    document.title = `${printable(data.live)} · ${document.title}`;
    connection.open();
    document.onvisibilitychange = () => connection.followVisibility();
  }
  draw();
}
