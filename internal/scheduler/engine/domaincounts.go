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

	byDomain [fewDomains]int32 // if the topology has few domains
	byNode   nodeset.Column    // otherwise: for each node, the count of its domain

	usedAt uint64 // the layout's nodeChanges, when an attempt last asked for them
}

func (l *layout) domainCounts(set *podSet, s scope) *domainCounts {
	if s.eligible != nil && l.all.Within(s.eligible) {
		s.eligible = nil
	}
	for _, c := range set.counts {
		if c.equal(&s) {
			c.usedAt = l.nodeChanges
			return c
		}
	}
	if len(set.counts) == 0 {
		l.counted = append(l.counted, set)
	}
	// These take the place of counts over the nodes that were eligible before some node changed.
	set.counts = slices.DeleteFunc(set.counts, func(c *domainCounts) bool { return c.eligible != nil && c.usedAt != l.nodeChanges })
	c := &domainCounts{scope: s, podSet: set, byNode: nodeset.NewColumn(len(l.nodes)), usedAt: l.nodeChanges}
	for _, members := range set.lists {
		for _, p := range members.pods {
			c.count(p, 1)
		}
	}
	set.counts = append(set.counts, c)
	l.charge(2)
	return c
}

// moveInCounts gives a node, whose own pods are not counted, the counts of the domain that it is about to join, if any.
func (l *layout) moveInCounts(t *topology, node int, to int32) {
	for _, set := range l.counted {
		for _, c := range set.counts {
			if c.topology == t {
				c.byNode.Put(node, int64(c.in(to)))
			}
		}
	}
}

// domainFor returns the domain in which a pod on the node counts, or noDomain.
func (c *domainCounts) domainFor(n *node) int32 {
	if n.obj == nil || c.eligible != nil && !c.eligible.Has(n.index) {
		return noDomain
	}
	d := c.topology.domainOf[n.index]
	if d == noDomain && c.unlabelledAsEmpty {
		if empty, ok := c.topology.byValue[""]; ok {
			return empty
		}
	}
	return d
}

func (c *domainCounts) count(p *Pod, by int) {
	d := c.domainFor(p.node)
	if d == noDomain || c.skipTerminating && p.terminating {
		return
	}
	c.total += by
	if c.topology.few {
		c.byDomain[d] += int32(by)
		return
	}
	count := int64(c.in(d) + by)
	for _, i := range c.topology.domains[d].members {
		c.byNode.Put(int(i), count)
	}
}

func (c *domainCounts) in(d int32) int {
	switch t := c.topology; {
	case d == noDomain || len(t.domains[d].members) == 0:
		return 0
	case t.few:
		return int(c.byDomain[d])
	default:
		return int(c.byNode.Get(int(t.domains[d].members[0])))
	}
}

// at returns the count of the node's domain, and zero for a node without one.
func (c *domainCounts) at(node int) int {
	if !c.topology.few {
		return int(c.byNode.Get(node))
	}
	if d := c.topology.domainOf[node]; d != noDomain {
		return int(c.byDomain[d])
	}
	return 0
}

// keepAtMost narrows the set to the nodes where at is no more than limit, which is not negative.
func (c *domainCounts) keepAtMost(nodes nodeset.Set, limit int) {
	if c.total <= limit {
		return
	}
	if !c.topology.few {
		c.byNode.KeepAtMost(nodes, int64(limit))
		return
	}
	for d := range c.topology.domains {
		if int(c.byDomain[d]) > limit {
			nodes.AndNot(c.topology.domains[d].set)
		}
	}
}

// lowest returns the lowest count among the domains of the given labelled nodes, which
// it is free to change, or math.MaxInt32 if there are none.
func (c *domainCounts) lowest(nodes nodeset.Set) int {
	lowest := math.MaxInt32
	switch {
	case c.topology.few:
		for d := range c.topology.domains {
			if count := int(c.byDomain[d]); count < lowest && c.topology.domains[d].meets(nodes) {
				lowest = count
			}
		}
	case nodes.First() >= 0:
		lowest = int(c.byNode.KeepLowest(nodes))
	}
	return lowest
}

// inputs appends sets that tell apart any two nodes with different counts.
func (c *domainCounts) inputs(sets []nodeset.Set) []nodeset.Set {
	switch {
	case c.total == 0:
		return sets
	case !c.topology.few:
		return append(sets, c.byNode.Planes()...)
	case c.topology.complete:
		return append(sets, c.topology.numbers.Planes()...)
	default:
		return append(append(sets, c.topology.numbers.Planes()...), c.topology.labelled)
	}
}

// podsAt returns the pods that are counted in the node's domain, by name.
func (c *domainCounts) podsAt(n *node) []*Pod {
	var pods []*Pod
	d := c.topology.domainOf[n.index]
	if members := c.topology.domains[d].members; len(members) == 1 {
		return n.podsWhere(func(p *Pod) bool { return c.podSet.multiplicity(p) > 0 })
	}
	for _, list := range c.podSet.lists {
		for _, p := range list.pods {
			if p.node.obj != nil && c.topology.domainOf[p.node.index] == d {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, compareNames)
	return slices.Compact(pods)
}
