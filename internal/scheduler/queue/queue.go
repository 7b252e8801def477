// Package queue says which pending pod to try next, and when one that did not fit is
// worth trying again. It reads no clock: a caller that backs pods off passes in the time.
package queue

import (
	"container/heap"
	"time"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Queue holds the pending pods of one engine. It is not safe for concurrent use.
type Queue struct {
	engine   *engine.Engine
	entries  map[*engine.Pod]*entry
	arrivals uint64
	counts   [states]int

	active   entryHeap // by priority, then arrival
	backOffs entryHeap // by the end of their back-off
	lanes    lanes

	groups  map[engine.EquivalenceClass]*group
	waiting map[*engine.Trigger]map[*group]struct{}
	// retryFailed means that the last pod was a retry that failed again and changed nothing. No more pods wake
	// for the next try, so a stream of changes cannot starve the pods behind those that never fit.
	retryFailed bool

	skipRepeats              bool
	firstBackOff, maxBackOff time.Duration
}

type state int

const (
	trying state = iota // popped, and not yet parked, removed or added again
	active
	backingOff
	parked
	gated
	states
)

type entry struct {
	pod      *engine.Pod
	priority int32
	arrival  uint64
	state    state
	active   *entryHeap // where it waits while it is active

	heap  *entryHeap // the one that holds it, if any
	index int
	group *group // where it is parked, or from which it woke

	backOff time.Duration
	until   time.Time
}

// New returns an empty queue. It is to be the only caller of the engine's Fired.
func New(e *engine.Engine) *Queue {
	return &Queue{
		engine:       e,
		entries:      map[*engine.Pod]*entry{},
		active:       entryHeap{less: goesFirst},
		backOffs:     entryHeap{less: func(a, b *entry) bool { return a.until.Before(b.until) }},
		groups:       map[engine.EquivalenceClass]*group{},
		waiting:      map[*engine.Trigger]map[*group]struct{}{},
		firstBackOff: time.Second,
		maxBackOff:   10 * time.Second,
	}
}

func goesFirst(a, b *entry) bool {
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.arrival < b.arrival
}

// SkipRepeats keeps a retried pod's replicas parked if it fails again. Without it they are popped
// too whenever the message has changed, so that the caller can update each one's status.
func (q *Queue) SkipRepeats() { q.skipRepeats = true }

// SetBackOff sets the first and the longest wait after an error.
func (q *Queue) SetBackOff(first, longest time.Duration) {
	q.firstBackOff, q.maxBackOff = first, longest
}

// Add has a new or changed pending pod tried. A known pod keeps its place in the order, and its back-off.
func (q *Queue) Add(p *engine.Pod) {
	e := q.entry(p)
	if e.state != backingOff {
		q.withdraw(e)
		e.priority = p.Priority()
		q.activate(e)
	}
}

// AddAt is Add for a caller that numbers the arrivals itself, so that a pod that it
// removed can return to its old place. Such a caller uses AddAt for every new pod.
func (q *Queue) AddAt(p *engine.Pod, arrival uint64) {
	e := q.entry(p)
	q.withdraw(e)
	e.priority, e.arrival = p.Priority(), arrival
	q.activate(e)
}

// Remove forgets a pod that is bound or gone.
func (q *Queue) Remove(p *engine.Pod) {
	if e := q.entries[p]; e != nil {
		q.withdraw(e)
		q.counts[trying]--
		delete(q.entries, p)
	}
}

// Pop returns the next pod to try, or nil. The caller follows with Remove, Park, BackOff or Add.
func (q *Queue) Pop() *engine.Pod {
	for _, p := range q.engine.Reclassified() {
		if e := q.entries[p]; e != nil && e.group != nil && e.state != trying {
			q.Add(p)
		}
	}
	if !q.retryFailed || q.first() == nil {
		for _, trigger := range q.engine.Fired() {
			for g := range q.waiting[trigger] {
				q.wake(g)
			}
		}
	}
	q.retryFailed = false
	e := q.first()
	if e == nil {
		return nil
	}
	e.leaveHeap()
	q.setState(e, trying)
	if g := e.group; g != nil {
		g.front = nil
		q.advance(g)
	}
	return e.pod
}

// BackOff has a pod wait after an error, twice as long each time.
func (q *Queue) BackOff(p *engine.Pod, now time.Time) {
	e := q.entry(p)
	q.withdraw(e)
	q.StartBackOff(p, now)
	q.backOff(e)
}

// StartBackOff starts the back-off of a popped pod that is to be parked. The time passes while it is.
func (q *Queue) StartBackOff(p *engine.Pod, now time.Time) {
	e := q.entry(p)
	e.backOff = min(max(2*e.backOff, q.firstBackOff), q.maxBackOff)
	e.until = now.Add(e.backOff)
}

// AwaitBackOff has a popped pod wait for the rest of its back-off, and reports whether there is any.
func (q *Queue) AwaitBackOff(p *engine.Pod, now time.Time) bool {
	e := q.entry(p)
	if !e.until.After(now) {
		return false
	}
	q.withdraw(e)
	q.backOff(e)
	return true
}

func (q *Queue) backOff(e *entry) {
	q.setState(e, backingOff)
	heap.Push(&q.backOffs, e)
}

// MoveBehind puts a popped pod behind all others of its priority.
func (q *Queue) MoveBehind(p *engine.Pod) {
	e := q.entry(p)
	q.arrivals++
	e.arrival = q.arrivals
}

// Advance ends the back-offs that are due, and returns when the next one is.
func (q *Queue) Advance(now time.Time) (next time.Time, waiting bool) {
	for q.backOffs.Len() > 0 {
		e := q.backOffs.entries[0]
		if e.until.After(now) {
			return e.until, true
		}
		e.leaveHeap()
		q.activate(e)
	}
	return time.Time{}, false
}

// WakeAll has every parked pod tried again, whether or not anything has changed.
func (q *Queue) WakeAll() {
	for _, g := range q.groups {
		q.wake(g)
	}
}

// Counts says how many pods are in each state. A pod that has been popped is in none.
type Counts struct {
	Active, BackingOff, Unschedulable, Gated int
}

// Counts returns the current counts.
func (q *Queue) Counts() Counts {
	return Counts{q.counts[active], q.counts[backingOff], q.counts[parked], q.counts[gated]}
}

func (q *Queue) entry(p *engine.Pod) *entry {
	e := q.entries[p]
	if e == nil {
		q.arrivals++
		e = &entry{pod: p, priority: p.Priority(), arrival: q.arrivals, active: q.activeHeap(p)}
		q.entries[p] = e
		q.counts[trying]++
	}
	return e
}

func (q *Queue) setState(e *entry, s state) {
	q.counts[e.state]--
	q.counts[s]++
	e.state = s
}

func (q *Queue) activate(e *entry) {
	q.setState(e, active)
	heap.Push(e.active, e)
}

// withdraw takes the entry from wherever it is.
func (q *Queue) withdraw(e *entry) {
	e.leaveHeap()
	q.setState(e, trying)
	if g := e.group; g != nil {
		if e.group = nil; g.front == e {
			g.front = nil
		}
		q.advance(g)
	}
}
