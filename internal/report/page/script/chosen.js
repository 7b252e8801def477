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
    pod && podFacts(pod), workload && el("p", workload.short ? "bad" : "good", `${readiness(workload)} running`),
    !subject.exists ? el("p", "faint", data.live ? "It is not in the cluster now." : "It is not in the cluster at this step.") : data.live ? liveAnswer(subject) : plannedAnswer(subject),
    workload && podsOf(workload))));
}

function podFacts(pod) {
  const { kind } = workloadRef(pod.workload);
  return el("p", "",
    el("b", pod.state ? "bad" : "good", pod.status ?? "running"), pod.node && [" on ", choice("link", { node: pod.node }, breakable(pod.node))],
    kind !== "Pod" && [" · ", choice("link", { workload: pod.workload, pod: "" }, breakable(workloadName(pod.workload)))]);
}

function podsOf(workload) {
  const pods = shownPods({ pods: [...cluster.pods.values()].filter((pod) => pod.workload === workload.id) });
  pods.sort((a, b) => Boolean(b.pod.state) - Boolean(a.pod.state));
  return pods.length > 0 && details("pods", false, el("b", "", "Its pods"),
    el("div", "stack", some("its pods", pods, FIRST_ROWS, (shown) => podRow(shown, [whereabouts(shown.pod)]))));
}

function liveAnswer({ ref, pod, diagnosis }) {
  if (!diagnosis) return el("p", "faint", inquiry.failure ?? "Working it out…");
  const foreseen = pod && diagnosis.node && diagnosis.node !== pod.node;
  return [
    foreseen && el("p", "unsure", `Nothing that berth knows keeps it waiting. In the simulation it goes to ${diagnosis.node}, which the rest is about.`),
    !pod && diagnosis.pod && ref.kind !== "Pod" && el("p", "faint", `By its pod ${podName(diagnosis.pod)}:`),
    diagnosisParts("chosen", diagnosis, true), messages(diagnosis.message && [diagnosis.message]),
  ];
}

function plannedAnswer({ ref, problem }) {
  if (!problem) return view.pod && explainCommand("This command says why it is there, with each node's scores:", ref);
  const isExample = view.pod ? problem.pod === view.pod : problem.workload === view.workload;
  if (isExample) return [problemParts(problem, true), fixesElsewhere(problem)];
  const example = problem.pod ? podName(problem.pod) : workloadName(problem.workload);
  return [
    el("p", "faint", "It is stuck for the same cause as ", choice("link", exampleOf(problem), breakable(example)), ", which the rest is about."),
    problemParts(problem, true), explainCommand("This command gives its own nodes and fixes:", ref),
  ];
}
