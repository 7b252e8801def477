// The pod or the workload that the reader has chosen.

// chosenSubject returns it with its diagnosis, as far as there is one, or null. A pod goes before a workload.
function chosenSubject() {
  if (!view.pod && !view.workload) return null;
  const subject = view.pod
    ? { ref: podRef(view.pod), pod: cluster.pods.get(view.pod), problem: cluster.problemOfPod(view.pod) }
    : { ref: workloadRef(view.workload), workload: cluster.workloads.get(view.workload), problem: cluster.problemOfWorkload(view.workload) };
  subject.exists = Boolean(subject.pod ?? subject.workload ?? subject.problem);
  subject.diagnosis = !data.live ? subject.problem?.diagnosis : subject.exists && inquiry.about(subject.ref, subject.pod);
  return subject;
}

function drawChosen(subject) {
  if (!subject) return show($("#chosen"));
  const { pod, workload, problem } = subject;
  const title = view.pod ? podName(view.pod) : workloadName(view.workload);
  show($("#chosen"), keyed(title, el("article", `card ${problem?.answer ?? ""}`,
    el("h2", "spread", el("span", "", breakable(title)), choice("link whole", view.pod ? { pod: "" } : { workload: "" }, "Close")),
    pod && podFacts(pod), workload && el("p", isWell(workload) ? "good" : "bad", readiness(workload), !workload.ended && " running"),
    !subject.exists ? el("p", "faint", data.live ? "It is not in the cluster now." : "It is not in the cluster at this step.") : data.live ? liveAnswer(subject) : plannedAnswer(subject),
    workload && podsOf(workload))));
}

function podFacts(pod) {
  const { kind } = workloadRef(pod.workload);
  return el("p", "",
    el("b", pod.state && pod.state !== "completed" ? "bad" : "good", pod.status ?? "running"), pod.node && [" on ", choice("link", { node: pod.node }, breakable(pod.node)), missing(pod)],
    kind !== "Pod" && [" · ", choice("link", { workload: pod.workload, pod: "" }, breakable(workloadName(pod.workload)))]);
}

function podsOf(workload) {
  const pods = shownPods({ pods: [...cluster.pods.values()].filter((pod) => pod.workload === workload.id) });
  pods.sort((a, b) => Boolean(b.pod.state) - Boolean(a.pod.state));
  return pods.length > 0 && details("pods", false, el("b", "", "Its pods"),
    el("div", "stack", some("its pods", pods, FIRST_ROWS, (shown) => podRow(shown, [whereabouts(shown.pod)]))));
}

function liveAnswer(subject) {
  const { ref, pod, diagnosis } = subject;
  if (!diagnosis) return el("p", "faint", inquiry.failure ?? "Working it out…");
  return [
    el("p", "unsure", foresight(subject)),
    !pod && diagnosis.pod && ref.kind !== "Pod" && el("p", "faint", `By its pod ${podName(diagnosis.pod)}:`),
    diagnosisParts("chosen", diagnosis, true), messages(diagnosis.message && [diagnosis.message]),
  ];
}

// foresight warns where a diagnosis, which is about the cluster once it has settled, is not about the present.
function foresight({ pod, workload, diagnosis }) {
  const future = "What follows is about the cluster once that has happened.";
  if (pod?.state === "terminating" || pod?.state === "unreachable") return "What follows is about the cluster once it has settled.";
  if (!diagnosis.node) return null;
  if (workload) return workload.short && `berth knows nothing that keeps it from getting all its pods. ${future}`;
  if (!pod || !pod.state) return null;
  if (pod.node) return `berth expects it to become ready, since it has not waited for long; kubectl describe pod tells what it waits for. ${future}`;
  if (!cluster.nodes.has(diagnosis.node)) return `It waits for a new node, which berth expects a pool to add, and calls ${diagnosis.node}. ${future}`;
  return `berth knows nothing that keeps it waiting, and expects it to go to ${diagnosis.node}. ${future}`;
}

function plannedAnswer({ ref, pod, problem }) {
  if (!problem) return pod && explainCommand(isRunning(pod) ? "This command says why it is there, with each node's scores:" : "This command explains it:", ref);
  const isExample = view.pod ? problem.pod === view.pod : problem.workload === view.workload;
  if (isExample) return [problemParts(problem, true), fixesElsewhere(problem)];
  const example = problem.pod ? podName(problem.pod) : workloadName(problem.workload);
  return [
    el("p", "faint", "It is stuck for the same cause as ", choice("link", exampleOf(problem), breakable(example)), ", which the rest is about."),
    problemParts(problem, true), explainCommand("This command gives its own nodes and fixes:", ref),
  ];
}
