package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// CheckInvariants recounts what the engine keeps, from the pods and nodes alone.
func (e *Engine) CheckInvariants() error {
	return errors.Join(e.checkNodes(), e.checkSelectors(), e.checkTopologies(), e.checkDomainCounts(), e.checkTables())
}

func (e *Engine) checkNodes() error {
	for _, n := range e.nodes {
		var used amounts
		lowest := n.lowestPriority
		for _, p := range n.pods {
			used.add(p.shape.requests.held, 1)
			lowest = min(lowest, p.shape.priority)
			if p.node != n || p.labelSet.pods[p.inList[byLabelSet]] != p || p.shape.pods[p.inList[byShape]] != p {
				return fmt.Errorf("pod %s is not where its node and cohorts have it", p.obj.Name)
			}
		}
		used.add(n.used, -1)
		if lowest != n.lowestPriority || slices.ContainsFunc(used, func(left int64) bool { return left != 0 }) {
			return fmt.Errorf("node %s is off by %v, with lowest priority %d for %d", n.name, used, n.lowestPriority, lowest)
		}
	}
	return nil
}

func (e *Engine) checkSelectors() error {
	if e.catalog.stale {
		return nil
	}
	for _, s := range e.catalog.selectors {
		for _, k := range e.catalog.labelSets {
			want := 1
			if slices.ContainsFunc(s.clauses, func(c clause) bool { return !c.matches(k) }) {
				want = 0
			}
			if got := s.times(&k.podList); got != want {
				return fmt.Errorf("selector %q counts %v %d times, not %d", s.text, k.labels, got, want)
			}
		}
	}
	return nil
}

func (e *Engine) checkTopologies() error {
	l := e.layout
	if l == nil {
		return nil
	}
	sorted := slices.SortedFunc(slices.Values(e.present), func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	if !slices.Equal(slices.Collect(l.byName(l.all)), sorted) || l.count != len(sorted) {
		return errors.New("the layout does not have the nodes in order of name")
	}
	for key, t := range l.topologies {
		members := map[string]int{}
		for _, n := range sorted {
			value, labelled := n.obj.Labels[key]
			d := t.domainOf[n.index]
			if labelled != t.labelled.Has(n.index) || labelled != (d != noDomain) || labelled && t.domains[d].value != value {
				return fmt.Errorf("the topology %q has %s in the wrong domain", key, n.name)
			}
			if labelled {
				members[value]++
			}
		}
		for value, d := range t.byValue {
			if domain := t.domains[d]; len(domain.members) != members[value] || t.few && domain.set.Count() != members[value] {
				return fmt.Errorf("the domain %s=%s has the wrong nodes", key, value)
			}
		}
		if labelled := t.labelled.Count(); t.sharing != labelled-len(members) || t.complete != (labelled == l.count) || len(t.byValue) != len(members) {
			return fmt.Errorf("the topology %q has the wrong totals", key)
		}
	}
	return nil
}

func (e *Engine) checkDomainCounts() error {
	if e.layout == nil {
		return nil
	}
	for _, c := range e.layout.counted {
		for _, t := range c.counts {
			want := map[int32]int{}
			for _, p := range e.pods {
				if p.node != nil && (!t.skipTerminating || !p.terminating) {
					want[t.domainFor(p.node)] += c.multiplicity(p)
				}
			}
			for i := range e.layout.all.All() {
				if d := t.topology.domainOf[i]; d != noDomain && t.at(i) != want[d] || d == noDomain && t.at(i) != 0 {
					return fmt.Errorf("a tally by %q has %d at %s", t.topology.key, t.at(i), e.layout.nodes[i].name)
				}
			}
			for d := range t.topology.domains {
				if got := t.in(int32(d)); got != want[int32(d)] {
					return fmt.Errorf("a tally by %q has %d in %q, not %d", t.topology.key, got, t.topology.domains[d].value, want[int32(d)])
				}
			}
		}
	}
	return nil
}

// checkTables looks only at the tables that are up to date, so as to leave the others behind.
func (e *Engine) checkTables() error {
	l := e.layout
	if l == nil {
		return nil
	}
	for id, c := range l.usage.columns {
		for i, n := range l.nodes {
			if c != nil && n != nil && (c.allocatable[i] != n.allocatable.of(resourceID(id)) || c.used[i] != n.used.of(resourceID(id))) {
				return fmt.Errorf("the column of resource %d is out of date for %s", id, n.name)
			}
		}
	}
	for _, t := range l.usage.tables {
		if t.seen != l.usage.trimmed+len(l.usage.changed) {
			continue
		}
		for i := range l.all.All() {
			n := l.nodes[i]
			withRoom := !slices.ContainsFunc(t.needs, func(d need) bool { return d.amount > n.allocatable.of(d.id)-n.used.of(d.id) })
			if t.withRoom.Has(i) != withRoom || t.scores.Get(i) != t.totals(l, i, 1)[0] {
				return fmt.Errorf("a usage table is out of date for %s", n.name)
			}
		}
	}
	return nil
}
