package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

var podAffinityRule = rule{name: InterPodAffinity, weight: 2, filter: filterPodAffinity, score: scorePodAffinity}

const (
	reasonAffinity           = "node(s) didn't match pod affinity rules"
	reasonAntiAffinity       = "node(s) didn't match pod anti-affinity rules"
	reasonOthersAntiAffinity = "node(s) didn't satisfy existing pods anti-affinity rules"
)

// A neighbours counts, for one term, the pods that are near each node.
type neighbours struct {
	*tally
	term    *podTerm
	shifted int
	found   map[int32][]*Pod // by domain, for explain
}

func (c *neighbours) near(n *node) bool { return c.at(n.index)+c.shifted > 0 }

type podAffinityFilter struct {
	attempt *attempt
	// The pods that the pod needs, those that it avoids, and those that avoid it.
	needed, avoided, avoiding []neighbours
	// founder means that the pod matches its own affinity, so that it may be the first of its group.
	founder bool
	// dormant means that upstream skips the rule for this decision, and so does not weigh nominees either.
	dormant bool
}

func filterPodAffinity(a *attempt) filter {
	r, f := &a.shape.podRules, &podAffinityFilter{attempt: a}
	for _, term := range r.affinity {
		f.needed = append(f.needed, neighbours{tally: a.tallyBy(&r.companions.census, term.topologyKey), term: term})
		f.founder = r.companions.selects(a.kin)
	}
	for _, term := range r.antiAffinity {
		f.avoided = append(f.avoided, neighbours{tally: a.tallyBy(&term.selector.census, term.topologyKey), term: term})
	}
	for _, term := range a.termsAimedAtKin() {
		if term.role == forbids {
			f.avoiding = append(f.avoiding, neighbours{tally: a.tallyBy(&term.census, term.topologyKey), term: term})
		}
	}
	if len(f.needed)+len(f.avoided)+len(f.avoiding) == 0 {
		return nil
	}
	return f
}

func (f *podAffinityFilter) groups() [3][]neighbours {
	return [...][]neighbours{f.needed, f.avoided, f.avoiding}
}

func (f *podAffinityFilter) begin() {
	f.dormant = len(f.needed)+len(f.avoided) == 0
	for _, group := range f.groups() {
		for i := range group {
			group[i].found = nil
			f.dormant = f.dormant && group[i].total == 0
		}
	}
}

func (f *podAffinityFilter) firstOfGroup() bool {
	for i := range f.needed {
		if c := &f.needed[i]; c.total+c.shifted > 0 {
			return false
		}
	}
	return f.founder
}

func (f *podAffinityFilter) lacks(c *neighbours, n *node) bool {
	return !c.topology.labelled.Has(n.index) || !c.near(n) && !f.firstOfGroup()
}

func anyNear(group []neighbours, n *node) bool {
	for i := range group {
		if group[i].near(n) {
			return true
		}
	}
	return false
}

func (f *podAffinityFilter) check(n *node, v *verdict) {
	for i := range f.needed {
		if f.lacks(&f.needed[i], n) {
			v.ruleOut(reasonAffinity)
			return
		}
	}
	if anyNear(f.avoided, n) {
		v.reject(reasonAntiAffinity)
	} else if !f.dormant && anyNear(f.avoiding, n) {
		v.reject(reasonOthersAntiAffinity)
	}
}

func (f *podAffinityFilter) narrow(nodes nodeset.Set) {
	first, lonely := f.firstOfGroup(), f.attempt.layout.scratch
	for i := range f.needed {
		if nodes.And(f.needed[i].topology.labelled); !first {
			copy(lonely, nodes)
			f.needed[i].keepAtMost(lonely, 0)
			nodes.AndNot(lonely)
		}
	}
	for i := range f.avoided {
		f.avoided[i].keepAtMost(nodes, 0)
	}
	for i := range f.avoiding {
		f.avoiding[i].keepAtMost(nodes, 0)
	}
}

