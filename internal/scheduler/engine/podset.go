package engine

import "iter"

// A podList is the placed pods of one label set or one shape. Each placed pod is in one list of each kind.
type podList struct {
	pods []*Pod
	// sets are those that include these pods; one that is listed twice counts them twice.
	sets []*podSet
}

type podListKind int

const (
	byLabelSet podListKind = iota
	byShape
	podListKinds
)

func (l *podList) join(p *Pod, kind podListKind) {
	p.inList[kind] = len(l.pods)
	l.pods = append(l.pods, p)
}

func (l *podList) leave(p *Pod, kind podListKind) {
	at, last := p.inList[kind], l.pods[len(l.pods)-1]
	last.inList[kind], l.pods[at] = at, last
	l.pods[len(l.pods)-1] = nil
	l.pods = l.pods[:len(l.pods)-1]
}

// A podSet is the placed pods that have something in common: they match a selector,
// carry an affinity term or hold a port. A pod's coming or going touches only the sets that it is in.
type podSet struct {
	lists  []*podList
	counts []*domainCounts // in the current layout

	changed, shrank Trigger
}

// include adds a list to the set. Either the list must have no pods yet, or the set no counts.
func (s *podSet) include(list *podList) {
	s.lists = append(s.lists, list)
	list.sets = append(list.sets, s)
}

// times returns how often the set counts a pod of the list.
func (s *podSet) times(list *podList) int {
	times := 0
	for _, other := range list.sets {
		if other == s {
			times++
		}
	}
	return times
}

// below yields those of the set's pods that may be evicted.
func (s *podSet) below(limit evictable) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		if limit == noneEvictable {
			return
		}
		for _, list := range s.lists {
			for _, p := range list.pods {
				if limit.includes(p) && !yield(p) {
					return
				}
			}
		}
	}
}

// multiplicity returns how often the set counts the pod, once it is placed.
func (s *podSet) multiplicity(p *Pod) int {
	return s.times(&p.labelSet.podList) + s.times(&p.shape.podList)
}

func (e *Engine) countIn(sets []*podSet, p *Pod, by int) {
	for _, s := range sets {
		if e.fire(&s.changed); by < 0 {
			e.fire(&s.shrank)
		}
		for _, c := range s.counts {
			c.count(p, by)
		}
	}
}
