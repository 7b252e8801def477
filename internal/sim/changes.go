package sim

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/disruption"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Change is what a step did to one workload, which it shows as the step left it.
type Change struct {
	Workload
	// Before and Lowest are its running pods before the step, and the fewest at any moment of it.
	Before, Lowest int
	// ReadyBefore and ReadyLowest are the same for those that Workload.Ready counts.
	ReadyBefore, ReadyLowest int
	// Started and Stopped count the pods that began and ceased to run.
	Started, Stopped int
	// Completed is how many of those that stopped have succeeded.
	Completed int
	// BrokenBudget names a disruption budget over its pods that fell below what it demands, or is "".
	BrokenBudget string
	// BudgetLowest is that budget at its worst.
	BudgetLowest disruption.Shortfall
}

// A changeTracker follows the workloads that one step touches.
type changeTracker struct {
	changes map[store.Root]*Change // nil outside a step
}

func (t *changeTracker) begin() { t.changes = map[store.Root]*Change{} }

func (t *changeTracker) end() { t.changes = nil }

func (t *changeTracker) podChanged(p, was *store.Pod) {
	if t.changes == nil || p.Traits == was.Traits && p.Owner == was.Owner {
		return
	}
	var from, to store.Root
	if was.Object != nil {
		if from = was.Root(); from.Pod != nil {
			from.Pod = p // and not the copy
		}
	}
	if p.Object != nil {
		to = p.Root()
	}
	ran, runs := index.One(was.Is(store.Running)), index.One(p.Is(store.Running))
	wasReady, ready := ran-index.One(kubelets.IsUnready(was)), runs-index.One(kubelets.IsUnready(p))
	if from == to {
		t.note(to, p.Object, runs-ran, ready-wasReady)
		t.changes[to].Completed += index.One(ran > runs && p.Object.Status.Phase == v1.PodSucceeded)
		return
	}
	if was.Object != nil {
		t.note(from, was.Object, -ran, -wasReady)
	}
	if p.Object != nil {
		t.note(to, p.Object, runs, ready)
	}
}

func (t *changeTracker) note(root store.Root, pod *v1.Pod, gained, gainedReady int) {
	counts, change := root.Counts(), t.changes[root]
	now, ready := counts.Running, readyIn(root, counts)
	if change == nil {
		change = &Change{Before: max(now-gained, 0), Lowest: max(now-gained, 0)}
		change.ReadyBefore = max(ready-gainedReady, 0)
		change.ReadyLowest = change.ReadyBefore
		if root.Pod != nil {
			change.Ref = kube.RefOf(pod) // It may be gone by the end.
		}
		t.changes[root] = change
	}
	change.Lowest, change.ReadyLowest = min(change.Lowest, now), min(change.ReadyLowest, ready)
	change.Started += max(gained, 0)
	change.Stopped += max(-gained, 0)
}

func (t *changeTracker) budgetBroken(budget string, by disruption.Shortfall, owners iter.Seq[*store.Owner]) {
	for o := range owners {
		change := t.changes[store.Root{Owner: o.Root()}]
		if change == nil || change.Stopped == 0 {
			continue
		}
		if change.BrokenBudget == "" || change.BrokenBudget == budget && by.Healthy < change.BudgetLowest.Healthy {
			change.BrokenBudget, change.BudgetLowest = budget, by
		}
	}
}

func (t *changeTracker) list(workloadOf func(store.Root) Workload) []Change {
	changes := make([]Change, 0, len(t.changes))
	for root, change := range t.changes {
		// Once a ReplicaSet is deleted it has no parent, and its terminating pods would make it look like a workload.
		if root.Owner != nil && root.Owner.Deleted() && change.Before+change.Started == 0 {
			continue
		}
		// An adopted pod is no workload of its own any more.
		if p := root.Pod; p != nil && p.Object != nil && p.Root() != root {
			continue
		}
		ref := change.Ref
		if change.Workload = workloadOf(root); root.Pod != nil {
			change.Ref = ref
		}
		changes = append(changes, *change)
	}
	slices.SortFunc(changes, func(a, b Change) int { return compareWorkloads(a.Workload, b.Workload) })
	return joinReplaced(changes)
}

// joinReplaced makes one change of a workload that was deleted and the one that took its name. They are neighbours.
func joinReplaced(sorted []Change) []Change {
	joined := sorted[:0]
	for _, change := range sorted {
		last := len(joined) - 1
		if last < 0 || joined[last].Ref != change.Ref || (joined[last].Object == nil) == (change.Object == nil) {
			joined = append(joined, change)
			continue
		}
		gone := joined[last]
		if gone.Object != nil {
			gone, change = change, gone
		}
		change.Before, change.Lowest = change.Before+gone.Before, change.Lowest+gone.Lowest
		change.ReadyBefore, change.ReadyLowest = change.ReadyBefore+gone.ReadyBefore, change.ReadyLowest+gone.ReadyLowest
		change.Started, change.Stopped = change.Started+gone.Started, change.Stopped+gone.Stopped
		change.Completed += gone.Completed
		if change.BrokenBudget == "" {
			change.BrokenBudget, change.BudgetLowest = gone.BrokenBudget, gone.BudgetLowest
		}
		joined[last] = change
	}
	return joined
}