func (f *podAffinityFilter) explain(n *node) (blockers []Blocker) {
	for i := range f.needed {
		if c := &f.needed[i]; f.lacks(c, n) {
			wanted := f.attempt.shape.podRules.companions.text
			b := Blocker{Kind: AffinityUnmet, Reason: reasonAffinity, Index: i, TopologyKey: c.topology.key, Selector: wanted}
			if b.Detail = "has no label " + c.topology.key + ", which the pod's affinity goes by"; c.topology.labelled.Has(n.index) {
				b.Detail = fmt.Sprintf("the pod's affinity needs %s, and there is none in the same %s", wanted, c.topology.key)
			}
			blockers = append(blockers, b)
		}
	}
	for i := range f.avoided {
		if c := &f.avoided[i]; c.near(n) {
			b := f.repulsion(c, n, Blocker{Kind: AntiAffinityOwn, Reason: reasonAntiAffinity, Index: i})
			b.Detail = fmt.Sprintf("the pod's anti-affinity avoids %s, and the same %s has %s", b.Selector, b.TopologyKey, listPods(b.Pods))
			blockers = append(blockers, b)
		}
	}
	own := len(blockers)
	for i := range f.avoiding {
		if c := &f.avoiding[i]; !f.dormant && c.near(n) {
			b := f.repulsion(c, n, Blocker{Kind: AntiAffinityOthers, Reason: reasonOthersAntiAffinity, Index: -1})
			b.Detail = fmt.Sprintf("the anti-affinity of %s, in the same %s, avoids %s", listPods(b.Pods), b.TopologyKey, b.Selector)
			blockers = append(blockers, b)
		}
	}
	slices.SortStableFunc(blockers[own:], func(a, b Blocker) int { return cmp.Compare(a.Detail, b.Detail) })
	return blockers
}

func (f *podAffinityFilter) repulsion(c *neighbours, n *node, b Blocker) Blocker {
	if c.found == nil {
		c.found = map[int32][]*Pod{}
	}
	d := c.topology.domainOf[n.index]
	if c.found[d] == nil {
		c.found[d] = c.podsAt(f.attempt.layout, n)
	}
	b.TopologyKey, b.Selector, b.Pods = c.topology.key, c.term.selector.text, c.found[d]
	own := &c.term.selector.clauses[0]
	b.Labels, b.Namespaces = own.describeLabels(), own.namespaces
	return b
}

func (f *podAffinityFilter) shift(n *node, p *Pod, by int) {
	for _, group := range f.groups() {
		for i := range group {
			if c := &group[i]; c.topology.labelled.Has(n.index) {
				c.shifted += by * c.census.counts(p)
			}
		}
	}
}

func (f *podAffinityFilter) reset() {
	for _, group := range f.groups() {
		for i := range group {
			group[i].shifted = 0
		}
	}
}

func (f *podAffinityFilter) nodeLocal() bool {
	shared := func(c neighbours) bool { return !c.topology.oneNodeEach() }
	return len(f.needed) == 0 && !slices.ContainsFunc(f.avoided, shared) && !slices.ContainsFunc(f.avoiding, shared)
}

func (f *podAffinityFilter) awaits() []*Trigger {
	if companions := f.attempt.shape.podRules.companions; companions != nil {
		return []*Trigger{&companions.changed}
	}
	return nil
}

// A podAffinityScorer weighs the pods that the pod prefers or shuns, and those that feel so about it.
type podAffinityScorer struct {
	pulls []weighted[*tally]
}

func scorePodAffinity(a *attempt) scorer {
	own := a.shape.podRules.preferred
	if a.profile.IgnorePreferredTermsOfExistingPods && len(own) == 0 {
		return nil
	}
	var s podAffinityScorer
	pull := func(c *census, term *podTerm, weight int64) {
		if weight != 0 {
			s.pulls = append(s.pulls, weighted[*tally]{of: a.tallyBy(c, term.topologyKey), weight: weight})
		}
	}
	for _, term := range own {
		pull(&term.selector.census, term, term.weight)
	}
	for _, term := range a.termsAimedAtKin() {
		if term.role == requires {
			pull(&term.census, term, a.profile.HardPodAffinityWeight)
		} else {
			pull(&term.census, term, term.weight)
		}
	}
	if s.pulls == nil {
		return nil
	}
	return &s
}

func (s *podAffinityScorer) inputs(sets []nodeset.Set) []nodeset.Set {
	for _, pull := range s.pulls {
		sets = pull.of.inputs(sets)
	}
	return sets
}

func (s *podAffinityScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	lowest, highest := int64(math.MaxInt64), int64(math.MinInt64)
	for i, node := range samples {
		scores[i] = 0
		for _, pull := range s.pulls {
			scores[i] += pull.weight * int64(pull.of.at(node))
		}
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for i, sum := range scores {
		scores[i] = int64(maxScore * (float64(sum-lowest) / float64(max(highest-lowest, 1))))
	}
}
