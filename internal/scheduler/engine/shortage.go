package engine

import (
	"iter"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

type freeableKey struct {
	id      resourceID
	victims evictable
}

// A freeable is how much of one resource would be freed on each node by evicting all its pods below one priority.
// It serves every preemptor of that priority, and is worked out again only for the nodes that have changed.
type freeable struct {
	amounts []int64
	some    nodeset.Set // the nodes where it is more than nothing
	seen    int         // as in a usageTable
}

func (l *layout) freeable(id resourceID, victims evictable) *freeable {
	k := freeableKey{id, victims}
	f := l.usage.freeables[k]
	if f == nil {
		f = &freeable{amounts: make([]int64, len(l.nodes)), some: l.none(), seen: -1}
		put(&l.usage.freeables, k, f)
		l.charge(nodeset.WordSize + 1)
	}
	for i := range l.changedSince(&f.seen) {
		f.amounts[i] = l.nodes[i].freeable(id, victims)
		f.some.Include(i, f.amounts[i] > 0)
	}
	return f
}

func (n *node) freeable(id resourceID, victims evictable) (amount int64) {
	if n.lowestPriority >= int32(victims) {
		return 0
	}
	for _, p := range n.pods {
		if victims.includes(p) {
			amount += p.shape.requests.held.of(id)
		}
	}
	return amount
}

type shortageKey struct {
	freeableKey
	amount int64
}

// A shortage is the nodes that lack an amount of one resource, even without the pods below one priority.
type shortage struct {
	short    nodeset.Set
	tooSmall nodeset.Set // those that would lack it if they were empty
	seen     int
}

func (l *layout) shortage(n *need, victims evictable) *shortage {
	k := shortageKey{freeableKey{n.id, victims}, n.amount}
	s := l.usage.shortages[k]
	if s == nil {
		s = &shortage{short: l.none(), tooSmall: l.none(), seen: -1}
		put(&l.usage.shortages, k, s)
		l.charge(2)
	}
	var freeable []int64
	if victims != noneEvictable {
		freeable = l.freeable(n.id, victims).amounts
	}
	for i := range l.changedSince(&s.seen) {
		free := n.free(i)
		if freeable != nil {
			free += freeable[i]
		}
		s.short.Include(i, n.amount > free)
		s.tooSmall.Include(i, n.amount > n.allocatable[i])
	}
	return s
}

// changedSince yields the nodes whose resources have changed since the changes that were seen, and perhaps others.
func (l *layout) changedSince(seen *int) iter.Seq[int] {
	return func(yield func(int) bool) {
		changed, listed := l.usage.since(seen)
		if !listed || len(changed) > l.count {
			l.all.All()(yield)
			return
		}
		for _, i := range changed {
			if l.all.Has(int(i)) && !yield(int(i)) {
				return
			}
		}
	}
}
