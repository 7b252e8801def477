package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// InterPodAffinity applies a pod's affinity and anti-affinity to other pods, and theirs to it.
const InterPodAffinity = "InterPodAffinity"

// Its blockers set TopologyKey and Selector.
const (
	AffinityUnmet      BlockerKind = "AffinityUnmet"      // also Index
	AntiAffinityOwn    BlockerKind = "AntiAffinityOwn"    // also Index, Labels, Namespaces and Pods
	AntiAffinityOthers BlockerKind = "AntiAffinityOthers" // also Labels, Namespaces and Pods: those whose term it is
)

var podAffinityRule = rule{
	name:        InterPodAffinity,
	points:      PreFilter | Filter | PreScore | Score,
	filterNeeds: PreFilter,
	scoreNeeds:  PreScore,
	weight:      2,
	defaults:    func(p *Profile) { p.HardPodAffinityWeight = 1 },
	podFields:   []*podField{{fingerprint: writePodAffinity, compile: compilePodAffinity}},
	watches:     []*watch{namespaceWatch},
	filter:      filterPodAffinity,
	score:       scorePodAffinity,
	awaits:      awaitTerms,
}

const (
	reasonAffinity           = "node(s) didn't match pod affinity rules"
	reasonAntiAffinity       = "node(s) didn't match pod anti-affinity rules"
	reasonOthersAntiAffinity = "node(s) didn't satisfy existing pods anti-affinity rules"
)

// termCounts are the numbers of the pods that one term is about, in each of its domains.
type termCounts struct {
	*domainCounts
	term  *podTerm
	delta int
	found map[int32][]*Pod // by domain, for explain
}

func (c *termCounts) near(n *node) bool { return c.at(n.index)+c.delta > 0 }

type podAffinityFilter struct {
	attempt *attempt
	// The pods that the pod needs, those that it avoids, and those that avoid it.
	needed, avoided, avoiding []termCounts
	// matchesItself means that the pod matches its own affinity, so that it may be the first of its group.
	matchesItself bool
	// skipped means that upstream skips the rule for this decision, and so does not weigh nominees either.
	skipped bool
}

func filterPodAffinity(a *attempt) filter {
	r, f := &a.shape.podAffinity, &podAffinityFilter{attempt: a}
	for _, term := range r.affinity {
		f.needed = append(f.needed, termCounts{domainCounts: a.countBy(&r.affinityTargets.podSet, term.topologyKey), term: term})
		f.matchesItself = r.affinityTargets.selects(a.labelSet)
	}
	for _, term := range r.antiAffinity {
		f.avoided = append(f.avoided, termCounts{domainCounts: a.countBy(&term.selector.podSet, term.topologyKey), term: term})
	}
	for _, term := range a.termsSelectingPod() {
		if term.role == forbids {
			f.avoiding = append(f.avoiding, termCounts{domainCounts: a.countBy(&term.podSet, term.topologyKey), term: term})
		}
	}
	if len(f.needed)+len(f.avoided)+len(f.avoiding) == 0 {
		return nil
	}
	return f
}

func (f *podAffinityFilter) groups() [3][]termCounts {
	return [...][]termCounts{f.needed, f.avoided, f.avoiding}
}

func (f *podAffinityFilter) begin() {
	f.skipped = len(f.needed)+len(f.avoided) == 0
	for _, group := range f.groups() {
		for i := range group {
			group[i].found = nil
			f.skipped = f.skipped && group[i].total == 0
		}
	}
}

func (f *podAffinityFilter) firstOfGroup() bool {
	for i := range f.needed {
		if c := &f.needed[i]; c.total+c.delta > 0 {
			return false
		}
	}
	return f.matchesItself
}

func (f *podAffinityFilter) lacks(c *termCounts, n *node) bool {
	return !c.topology.labelled.Has(n.index) || !c.near(n) && !f.firstOfGroup()
}

func anyNear(group []termCounts, n *node) bool {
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
			v.rejectUnresolvable(reasonAffinity)
			return
		}
	}
	if anyNear(f.avoided, n) {
		v.reject(reasonAntiAffinity)
	} else if !f.skipped && anyNear(f.avoiding, n) {
		v.reject(reasonOthersAntiAffinity)
	}
}

func (f *podAffinityFilter) narrow(nodes nodeset.Set) {
	first, unmet := f.firstOfGroup(), f.attempt.layout.scratch
	for i := range f.needed {
		if nodes.And(f.needed[i].topology.labelled); !first {
			copy(unmet, nodes)
			f.needed[i].keepAtMost(unmet, 0)
			nodes.AndNot(unmet)
		}
	}
	for i := range f.avoided {
		f.avoided[i].keepAtMost(nodes, 0)
	}
	for i := range f.avoiding {
		f.avoiding[i].keepAtMost(nodes, 0)
	}
}

func (f *podAffinityFilter) fingerprint(n *node, key *fingerprinter) {
	for _, group := range f.groups() {
		for i := range group {
			if d := group[i].topology.domainOf[n.index]; key.flag(group[i].near(n)) {
				key.number(int64(d))
			} else {
				key.flag(d == noDomain)
			}
		}
	}
}

