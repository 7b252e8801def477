// How pods and workloads look.

// The golden angle gives consecutive numbers distant hues.
function swatch(workload, className = "") {
  const square = el("i", `pod ${className}`);
  square.style.setProperty("--hue", Math.round(215 + (workload?.colour ?? 0) * 137.5) % 360);
  return square;
}

function readiness({ running, wanted, ready, ended }) {
  return ended ?? `${number(running)}/${number(wanted)}${ready < running ? ` (${number(ready)} ready)` : ""}`;
}

const isWell = (workload) => !workload.short && workload.ended !== "Failed";
const missing = (pod) => (pod.node && !cluster.nodes.has(pod.node) ? ", which does not exist" : "");
const whereabouts = (pod) => `${pod.status ?? "running"}${pod.node ? ` on ${pod.node}` : ""}${missing(pod)}`;

// shownPods returns pods with how to draw them, each workload's together, and then those that have just left.
function shownPods({ pods, left = [] }) {
  const present = pods.map((pod) => {
    const arrived = pod.node && cluster.arrived.has(pod.id);
    const look = [isFinished(pod) ? "finished" : !isRunning(pod) && "stalled", pod.state === "unready" && "unready", arrived && "arrived", pod.id === view.pod && "chosen"];
    return { pod, workload: cluster.workloads.get(pod.workload), look: look.filter(Boolean).join(" "), remarks: [pod.status, arrived && "just arrived"] };
  });
  present.sort((a, b) => a.workload.colour - b.workload.colour || byID(a.pod, b.pod));
  return [...present, ...left.map(({ pod, workload }) => ({ pod, workload, look: "left", remarks: ["just left"], gone: true }))];
}

function podRow({ pod, workload, look, gone }, remarks) {
  const parts = [swatch(workload, look), el("span", "", breakable(podName(pod.id))), el("small", "", remarks.filter(Boolean).join(" · "))];
  return gone ? el("p", "row", parts) : keyed(pod.id, choice("row", { pod: pod.id, node: "" }, parts));
}

// isWanted tells the pods that the reader is looking for. A search goes before a chosen workload.
function isWanted(pod) {
  return search.text ? search.hasPod(pod) : !view.workload || pod.workload === view.workload;
}

// drawUnplaced lists first those that have waited longest. On the live page it always takes one line, so that the nodes stand still.
function drawUnplaced() {
  const FIRST = 6, pods = shownPods({ pods: cluster.on("").pods.filter(isWanted) });
  pods.sort((a, b) => (a.pod.since ?? 0) - (b.pod.since ?? 0));
  show($("#unplaced"), (data.live || pods.length > 0) && [
    el("h2", "", "On no node ", el("small", "", count(pods.length, "pod"))),
    some("unplaced", pods, FIRST, ({ pod, workload, look }) =>
      keyed(pod.id, choice("chip", { pod: pod.id }, swatch(workload, look), breakable(podName(pod.id)), " ", el("small", "", whereabouts(pod))))),
  ]);
}
