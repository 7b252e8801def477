package engine

// A tally is a copy of domainCounts by the domains' values, which an obstacle can keep once the layout has moved on.
// It is right until the set of pods changes, or the topology's label on some node. While the set only grows, it is a lower bound.
type tally struct {
	key string
	// A short list is quicker to search than a map.
	few  []DomainCount
	many map[string]int
	// evicted is the set whose pods an eviction would take off the count, or nil if it has none below victims.
	evicted *podSet
	victims evictable
}

func (c *domainCounts) tally(evicted *podSet, victims evictable) tally {
	t := tally{key: c.topology.key, victims: victims}
	for range evicted.below(victims) {
		t.evicted = evicted
		break
	}
	if c.topology.few {
		for d, domain := range c.topology.domains {
			if count := c.in(int32(d)); count > 0 {
				t.few = append(t.few, DomainCount{domain.value, count})
			}
		}
		return t
	}
	t.many = map[string]int{}
	for _, plane := range c.byNode.Planes() {
		for i := range plane.All() {
			t.many[c.topology.domains[c.topology.domainOf[i]].value] = c.at(i)
		}
	}
	return t
}

// least returns the count of the node's domain once all that may be evicted from the node have gone.
func (t *tally) least(n *node) (count int, labelled bool) {
	value, labelled := n.obj.Labels[t.key]
	if !labelled {
		return 0, false
	}
	count = t.many[value]
	for i := range t.few {
		if t.few[i].Value == value {
			count = t.few[i].Pods
		}
	}
	if t.evicted != nil {
		for _, p := range n.pods {
			if t.victims.includes(p) {
				count -= t.evicted.multiplicity(p)
			}
		}
	}
	return count, true
}
