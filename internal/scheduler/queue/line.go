package queue

import (
	"container/heap"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A line is parked pods that are alike. When something could help them, they step forward
// one at a time, so a change costs one attempt for a thousand replicas that still do not fit.
//
// A line is awake, with its first pod in the active heap, or asleep and waiting for its triggers.
type line struct {
	likeness engine.Likeness
	pods     entryHeap
	awake    bool
	front    *entry // in the active heap
	triggers []*engine.Trigger
	decision engine.Decision // the last about one of its pods
}

// Park sets aside a pod for which Schedule had any outcome but Fits, until something
// changes that could help it. A gated pod waits for Add.
func (q *Queue) Park(p *engine.Pod, d engine.Decision) {
	e := q.entry(p)
	retried := e.line != nil
	q.withdraw(e)
	q.inRound = retried
	if d.Outcome == engine.Gated {
		q.setState(e, gated)
		return
	}
	likeness := p.Likeness()
	if d.Outcome == engine.Preempts {
		// Its like may need victims of their own.
		likeness = p.Alone()
	}
	l := q.lines[likeness]
	if l == nil {
		l = &line{likeness: likeness, pods: entryHeap{less: goesFirst}}
		q.lines[likeness] = l
	} else if !q.skipRepeats && l.decision.Message() != d.Message() {
		q.release(l)
	}
	q.sleep(l, d)
	q.setState(e, parked)
	e.line = l
	heap.Push(&l.pods, e)
}

// release makes each of the line's pods active on its own.
func (q *Queue) release(l *line) {
	if l.front != nil {
		l.front.line, l.front = nil, nil
	}
	for l.pods.Len() > 0 {
		e := l.pods.entries[l.pods.Len()-1]
		e.leaveHeap()
		e.line = nil
		q.activate(e)
	}
}

func (q *Queue) sleep(l *line, d engine.Decision) {
	if e := l.front; e != nil {
		e.leaveHeap()
		q.setState(e, parked)
		heap.Push(&l.pods, e)
	}
	q.stopWaiting(l)
	l.awake, l.front, l.decision, l.triggers = false, nil, d, d.Await()
	for _, t := range l.triggers {
		if q.waiting[t] == nil {
			q.waiting[t] = map[*line]struct{}{}
		}
		q.waiting[t][l] = struct{}{}
	}
}

func (q *Queue) stopWaiting(l *line) {
	for _, t := range l.triggers {
		if delete(q.waiting[t], l); len(q.waiting[t]) == 0 {
			delete(q.waiting, t)
		}
	}
	l.triggers = nil
}

func (q *Queue) wake(l *line) {
	q.stopWaiting(l)
	l.awake = true
	q.advance(l)
}

// advance brings forward the next pod of a line that is awake, and drops a line that is empty.
func (q *Queue) advance(l *line) {
	switch {
	case l.front != nil:
	case l.pods.Len() == 0:
		q.stopWaiting(l)
		if q.lines[l.likeness] == l {
			delete(q.lines, l.likeness)
		}
	case l.awake:
		l.front = l.pods.entries[0]
		l.front.leaveHeap()
		q.activate(l.front)
	}
}
