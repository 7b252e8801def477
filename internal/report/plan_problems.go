package report

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A problem is one thing that is stuck, for however many pods.
type problem struct {
	subject, state string
	details        []string
	old            bool
}

func (t planText) writeProblems() {
	const detailsShown = 3
	problems := t.problems()
	if len(problems) == 0 {
		return
	}
	t.heading("Problems")
	shown := t.limit(len(problems), problemsShown)
	for _, p := range problems[:shown] {
		if p.old {
			t.line(2, cell{"· ", yellow}, cell{p.subject, bold}, cell{text: ": " + p.state}, cell{" (already stuck)", faint})
		} else {
			t.line(2, cell{"✗ ", red}, cell{p.subject, bold}, cell{text: ": " + p.state})
		}
		details := t.limit(len(p.details), detailsShown)
		for _, detail := range p.details[:details] {
			t.paragraph(4, cell{text: detail})
		}
		t.more(4, len(p.details)-details, "reason", seeWide)
	}
	t.more(2, len(problems)-shown, "problem", seeWide)
}

// problems lists the refused steps, the waiting pods and the other findings, and those that
// --fail-on new lets pass after all others.
func (t planText) problems() []problem {
	var steps, others []problem
	for _, f := range t.Findings {
		switch {
		case f.Kind != sim.StepRefused:
			others = append(others, problem{t.name(f.Workload), findingState(f), []string{f.Message}, t.oldFinding(f)})
			continue
		case f.Step == 0 && len(steps) == 0:
			steps = append(steps, problem{subject: "The inputs", state: "not all applied"})
		case f.Step > 0 && (len(steps) == 0 || steps[len(steps)-1].subject != stepSubject(f)):
			steps = append(steps, problem{subject: stepSubject(f), state: "refused"})
		}
		steps[len(steps)-1].details = append(steps[len(steps)-1].details, f.Message)
	}
	all := slices.Concat(steps, t.waitingProblems(), others)
	isOld := func(p problem) bool { return p.old }
	return append(slices.DeleteFunc(slices.Clone(all), isOld), slices.DeleteFunc(all, func(p problem) bool { return !p.old })...)
}

func stepSubject(f sim.Finding) string { return fmt.Sprintf("Step %d, %s", f.Step, f.Command) }

func findingState(f sim.Finding) string {
	switch f.Kind {
	case sim.NotCreated:
		return podsThat(f.Workload, f.Count, "not created")
	case sim.PodRejected:
		return podsThat(f.Workload, f.Count, "rejected by the kubelet")
	case sim.Stranded:
		return podsThat(f.Workload, f.Count, "down and not replaced")
	case sim.JobFailed:
		return "failed"
	case sim.Loop:
		return "in a loop"
	}
	return "stalled"
}

func podsThat(workload kube.Ref, pods int, state string) string {
	if workload.Kind == kinds.Pod.Name {
		return state
	}
	return count(pods, "pod") + " " + state
}

func (t planText) waitingProblems() []problem {
	type cause struct {
		workload kube.Ref
		outcome  sim.Outcome
		old      bool
	}
	type group struct {
		pods     int
		messages []string
		seen     map[string]bool
	}
	var order []cause
	groups := map[cause]*group{}
	for _, d := range t.Waiting {
		k := cause{workloadOf(d), d.Outcome, t.oldWaiting(d)}
		g := groups[k]
		if g == nil {
			g = &group{seen: map[string]bool{}}
			groups[k], order = g, append(order, k)
		}
		if g.pods++; !g.seen[d.Message] {
			g.seen[d.Message], g.messages = true, append(g.messages, d.Message)
		}
	}
	problems := make([]problem, len(order))
	for i, k := range order {
		problems[i] = problem{t.name(k.workload), podsThat(k.workload, groups[k].pods, string(k.outcome)), groups[k].messages, k.old}
	}
	return problems
}
