package rules

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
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
	AddProfile          fix.Action = "AddProfile"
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
	toDefault := func(spec *v1.PodSpec) { spec.SchedulerName = "" }
	cost, givesUp := fix.CostRelax, fix.Loses("whatever the scheduler %s would do for it", name)
	if name == "default" || suggest.IsTypo(name, v1.DefaultSchedulerName) {
		cost, givesUp = fix.CostTypo, fix.IfMeant("scheduler")
	}
	profile := fix.EditSpec(p.Target(), fmt.Sprintf("give berth a --config file with a profile for %s, which is also how kube-scheduler takes that name", name),
		fix.LosesNothing("if "+name+" decides as kube-scheduler does"), toDefault)
	profile.Config = fmt.Sprintf(profileConfig, v1.DefaultSchedulerName, name)
	return []fix.Candidate{
		fix.Single(AddProfile.On(name), fix.CostRefine, profile),
		fix.EditPod(p, UseDefaultScheduler.On(), cost, "leave the pod to the default scheduler", givesUp, toDefault),
	}
}

const profileConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: %s
- schedulerName: %q
`
