package engine

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A scope says which of a set's pods are counted, and by which topology.
type scope struct {
	topology *topology
	// eligible, if set, leaves out the pods on all other nodes.
	eligible nodeset.Set
	// skipTerminating leaves out terminating pods.
	skipTerminating bool
	// unlabelledAsEmpty counts the pods on nodes without the label in the domain whose value is "".
	unlabelledAsEmpty bool
}

func (s *scope) equal(other *scope) bool {
	return s.topology == other.topology && s.skipTerminating == other.skipTerminating &&
		s.unlabelledAsEmpty == other.unlabelledAsEmpty && slices.Equal(s.eligible, other.eligible)
}

// domainCounts are the numbers of a set's pods in each domain. They are counted once, then patched
// as pods come and go, and always equal a recount.
type domainCounts struct {
	scope
	podSet *podSet
	total  int

	byDomain []int          // if the topology has few domains
	byNode   nodeset.Column // otherwise: for each node, the count of its domain
}

func (l *layout) domainCounts(c *podSet, s scope) *domainCounts {
	if s.eligible != nil && l.all.Within(s.eligible) {
		s.eligible = nil
	}
	for _, t := range c.counts {
		if t.equal(&s) {
			return t
		}
	}
	t := &domainCounts{scope: s, podSet: c, byNode: nodeset.NewColumn(len(l.nodes))}
	if s.topology.few {
		t.byDomain = make([]int, len(s.topology.domains))
	}
	for _, members := range c.lists {
		for _, p := range members.pods {
			t.count(p, 1)
		}
	}
	if c.counts == nil {
		l.counted = append(l.counted, c)
	}
	c.counts = append(c.counts, t)
	l.charge(2)
	return t
}

// domainFor returns the domain in which a pod on the node counts, or noDomain.
func (t *domainCounts) domainFor(n *node) int32 {
	if n.obj == nil || t.eligible != nil && !t.eligible.Has(n.index) {
		return noDomain
	}
	d := t.topology.domainOf[n.index]
	if d == noDomain && t.unlabelledAsEmpty {
		if empty, ok := t.topology.byValue[""]; ok {
			return empty
		}
	}
	return d
}

func (t *domainCounts) count(p *Pod, by int) {
	d := t.domainFor(p.node)
	if d == noDomain || t.skipTerminating && p.terminating {
		return
	}
	t.total += by
	if t.topology.few {
		t.byDomain[d] += by
		return
	}
	count := int64(t.in(d) + by)
	for _, i := range t.topology.domains[d].members {
		t.byNode.Put(int(i), count)
	}
}

func (t *domainCounts) in(d int32) int {
	if t.topology.few {
		return t.byDomain[d]
	}
	return int(t.byNode.Get(int(t.topology.domains[d].members[0])))
}

// at returns the count of the node's domain, and zero for a node without one.
func (t *domainCounts) at(node int) int {
	if !t.topology.few {
		return int(t.byNode.Get(node))
	}
	if d := t.topology.domainOf[node]; d != noDomain {
		return t.byDomain[d]
	}
	return 0
}

// keepAtMost narrows the set to the nodes where at is no more than limit, which is not negative.
func (t *domainCounts) keepAtMost(nodes nodeset.Set, limit int) {
	if t.total <= limit {
		return
	}
	if !t.topology.few {
		t.byNode.KeepAtMost(nodes, int64(limit))
		return
	}
	for d, count := range t.byDomain {
		if count > limit {
			nodes.AndNot(t.topology.domains[d].set)
		}
	}
}

// lowest returns the lowest count among the domains of the given labelled nodes, which
// it is free to change, or math.MaxInt32 if there are none.
func (t *domainCounts) lowest(nodes nodeset.Set) int {
	lowest := math.MaxInt32
	if !t.topology.few && nodes.First() >= 0 {
		return int(t.byNode.KeepLowest(nodes))
	}
	for d, count := range t.byDomain {
		if count < lowest && t.topology.domains[d].meets(nodes) {
			lowest = count
		}
	}
	return lowest
}

// inputs appends sets that tell apart any two nodes with different counts.
func (t *domainCounts) inputs(sets []nodeset.Set) []nodeset.Set {
	switch {
	case t.total == 0:
		return sets
	case t.topology.few:
		return append(sets, t.topology.planes...)
	default:
		return append(sets, t.byNode.Planes()...)
	}
}

// podsAt returns the pods that are counted in the node's domain, by name.
func (t *domainCounts) podsAt(l *layout, n *node) []*Pod {
	var pods []*Pod
	for _, i := range t.topology.domains[t.topology.domainOf[n.index]].members {
		for _, p := range l.nodes[i].pods {
			if t.podSet.multiplicity(p) > 0 {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, compareNames)
	return pods
}
