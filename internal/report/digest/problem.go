package digest

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// Headline says what is stuck, and how.
func Headline(p *plan.Problem, name func(kube.Ref) string) (subject, state string) {
	switch f := p.Example.Finding; {
	case p.Outcome == problem.StepRefused && f.Step == 0:
		return "The inputs", "not all applied"
	case p.Outcome == problem.StepRefused:
		return fmt.Sprintf("Step %d, %s", f.Step, f.Command), "refused"
	case len(p.Members) == 1:
		return name(p.Example.Ref), MemberState(p.Outcome, p.Example)
	case slices.Contains(ofWholeWorkloads, p.Outcome):
		return GroupSize(p.Workloads(), 0), OutcomeInWords(p.Outcome)
	}
	return GroupSize(p.Workloads(), p.Pods), OutcomeInWords(p.Outcome) + ShortOf(p.Resource, p.Oversized)
}

// ofWholeWorkloads are the outcomes that are not those of some of a workload's pods.
var ofWholeWorkloads = []problem.Outcome{problem.JobFailed, problem.Loop, problem.Stalled}

// MemberState says how one member of a problem is stuck.
func MemberState(outcome problem.Outcome, m *plan.Member) string {
	if slices.Contains(ofWholeWorkloads, outcome) {
		return OutcomeInWords(outcome)
	}
	return PodsThat(m.Ref, m.Pods, OutcomeInWords(outcome))
}

// OutcomeInWords follows "3 pods", or a name.
func OutcomeInWords(outcome problem.Outcome) string {
	switch sim.FindingKind(outcome) {
	case sim.FindingKind(problem.NotStarted):
		return "not started"
	case sim.NotCreated:
		return "not created"
	case sim.PodRejected:
		return "rejected by the kubelet"
	case sim.Stranded:
		return "down and not replaced"
	case sim.NotReady:
		return "not ready"
	case sim.JobFailed:
		return "failed"
	case sim.Loop:
		return "in a loop"
	case sim.Stalled:
		return "stalled"
	}
	return string(outcome)
}

// PodsThat counts a workload's pods in a state, unless it is a bare pod.
func PodsThat(workload kube.Ref, pods int, state string) string {
	if workload.Kind == kinds.Pod.Name {
		return state
	}
	return layout.Count(pods, "pod") + " " + state
}

// Name leaves out the default namespace.
func Name(ref kube.Ref) string {
	if ref.Namespace == v1.NamespaceDefault {
		return ref.String()
	}
	return ref.String() + " in " + ref.Namespace
}

// PreemptedState says what a workload lost, and to whom.
func PreemptedState(p plan.Preemption, name func(kube.Ref) string) string {
	if len(p.By) == 0 {
		return PodsThat(p.Victim, p.Pods, "preempted")
	}
	return PodsThat(p.Victim, p.Pods, "preempted by "+Members(p.By, name))
}
