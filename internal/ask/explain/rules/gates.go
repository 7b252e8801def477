package rules

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var (
	gates       = rule{kinds: []engine.BlockerKind{engine.SchedulingGate}, generalClause: gateClause, candidates: gateCandidates}
	unsupported = rule{kinds: []engine.BlockerKind{engine.NotSupported}, candidates: schedulerCandidates}
)

// The actions for a pod that the scheduler does not look at.
const (
	UngatePods          fix.Action = "UngatePods"
	UngateTemplate      fix.Action = "UngateTemplate"
	UseDefaultScheduler fix.Action = "UseDefaultScheduler"
)

func gateNames(pod *v1.Pod) (names []string) {
	for _, gate := range pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	return names
}

func describeGates(names []string) string {
	return phrase.Agree(len(names), "the scheduling gate ", "the scheduling gates ") + phrase.Some(names)
}

func gateClause(p *problem.Problem, _ *engine.Blocker) string {
	return "the pod has " + describeGates(gateNames(p.Pod)) + ", so no scheduler looks at it until whoever set that removes it"
}

func gateCandidates(p *problem.Problem, _ *engine.Blocker, _ []*problem.Miss) []fix.Candidate {
	names := gateNames(p.Pod)
	does, givesUp := "remove "+describeGates(names), fix.Loses("the pods start before whatever the gate waits for")
	candidates := []fix.Candidate{fix.EditPod(p, UngateTemplate.On(names...), fix.CostRelax, does+" from the template", givesUp,
		func(spec *v1.PodSpec) { spec.SchedulingGates = nil })}
	gated := lists.Filter(p.Workload.Pods(), func(pod *v1.Pod) bool { return kube.IsWaiting(pod) && len(pod.Spec.SchedulingGates) > 0 })
	if len(gated) > fix.MostNames {
		return candidates
	}
	patch := fix.Command{Verb: "patch pod", Names: podspec.Names(gated), Args: []string{"-p", `{"spec":{"schedulingGates":null}}`}, Namespace: p.Pod.Namespace}
	ungate := fix.Single(UngatePods.On(names...), fix.CostUndo, fix.Change{Does: does + " from " + phrase.Some(patch.Names), GivesUp: givesUp, Finish: []fix.Command{patch}})
	if p.Target().Kind == kinds.Pod.Name {
		return []fix.Candidate{ungate}
	}
	return append(candidates, ungate)
}

func schedulerCandidates(p *problem.Problem, _ *engine.Blocker, _ []*problem.Miss) []fix.Candidate {
	name := p.Pod.Spec.SchedulerName
	if p.Cluster.Engine().Serves(name) {
		return nil
	}
	return []fix.Candidate{fix.EditPod(p, UseDefaultScheduler.On(), fix.CostRelax, "leave the pod to the default scheduler",
		fix.Loses("whatever the scheduler %s would do for it", name), func(spec *v1.PodSpec) { spec.SchedulerName = "" })}
}
