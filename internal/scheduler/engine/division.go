package engine

import (
	"math"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// evictable is a preemptor's priority: the pods below it may be evicted.
type evictable int32

const noneEvictable evictable = math.MinInt32

func (e evictable) includes(p *Pod) bool { return p.shape.priority < int32(e) }

// A division gathers nodes into buckets of which the filters say the same, so that one node can be checked for each.
// A pod that fits nowhere then costs little more than one that fits.
type division struct {
	layout *layout
	// evicted are the pods that are to leave the node that is checked.
	evicted evictable
	inputs  []nodeset.Set
	// apart are the nodes that must be checked one by one.
	apart nodeset.Set
}

// by tells apart the nodes that are in a set from those that are not.
func (d *division) by(sets ...nodeset.Set) { d.inputs = append(d.inputs, sets...) }

// byCounts tells apart the nodes whose counts differ, and sets apart those that would lose one of the pods.
func (d *division) byCounts(c *domainCounts, pods *podSet) {
	if d.inputs = c.inputs(d.inputs); !c.topology.complete {
		d.by(c.topology.labelled)
	}
	for p := range pods.below(d.evicted) {
		if p.node.obj != nil {
			d.apart.Add(p.node.index)
		}
	}
}

// divide returns buckets of the nodes, and leaves in the set those that are in none. The next ranking reuses the buckets.
func (a *attempt) divide(nodes nodeset.Set, evicted evictable) []nodeset.Set {
	if len(a.narrowedBy) > 0 || a.engine.noCaches {
		return nil
	}
	l := a.layout
	d := &l.division
	if d.layout == nil {
		d.layout, d.apart = l, l.none()
	}
	d.evicted, d.inputs = evicted, d.inputs[:0]
	clear(d.apart)
	for n := range a.engine.nominated {
		if n.obj != nil {
			d.apart.Add(n.index)
		}
	}
	for _, f := range a.filters {
		f.divide(d)
	}
	alike := l.scratch
	copy(alike, nodes)
	alike.AndNot(d.apart)
	count := alike.Count()
	if count == 0 {
		return nil
	}
	buckets := l.ranking.split(alike, count, d.inputs)
	if buckets != nil {
		nodes.And(d.apart)
	}
	return buckets
}
