package report

import (
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

func (t planText) writeProblems() {
	var preemptions []plan.Preemption
	if t.ForbidsPreemption {
		preemptions = t.Preemptions()
	}
	if len(t.Problems)+len(preemptions) == 0 {
		return
	}
	t.Heading("Problems")
	shown := t.limit(len(preemptions), changesShown)
	for _, p := range preemptions[:shown] {
		t.Line(2, markOf(trial.No), layout.Bold(t.name(p.Victim)), layout.Plain(": "+digest.PreemptedState(p, t.name)))
	}
	t.More(2, len(preemptions)-shown, "preempted workload", seeWide)
	shown = t.limit(len(t.Problems), problemsShown)
	for i := range shown {
		t.writeProblem(&t.Problems[i])
	}
	t.More(2, len(t.Problems)-shown, "problem", seeWide)
	if slices.ContainsFunc(t.Problems, func(p plan.Problem) bool { return p.MayHaveFix() }) {
		t.Line(2, layout.Faint("For fixes, run berth explain on the same input."))
	}
}

func (t planText) writeProblem(p *plan.Problem) {
	subject, state := digest.Headline(p, t.name)
	if p.Preexisting {
		t.Line(2, layout.Yellow("· "), layout.Bold(subject), layout.Plain(": "+state), layout.Faint(" (already stuck)"))
	} else {
		t.Line(2, markOf(trial.VerdictOf(!p.Unsure, true)), layout.Bold(subject), layout.Plain(": "+state))
	}
	defer writePoolRefusals(t.Printer, 4, p.Pools, t.limit(len(p.Pools), poolsShown), seeWide)
	if len(p.Members) == 1 {
		t.writeReasons(4, addedCause(p), p.Example.Messages)
		return
	}
	if !t.wide {
		t.Paragraph(4, layout.Plain(digest.Members(p.Workloads(), t.name)+". For example, "+t.name(p.Example.Ref)+":"))
		t.writeReasons(4, addedCause(p), p.Example.Messages[:1])
		return
	}
	for i := range p.Members {
		m, cause := &p.Members[i], ""
		if m == p.Example {
			cause = addedCause(p)
		}
		t.Line(4, layout.Plain(t.name(m.Ref)+": "+digest.MemberState(p.Outcome, m)))
		t.writeReasons(6, cause, m.Messages)
	}
}

// writeReasons has Kubernetes' messages stand back where there is a cause.
func (t planText) writeReasons(indent int, cause string, messages []string) {
	const messagesShown = 3
	style := layout.Plain
	if cause != "" {
		t.Paragraph(indent, layout.Plain(cause))
		style = layout.Faint
	}
	shown := t.limit(len(messages), messagesShown)
	for _, message := range messages[:shown] {
		t.Paragraph(indent, style(message))
	}
	t.More(indent, len(messages)-shown, "reason", seeWide)
}

// addedCause returns a problem's cause, unless that only repeats its message.
func addedCause(p *plan.Problem) string {
	if strings.Contains(strings.ToLower(p.Cause), strings.ToLower(strings.TrimSuffix(p.Example.Messages[0], "."))) {
		return ""
	}
	return p.Cause
}
