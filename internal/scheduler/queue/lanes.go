package queue

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// Lanes is a set with a bit for each thing, such as an extender, that serves one pod at a time.
type Lanes uint64

// Lane returns the set of the nth lane alone. Those past the last bit share one with an earlier lane.
func Lane(n int) Lanes { return 1 << (n % 64) }

type lanes struct {
	of    func(*engine.Pod) Lanes // nil if no pod needs any
	busy  Lanes
	lines []*line
}

// A line is the active pods that need the same lanes.
type line struct {
	needs Lanes
	pods  entryHeap
}

// UseLanes tells an empty queue which lanes each pod needs. That must not change for a pod.
func (q *Queue) UseLanes(of func(*engine.Pod) Lanes) { q.lanes.of = of }

// SetBusy has Pop pass over the pods that need one of these lanes. They keep their places.
func (q *Queue) SetBusy(busy Lanes) { q.lanes.busy = busy }

func (q *Queue) activeHeap(p *engine.Pod) *entryHeap {
	var needs Lanes
	if q.lanes.of != nil {
		needs = q.lanes.of(p)
	}
	if needs == 0 {
		return &q.active
	}
	if at := slices.IndexFunc(q.lanes.lines, func(l *line) bool { return l.needs == needs }); at >= 0 {
		return &q.lanes.lines[at].pods
	}
	l := &line{needs: needs, pods: entryHeap{less: goesFirst}}
	q.lanes.lines = append(q.lanes.lines, l)
	return &l.pods
}

// first returns the active pod that goes first of those whose lanes are free, or nil.
func (q *Queue) first() *entry {
	first := q.active.first()
	for _, l := range q.lanes.lines {
		if e := l.pods.first(); e != nil && (first == nil || goesFirst(e, first)) && q.lanes.admit(l) {
			first = e
		}
	}
	return first
}

// admit keeps the order within each lane. Otherwise a pod that needs two might never find both free.
func (all *lanes) admit(l *line) bool {
	return l.needs&all.busy == 0 && !slices.ContainsFunc(all.lines, func(other *line) bool {
		return other.needs&l.needs != 0 && other.pods.Len() > 0 && goesFirst(other.pods.first(), l.pods.first())
	})
}