func (f *podAffinityFilter) explain(n *node) (blockers []Blocker) {
	for i := range f.needed {
		if c := &f.needed[i]; f.lacks(c, n) {
			wanted := f.attempt.shape.podAffinity.affinityTargets.text
			b := Blocker{Kind: AffinityUnmet, Reason: reasonAffinity, Index: i, TopologyKey: c.topology.key, Selector: wanted}
			if b.Detail = "has no label " + c.topology.key + ", which the pod's affinity goes by"; c.topology.labelled.Has(n.index) {
				b.Detail = fmt.Sprintf("the pod's affinity needs %s, and there is none in the same %s", wanted, c.topology.key)
			}
			blockers = append(blockers, b)
		}
	}
	for i := range f.avoided {
		if c := &f.avoided[i]; c.near(n) {
			b := c.blocker(n, Blocker{Kind: AntiAffinityOwn, Reason: reasonAntiAffinity, Index: i})
			b.Detail = fmt.Sprintf("the pod's anti-affinity avoids %s, and the same %s has %s", b.Selector, b.TopologyKey, listPods(b.Pods))
			blockers = append(blockers, b)
		}
	}
	own := len(blockers)
	for i := range f.avoiding {
		if c := &f.avoiding[i]; !f.skipped && c.near(n) {
			b := c.blocker(n, Blocker{Kind: AntiAffinityOthers, Reason: reasonOthersAntiAffinity, Index: -1})
			b.Detail = fmt.Sprintf("the anti-affinity of %s, in the same %s, avoids %s", listPods(b.Pods), b.TopologyKey, b.Selector)
			blockers = append(blockers, b)
		}
	}
	slices.SortStableFunc(blockers[own:], func(a, b Blocker) int { return cmp.Compare(a.Detail, b.Detail) })
	return blockers
}

func (c *termCounts) blocker(n *node, b Blocker) Blocker {
	if c.found == nil {
		c.found = map[int32][]*Pod{}
	}
	d := c.topology.domainOf[n.index]
	if c.found[d] == nil {
		c.found[d] = c.podsAt(n)
	}
	b.TopologyKey, b.Selector, b.Pods = c.topology.key, c.term.selector.text, c.found[d]
	own := &c.term.selector.clauses[0]
	b.Labels = own.describeLabels()
	if own.namespaceLabels == nil {
		b.Namespaces = own.namespaces
	}
	return b
}

func (f *podAffinityFilter) adjust(n *node, p *Pod, by int) {
	for _, group := range f.groups() {
		for i := range group {
			if c := &group[i]; c.topology.labelled.Has(n.index) {
				c.delta += by * c.podSet.multiplicity(p)
			}
		}
	}
}

func (f *podAffinityFilter) reset() {
	for _, group := range f.groups() {
		for i := range group {
			group[i].delta = 0
		}
	}
}

func (f *podAffinityFilter) nodeLocal() bool {
	shared := func(c termCounts) bool { return !c.topology.oneNodeEach() }
	return len(f.needed) == 0 && !slices.ContainsFunc(f.avoided, shared) && !slices.ContainsFunc(f.avoiding, shared)
}

func (f *podAffinityFilter) divide(d *division) {
	for _, group := range f.groups() {
		for i := range group {
			d.byCounts(group[i].domainCounts, group[i].podSet)
		}
	}
}

func (f *podAffinityFilter) obstacle(victims evictable) obstacle {
	var needed, avoided []tally
	for _, c := range f.needed {
		needed = append(needed, c.tally(c.podSet, noneEvictable))
	}
	for _, c := range slices.Concat(f.avoided, f.avoiding) {
		avoided = append(avoided, c.tally(c.podSet, victims))
	}
	first := f.firstOfGroup()
	return func(n *node) bool {
		for i := range needed {
			if pods, labelled := needed[i].least(n); !labelled || pods == 0 && !first {
				return true
			}
		}
		for i := range avoided {
			if pods, _ := avoided[i].least(n); pods > 0 {
				return true
			}
		}
		return false
	}
}

func awaitTerms(a *attempt) (triggers []*Trigger) {
	f := filterOf[*podAffinityFilter](a)
	for _, c := range f.needed {
		triggers = append(triggers, &c.podSet.changed, a.awaitLabel(c.topology.key))
	}
	for _, c := range slices.Concat(f.avoided, f.avoiding) {
		triggers = append(triggers, &c.podSet.shrank, a.awaitLabel(c.topology.key))
	}
	return triggers
}

// A podAffinityScorer weighs the pods that the pod's preferred terms select, and those whose terms select it.
type podAffinityScorer struct {
	terms []weighted[*domainCounts]
}

func scorePodAffinity(a *attempt) scorer {
	own := a.shape.podAffinity.preferred
	if a.profile.IgnorePreferredTermsOfExistingPods && len(own) == 0 {
		return nil
	}
	var s podAffinityScorer
	add := func(c *podSet, term *podTerm, weight int64) {
		if weight != 0 {
			s.terms = append(s.terms, weighted[*domainCounts]{of: a.countBy(c, term.topologyKey), weight: weight})
		}
	}
	for _, term := range own {
		add(&term.selector.podSet, term, term.weight)
	}
	for _, term := range a.termsSelectingPod() {
		if term.role == requires {
			add(&term.podSet, term, a.profile.HardPodAffinityWeight)
		} else {
			add(&term.podSet, term, term.weight)
		}
	}
	if s.terms == nil {
		return nil
	}
	return &s
}

func (s *podAffinityScorer) inputs(sets []nodeset.Set) []nodeset.Set {
	for _, term := range s.terms {
		sets = term.of.inputs(sets)
	}
	return sets
}

func (s *podAffinityScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	lowest, highest := int64(math.MaxInt64), int64(math.MinInt64)
	for i, node := range samples {
		scores[i] = 0
		for _, term := range s.terms {
			scores[i] += term.weight * int64(term.of.at(node))
		}
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for i, sum := range scores {
		scores[i] = int64(maxScore * (float64(sum-lowest) / float64(max(highest-lowest, 1))))
	}
}
