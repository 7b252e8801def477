package engine

import "github.com/berth-sched/berth/internal/scheduler/engine/nodeset"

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
	patch := func(i int) {
		if n := l.nodes[i]; n != nil {
			f.amounts[i] = n.freeable(id, victims)
			f.some.Include(i, f.amounts[i] > 0)
		}
	}
	if changed, listed := l.usage.since(&f.seen); listed && len(changed) < len(l.nodes) {
		for _, i := range changed {
			patch(int(i))
		}
	} else {
		for i := range l.nodes {
			patch(i)
		}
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
