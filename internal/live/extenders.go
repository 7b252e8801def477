package live

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/extender"
	"github.com/berth-sched/berth/internal/live/mirror"
	"github.com/berth-sched/berth/internal/live/writer"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
)

// extenders is what a term keeps about the extenders. Each has a lane in the queue, and is asked about one pod at a time:
// the next is not popped until the last has its node reserved or has failed. A filter that hands out devices counts on that.
type extenders struct {
	chain extender.Chain
	// consulted are the lanes of the consultations that are under way.
	consulted queue.Lanes
	// refused are the pods that wait for any change, and changes counts those.
	refused map[*pod]struct{}
	changes uint64
}

// A consultation is an attempt that waits for extenders. It lasts from the pod's pop until its decision.
type consultation struct {
	chain extender.Chain
	began time.Time
	// sent is the pod as the extenders got it, and changes the count of that time.
	sent    *v1.Pod
	changes uint64
}

// callingExtenders returns the profiles for an engine whose caller calls their extenders.
func callingExtenders(profiles []engine.Profile) []engine.Profile {
	profiles = slices.Clone(profiles)
	for i := range profiles {
		profiles[i].CallsExtenders = true
	}
	return profiles
}

func (x *extenders) lanesOf(some extender.Chain) (lanes queue.Lanes) {
	for _, client := range some {
		lanes |= queue.Lane(slices.Index(x.chain, client))
	}
	return lanes
}

func (x *extenders) lanesOfPod(handle *engine.Pod) queue.Lanes {
	return x.lanesOf(x.chain.Managing(handle.Object()))
}

// busyLanes include the binder's while it has a window of bindings to itself.
func (s *scheduler) busyLanes() queue.Lanes {
	if s.tasks.aside >= window {
		return s.extenders.consulted | s.extenders.lanesOf(extender.Chain{s.extenders.chain.Binder()})
	}
	return s.extenders.consulted
}

// consult begins the attempt of a popped pod whose extenders have a say.
func (e *effects) consult(p *pod, chain extender.Chain) {
	delete(e.extenders.refused, p)
	if e.queue.AwaitBackOff(p.handle, e.began) {
		return
	}
	c := &consultation{chain: chain, began: e.began, sent: p.forEngine(), changes: e.extenders.changes}
	if offer := e.engine.Offer(p.handle); len(offer.Nodes) > 0 {
		e.ask(p, c, func(ctx context.Context) *engine.Answer { return chain.Ask(ctx, c.sent, offer) })
	} else {
		e.conclude(p, c, &engine.Answer{})
	}
}

// ask calls the extenders outside the loop. Their lanes stay busy until they have answered, even if the pod goes.
func (e *effects) ask(p *pod, c *consultation, call func(context.Context) *engine.Answer) {
	lanes := e.extenders.lanesOf(c.chain)
	e.extenders.consulted |= lanes
	p.consultation = c
	e.tasks.goroutines.Go(func() {
		answer := call(e.tasks.ctx)
		e.tasks.post(func() {
			e.extenders.consulted &^= lanes
			if p.pending == nil {
				return
			}
			p.consultation = nil
			if writer.SameForScheduling(c.sent, p.seen) {
				e.conclude(p, c, answer)
			} else {
				e.enqueue(p)
			}
		})
	})
}

// conclude decides by the answer and the cluster as it is now.
func (e *effects) conclude(p *pod, c *consultation, answer *engine.Answer) {
	decision, current := e.engine.ScheduleWith(p.handle, answer)
	switch {
	case !current:
		e.enqueue(p)
	case decision.Outcome == engine.Preempts && answer.Preemption == nil && c.chain.Preempts():
		candidates := e.engine.Candidates(p.handle, answer)
		e.ask(p, c, func(ctx context.Context) *engine.Answer {
			answer.Preemption = c.chain.Preempt(ctx, c.sent, candidates)
			return answer
		})
	default:
		e.began = c.began
		e.finish(p, c, decision)
	}
}

// finish carries out the decision. A pod that the extenders turn down goes behind its equals and backs off,
// or a few such pods would take up all of their time.
func (e *effects) finish(p *pod, c *consultation, decision engine.Decision) {
	refused := decision.ByExtender && decision.Outcome == engine.Unschedulable
	if refused || decision.ByExtender && decision.Outcome == engine.Failed {
		e.queue.MoveBehind(p.handle)
	}
	if refused {
		e.queue.StartBackOff(p.handle, time.Now())
	}
	e.cycle.Finish(p.handle, decision)
	switch {
	case !refused:
	case c.changes != e.extenders.changes || !maps.Equal(c.sent.Annotations, p.seen.Annotations):
		e.enqueue(p) // The answer may be older than that change.
	default:
		e.extenders.refused[p] = struct{}{}
	}
}

// wakeRefusedBy is told of a change before that is applied. An extender may read anything, so as with kube-scheduler
// every change wakes the refused pods, but for heartbeats and those of other pending pods.
func (s *scheduler) wakeRefusedBy(change mirror.Change) {
	switch obj := change.Object.(type) {
	case *v1.Node:
		if old := s.nodes[obj.Name]; old != nil && !change.Gone && !s.engine.NodeChanged(old, obj) && reportsTheSame(old, obj) {
			return
		}
	case *v1.Pod:
		if obj.Spec.NodeName == "" {
			p := s.pods[obj.UID]
			if _, refused := s.extenders.refused[p]; refused && !maps.Equal(p.seen.Annotations, obj.Annotations) {
				s.enqueue(p)
			}
			return
		}
	}
	s.wakeRefused()
}

func reportsTheSame(a, b *v1.Node) bool {
	return maps.Equal(a.Annotations, b.Annotations) && slices.EqualFunc(a.Status.Conditions, b.Status.Conditions,
		func(a, b v1.NodeCondition) bool { return a.Type == b.Type && a.Status == b.Status })
}

func (s *scheduler) wakeRefused() {
	s.extenders.changes++
	for p := range s.extenders.refused {
		s.enqueue(p)
	}
	clear(s.extenders.refused)
}
