// Package scheduling is the scheduler of a simulated cluster. It drives the same cycle as berth run.
package scheduling

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/cycle"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
	"github.com/berth-sched/berth/internal/sim/disruption"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/volumes"
)

// BeforeBind is told when the scheduler has chosen a node, while the engine is still in the state in
// which it chose. The workload is zero for a pod that has no controller.
type BeforeBind func(e *engine.Engine, p *engine.Pod, workload kube.Ref, d engine.Decision)

// Options are what the scheduler is given beside the store.
type Options struct {
	Profiles   []engine.Profile
	BeforeBind BeforeBind // may be nil

	Kubelets *kubelets.Kubelets
	Volumes  *volumes.Controller
	Budgets  *disruption.Controller
}

// A Scheduler is the actor.
type Scheduler struct {
	store    *store.Store
	cycle    cycle.Cycle
	kubelets *kubelets.Kubelets

	newPods []*store.Pod
	// arrivals holds each pod's place in the queue, to which a rollback returns it. It changes through the journal.
	arrivals map[*store.Pod]uint64
	// held has the pods that are kept out of the queue, with the reason. It changes likewise.
	held map[*store.Pod]string
	// refused has those of them whose claim for extended resources the API server refuses.
	refused map[*store.Pod]error
}

// New starts the scheduler.
func New(s *store.Store, opts Options) *Scheduler {
	q := queue.New(s.Engine)
	q.SkipRepeats()
	sched := &Scheduler{
		store: s, kubelets: opts.Kubelets, arrivals: map[*store.Pod]uint64{}, held: map[*store.Pod]string{}, refused: map[*store.Pod]error{},
	}
	sched.cycle = cycle.Cycle{Engine: s.Engine, Queue: q, Effects: &effects{s, opts, !slices.ContainsFunc(opts.Profiles, skipsKubeletCheck), sched.refuse}}
	s.IndexPods(func(p *store.Pod, in bool) {
		switch {
		case !p.Unscheduled():
		case !in:
			q.Remove(p.Handle)
		case sched.arrivals[p] != 0:
			q.AddAt(p.Handle, sched.arrivals[p])
		}
	})
	s.WatchPods(func(p, was *store.Pod) {
		if p.Unscheduled() && !was.Unscheduled() {
			sched.newPods = append(sched.newPods, p)
		} else if was.Unscheduled() && !p.Unscheduled() {
			store.DeleteKey(s, sched.arrivals, p)
		}
	})
	s.WatchKind(kinds.Node, func(old, _ kinds.Object) {
		if old == nil {
			for p := range sched.held {
				sched.retry(p)
			}
		}
	})
	for _, kind := range []*kinds.Kind{kinds.ResourceQuota, kinds.ResourceClaim} {
		s.WatchKind(kind, func(_, updated kinds.Object) {
			if kind == kinds.ResourceQuota || updated == nil {
				for p := range sched.refused {
					sched.retry(p)
				}
			}
		})
	}
	s.WatchKind(kinds.Job, sched.noteQueuedJob)
	s.AfterRollback(func() {
		sched.newPods = nil
		// A held pod that was released since the checkpoint is back as it was, but for its place in the queue.
		for p := range sched.held {
			if p.Unscheduled() {
				q.Remove(p.Handle)
			}
		}
	})
	return sched
}

// Hold keeps a pod of a dump Pending until a node is added. The message says why.
func (s *Scheduler) Hold(p *store.Pod, message string) { store.AssignKey(s.store, s.held, p, message) }

func (s *Scheduler) refuse(p *store.Pod, err error) {
	s.cycle.Queue.Remove(p.Handle)
	store.DeleteKey(s.store, s.arrivals, p)
	store.AssignKey(s.store, s.refused, p, err)
	s.Hold(p, fmt.Sprintf("running PreBind plugin %q: %v", engine.DynamicResources, err))
}

func (s *Scheduler) retry(p *store.Pod) {
	store.DeleteKey(s.store, s.held, p)
	store.DeleteKey(s.store, s.refused, p)
	s.newPods = append(s.newPods, p)
}

// Sync tries pods until none is worth trying.
func (s *Scheduler) Sync() {
	s.enqueueNewPods()
	for s.store.Err() == nil {
		if !s.cycle.Next() {
			return
		}
	}
}

// enqueueNewPods queues pods in the order in which their workloads were given, however many
// controllers it took to make them.
func (s *Scheduler) enqueueNewPods() {
	place := func(p *store.Pod) int {
		if p.Owner == nil || s.store.IsInput(p) {
			return p.Order
		}
		return p.Owner.Root().Order
	}
	slices.SortFunc(s.newPods, func(a, b *store.Pod) int { return cmp.Or(cmp.Compare(place(a), place(b)), store.ByOrder(a, b)) })
	s.store.ExpectDecisions(len(s.newPods))
	s.noteGangs(s.newPods)
	for _, p := range s.newPods {
		if p.Unscheduled() && s.held[p] == "" && s.arrivals[p] == 0 {
			arrival := s.store.IDs.Next()
			store.AssignKey(s.store, s.arrivals, p, arrival)
			s.cycle.Queue.AddAt(p.Handle, arrival)
		}
	}
	s.newPods = nil
}
