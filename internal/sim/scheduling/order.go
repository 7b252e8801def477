package scheduling

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Queued yields the pods that the scheduler would bind if they fitted, in no order.
func (s *Scheduler) Queued() iter.Seq[*store.Pod] { return maps.Keys(s.arrivals) }

// InTurn orders queued pods as the scheduler tries them.
func (s *Scheduler) InTurn(a, b *store.Pod) int {
	return cmp.Or(cmp.Compare(b.Handle.Priority(), a.Handle.Priority()), cmp.Compare(s.arrivals[a], s.arrivals[b]))
}

// BindFirst lets some of the pods that have come since the last Sync go ahead of the queue, where they fit.
func (s *Scheduler) BindFirst(chosen func(*store.Pod) bool) {
	first := store.Filter(s.newPods, func(p *store.Pod) bool { return p.Unscheduled() && s.held[p] == "" && chosen(p) })
	s.enqueueNewPods()
	for _, p := range slices.SortedFunc(slices.Values(first), s.InTurn) {
		if !p.Unscheduled() {
			continue
		}
		if d := s.store.Engine.Schedule(p.Handle); d.Outcome == engine.Fits {
			s.cycle.Finish(p.Handle, d)
		}
	}
}
