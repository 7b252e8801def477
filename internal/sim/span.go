package sim

import (
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Change is what a step did to one workload, which it shows as the step left it.
type Change struct {
	Workload
	// Before and Lowest are its running pods before the step, and the fewest at any moment of it.
	Before, Lowest int
	// Started and Stopped count the pods that began and ceased to run.
	Started, Stopped int
	// BrokenBudget names a disruption budget over its pods that fell below what it demands, or is "".
	BrokenBudget string
}

// A span follows the workloads that one step touches.
type span struct{ changes map[subject]*Change }

func newSpan() *span { return &span{changes: map[subject]*Change{}} }

// observe is called after each change to a pod. While the facts are loaded there is no span.
func (s *span) observe(p, was *pod) {
	if s == nil || p.traits == was.traits && p.owner == was.owner {
		return
	}
	var from, to subject
	if was.obj != nil {
		from = subjectOf(p, was)
	}
	if p.obj != nil {
		to = subjectOf(p, p)
	}
	if from == to {
		s.note(to, p, one(p.is(running))-one(was.is(running)))
		return
	}
	if was.obj != nil {
		s.note(from, was, -one(was.is(running)))
	}
	if p.obj != nil {
		s.note(to, p, one(p.is(running)))
	}
}

func (s *span) note(of subject, p *pod, gained int) {
	now, change := of.running(), s.changes[of]
	if change == nil {
		change = &Change{Before: max(now-gained, 0), Lowest: max(now-gained, 0)}
		if of.pod != nil {
			change.Ref = kube.Ref{Kind: kinds.Pod.Name, Namespace: p.obj.Namespace, Name: p.obj.Name} // It may be gone by the end.
		}
		s.changes[of] = change
	}
	change.Lowest = min(change.Lowest, now)
	change.Started += max(gained, 0)
	change.Stopped += max(-gained, 0)
}

func (s *span) budgetBroken(b *budget) {
	for o := range b.owners {
		if change := s.changes[subject{owner: o.root()}]; change != nil && change.Stopped > 0 && change.BrokenBudget == "" {
			change.BrokenBudget = b.name
		}
	}
}

func (c *Cluster) changes() []Change {
	changes := make([]Change, 0, len(c.span.changes))
	for s, change := range c.span.changes {
		// A deleted Deployment's ReplicaSets outlive it by a moment, and have no parent once they go.
		if s.owner != nil && s.owner.seen && s.owner.obj == nil && change.Before+change.Started == 0 {
			continue
		}
		// An adopted pod is no workload of its own any more.
		if s.pod != nil && s.pod.obj != nil && subjectOf(s.pod, s.pod) != s {
			continue
		}
		ref := change.Ref
		if change.Workload = c.workload(s); s.pod != nil {
			change.Ref = ref
		}
		changes = append(changes, *change)
	}
	slices.SortFunc(changes, func(a, b Change) int { return compareWorkloads(a.Workload, b.Workload) })
	return changes
}
