package queue

import (
	"container/heap"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A group is the parked pods of one equivalence class. When something could help them, they become active
// one at a time, so a change costs one attempt for a thousand replicas that still do not fit.
//
// A group is awake, with its first pod in the active heap, or asleep and waiting for its triggers.
type group struct {
	class    engine.EquivalenceClass
	pods     entryHeap
	awake    bool
	front    *entry // in the active heap
	triggers []*engine.Trigger
	decision engine.Decision // the latest for any of its pods
}

// Park sets aside a pod for which Schedule had any outcome but Fits, until something
// changes that could help it. A gated pod waits for Add.
func (q *Queue) Park(p *engine.Pod, d engine.Decision) {
	e := q.entry(p)
	retried := e.group != nil
	q.withdraw(e)
	q.retryFailed = retried && !q.engine.ChangedSinceFired()
	if d.Outcome == engine.Gated {
		q.setState(e, gated)
		return
	}
	class := p.EquivalenceClass()
	if d.Outcome == engine.Preempts || d.ByExtender {
		// Its replicas may need victims of their own, or get another answer, so they must not wait behind it.
		class = p.OwnClass()
	}
	g := q.groups[class]
	if g == nil {
		g = &group{class: class, pods: entryHeap{less: goesFirst}}
		q.groups[class] = g
	} else if !q.skipRepeats && g.decision.Message() != d.Message() {
		q.release(g)
	}
	q.sleep(g, d)
	q.setState(e, parked)
	e.group = g
	heap.Push(&g.pods, e)
}

// release makes each of the group's pods active on its own.
func (q *Queue) release(g *group) {
	if g.front != nil {
		g.front.group, g.front = nil, nil
	}
	for g.pods.Len() > 0 {
		e := g.pods.entries[g.pods.Len()-1]
		e.leaveHeap()
		e.group = nil
		q.activate(e)
	}
}

func (q *Queue) sleep(g *group, d engine.Decision) {
	if e := g.front; e != nil {
		e.leaveHeap()
		q.setState(e, parked)
		heap.Push(&g.pods, e)
	}
	q.stopWaiting(g)
	g.awake, g.front, g.decision, g.triggers = false, nil, d, d.Await()
	for _, t := range g.triggers {
		if q.waiting[t] == nil {
			q.waiting[t] = map[*group]struct{}{}
		}
		q.waiting[t][g] = struct{}{}
	}
}

func (q *Queue) stopWaiting(g *group) {
	for _, t := range g.triggers {
		if delete(q.waiting[t], g); len(q.waiting[t]) == 0 {
			delete(q.waiting, t)
			t.Disarm()
		}
	}
	g.triggers = nil
}

func (q *Queue) wake(g *group) {
	q.stopWaiting(g)
	g.awake = true
	q.advance(g)
}

// advance activates the next pod of a group that is awake, and drops a group that is empty.
func (q *Queue) advance(g *group) {
	switch {
	case g.front != nil:
	case g.pods.Len() == 0:
		q.stopWaiting(g)
		if q.groups[g.class] == g {
			delete(q.groups, g.class)
		}
	case g.awake:
		g.front = g.pods.entries[0]
		g.front.leaveHeap()
		q.activate(g.front)
	}
}
