// What is stuck.

const exampleOf = (problem) => (problem.pod ? { pod: problem.pod } : problem.workload && { workload: problem.workload, pod: "" });

function problemCard(problem, { open, isShownAbove }) {
  const { subject, state, answer, old, pod, workload } = problem;
  const badge = old ? el("span", "badge faint", "already stuck") : cluster.problems.some((other) => other.old) && el("span", "badge bad", "new");
  const others = problem.workloads?.length > 1 && el("p", "faint", listOf(problem.workloads.map(workloadName)));
  const example = (pod || others) && el("p", "", problem.pods?.length > 1 || others ? "For example: " : "Pod: ",
    choice("link", exampleOf(problem), breakable(pod ? podName(pod) : workloadName(workload))));
  return keyed(problem.id, el("article", `card problem ${old ? "old" : answer}`,
    el("h3", "", breakable(subject), ": ", el("span", old ? "" : answer === "no" ? "bad" : "unsure", state), " ", badge), others, example,
    isShownAbove ? el("p", "faint", "It is explained above.") : [problemParts(problem, open), fixesElsewhere(problem)]));
}

function listOf(names) {
  return names.length > 4 ? `${names.slice(0, 3).join(", ")} and ${number(names.length - 3)} more` : names.join(", ");
}

function problemParts(problem, open) {
  const { id, diagnosis, cause, messages: said } = problem;
  const known = diagnosis ? diagnosisParts(id, diagnosis, open) : el("p", "cause", cause ?? said?.[0]);
  const isLater = problem.step !== undefined && problem.step !== cluster.frame.step?.id && diagnosis?.fixes;
  return [isLater && el("p", "unsure", "Its fixes are for trying it again after the last step. Its own view has the command for the fixes at the time."), known, (diagnosis || cause) && messages(said)];
}

// fixesElsewhere says how to get the fixes that a problem comes without.
function fixesElsewhere(problem) {
  if (!problem.fixable || problem.diagnosis?.searched) return null;
  if (data.live) return exampleOf(problem) && choice("link", exampleOf(problem), "Find fixes");
  const why = stepShown() < data.frames.length - 1 ? "The page has fixes for the last step only." : "The page has fixes for the first problems only.";
  const subject = problem.pod ? podRef(problem.pod) : problem.workload && workloadRef(problem.workload);
  return explainCommand(`${why} This command gives them:`, subject) ?? el("p", "faint", "If it lasts, the last step has its fixes.");
}

function drawProblems(problems, shownAbove) {
  const all = cluster.problems.length;
  const old = cluster.problems.filter((problem) => problem.old).length;
  const whole = data.live ? "once the cluster has settled" : old > 0 && `${number(all - old)} new, ${number(old)} already stuck`;
  const size = problems.length < all ? `${number(problems.length)} of ${number(all)} match the search` : whole;
  show($("#problems"), all > 0 && [
    el("h2", "", "Problems ", el("small", "", size)),
    some("problems", problems, FIRST_ROWS, (problem, i) => problemCard(problem, { open: i === 0 && !data.live, isShownAbove: problem === shownAbove })),
  ]);
}

function drawUnjudged() {
  drawList("unjudged", el("h2", "", "Not judged"), cluster.judgement.unjudged, ({ subject, reason, old }) =>
    el("article", `card ${old ? "old" : "unknown"}`, el("h3", "", breakable(subject), " ", old && el("span", "badge faint", "already there")), el("p", "", reason)));
}
