package plan

import (
	"cmp"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/group"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Problem is a step that was refused, or all that is stuck for one cause.
type Problem struct {
	Outcome problem.Outcome
	// Resource is the one that is scarce, if that is the cause.
	Resource v1.ResourceName
	// Oversized means that the pods ask more of it than any of their nodes has in all.
	Oversized bool
	// Members are in the order in which their pods were made, or else of name. A refused step has one, with no workload.
	Members []Member
	Pods    int
	// Example is the member that Cause is about. Cause is empty beyond the number of problems that a plan explains.
	Example *Member
	Cause   string
	// Pools says why each adds no node for the example. It is set where Cause is.
	Pools []explain.PoolRefusal
	// Preexisting and Unsure hold of every member.
	Preexisting, Unsure bool

	isDrain bool
}

// A Member is those of a workload's waiting pods that have one outcome, or one finding, or the refusals of one step.
type Member struct {
	kube.Ref
	Pods int
	// Pod names the one that stands for the others, if there is one.
	Pod string
	// Messages are Kubernetes' own, each once, that of Pod first and that of a stall which they cause last.
	Messages []string
	// Finding is nil for pods that wait.
	Finding *Finding

	trait                         group.Trait
	stall                         *Finding
	waiting                       []*WaitingPod
	preexisting, wasStuck, unsure bool
}

// Workloads returns those of the members, each once.
func (p *Problem) Workloads() (refs []kube.Ref) {
	for _, same := range lists.GroupBy(p.Members, func(m Member) kube.Ref { return m.Ref }) {
		if same[0].Ref != (kube.Ref{}) {
			refs = append(refs, same[0].Ref)
		}
	}
	return refs
}

// MayHaveFix reports whether explain seeks fixes for the problem. Of the steps that are refused, it does only for a drain.
func (p *Problem) MayHaveFix() bool { return p.Outcome != problem.StepRefused || p.isDrain }

// NewProblems returns those that the baseline does not have, which come first.
func (p *Plan) NewProblems() []Problem {
	if i := slices.IndexFunc(p.Problems, func(stuck Problem) bool { return stuck.Preexisting }); i >= 0 {
		return p.Problems[:i]
	}
	return p.Problems
}

// findProblems lists the refused steps in order, and then the others, those with most pods first.
// What the baseline has comes last.
func (p *Plan) findProblems() []Problem {
	if len(p.Waiting)+len(p.Findings) == 0 {
		return nil
	}
	finder := problem.NewFinder(p.Cluster)
	classifier := group.NewClassifier(finder)
	type key struct {
		group.Key
		preexisting, unsure bool
	}
	var stuck []Problem
	members := joinStalls(append(p.waitingMembers(finder, classifier), p.findingMembers(classifier)...))
	for _, alike := range lists.GroupBy(members, func(m Member) key { return key{m.trait.Key, m.preexisting, m.unsure} }) {
		example := exampleOf(alike)
		next := Problem{
			Outcome: example.trait.Outcome, Resource: example.trait.Resource, Oversized: example.trait.Oversized, Members: alike, Example: example,
			Preexisting: example.preexisting, Unsure: example.unsure,
		}
		for _, m := range alike {
			next.Pods += m.Pods
		}
		stuck = append(stuck, next)
	}
	slices.SortStableFunc(stuck, func(a, b Problem) int {
		return cmp.Or(falseFirst(a.Preexisting, b.Preexisting), cmp.Compare(b.Pods, a.Pods))
	})
	problems := append(p.refusedSteps(), stuck...)
	numberEntries(problems)

	// A cause takes a look at every node, so a large cluster gets fewer of them.
	const leastExplained, allowance = 10, 100_000
	for i := range min(len(problems), max(leastExplained, allowance/(len(finder.Nodes.All)+1))) {
		found := problems[i].find(finder)
		problems[i].Cause, problems[i].Pools = phrase.Sentence(cause.Of(found).Clause), explain.PoolRefusals(found.Pools)
	}
	return problems
}

// exampleOf prefers a member that had nothing stuck in the baseline, since its cause is the change's own.
func exampleOf(members []Member) *Member {
	someAreNew := slices.ContainsFunc(members, func(m Member) bool { return !m.wasStuck })
	var eligible []*Member
	for i := range members {
		if !someAreNew || !members[i].wasStuck {
			eligible = append(eligible, &members[i])
		}
	}
	return eligible[group.Example(eligible, func(m *Member) group.Trait { return m.trait })]
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func (p *Plan) refusedSteps() (problems []Problem) {
	for i := range p.Findings {
		f := &p.Findings[i]
		if f.Kind != sim.StepRefused {
			continue
		}
		if len(problems) == 0 || problems[len(problems)-1].Example.Finding.Step != f.Step {
			members := []Member{{Finding: f}}
			problems = append(problems, Problem{Outcome: problem.StepRefused, Members: members, Example: &members[0], Unsure: true})
		}
		last := &problems[len(problems)-1]
		last.Example.Messages, last.Unsure, f.Problem = append(last.Example.Messages, f.Message), last.Unsure && f.Unsure, len(problems)
		if _, isDrain := errors.AsType[*step.DrainError](f.Err); isDrain {
			last.isDrain = true
		}
	}
	return problems
}

// waitingMembers classifies one pod of each, since a workload may have thousands.
func (p *Plan) waitingMembers(finder problem.Finder, classifier *group.Classifier) (members []Member) {
	type key struct {
		workload    kube.Ref
		outcome     sim.Outcome
		preexisting bool
	}
	all := make([]*WaitingPod, len(p.Waiting))
	for i := range all {
		all[i] = &p.Waiting[i]
	}
	for _, waiting := range lists.GroupBy(all, func(w *WaitingPod) key { return key{WorkloadOf(w.Decision), w.Outcome, w.Preexisting} }) {
		pods := make([]*v1.Pod, len(waiting))
		for i, w := range waiting {
			pods[i] = lookup.Get[*v1.Pod](p.Cluster, w.Namespace, w.Pod)
		}
		pod := finder.Telling(finder.WorkloadOf(pods[0]), pods)
		telling := waiting[slices.Index(pods, pod)]
		m := Member{
			Ref: WorkloadOf(telling.Decision), Pods: len(pods), Pod: pod.Name, trait: classifier.OfPod(pod, telling.Decision),
			waiting: waiting, preexisting: telling.Preexisting, wasStuck: telling.wasStuck, unsure: telling.IsUnsure(),
		}
		for _, same := range lists.GroupBy(append([]*WaitingPod{telling}, waiting...), func(w *WaitingPod) string { return w.Message }) {
			m.Messages = append(m.Messages, same[0].Message)
		}
		members = append(members, m)
	}
	return members
}

func (p *Plan) findingMembers(classifier *group.Classifier) (members []Member) {
	for i := range p.Findings {
		f := &p.Findings[i]
		if f.Kind == sim.StepRefused {
			continue
		}
		m := Member{
			Ref: f.Workload, Pods: f.Count, Messages: []string{f.Message}, Finding: f,
			trait: classifier.OfFinding(f.Finding), preexisting: f.Preexisting, wasStuck: f.wasStuck, unsure: f.Unsure,
		}
		if f.Pod != nil {
			m.Pod = f.Pod.Name
		}
		members = append(members, m)
	}
	return members
}

// numberEntries tells each waiting pod and each finding which problem it is a part of.
func numberEntries(problems []Problem) {
	for i := range problems {
		for _, m := range problems[i].Members {
			if m.Finding != nil {
				m.Finding.Problem = i + 1
			}
			if m.stall != nil {
				m.stall.Problem = i + 1
			}
			for _, w := range m.waiting {
				w.Problem = i + 1
			}
		}
	}
}
