package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

type attemptKey struct {
	shape    *shape
	labelSet *labelSet
}

// An attempt is the rules, made ready for the pods of one shape and kin. Its filters and scorers
// read kept counts and tables, so it serves replica after replica until the generation moves on.
type attempt struct {
	attemptKey
	engine     *Engine
	layout     *layout
	profile    *profile
	generation uint64
	// pinned means that a rule has built on the pod's pin, so the attempt fits no other pod.
	pinned bool

	filters     []namedFilter // in the profile's order
	sensitive   []podSensitive
	scorers     []weighted[scorer]
	table       *usageTable
	unsupported string

	// The rest is about the pod of the current decision.
	pod *Pod
	// nodeName is spec.nodeName, when the question is whether the pod could stay there.
	nodeName string
	// candidates are the only nodes worth trying, by the word of the rules in narrowedBy.
	candidates []string
	narrowedBy []string
	refused    *refusal
	binder     *volumeBinder
	personal   bool // the filters or scorers include some for that pod alone
	verdict    verdict

	evictions []eviction // by node: what preemption found there
	failure   cachedFailure
}

type namedFilter struct {
	filter
	name string
}

// prepare returns the attempt for a pod that is not placed, ready for one decision.
func (e *Engine) prepare(p *Pod, nodeName string) *attempt {
	l := e.currentLayout()
	key := attemptKey{p.shape, p.labelSet}
	a := l.attempts[key]
	fresh := a == nil || a.generation != e.generation || a.pinned
	if fresh {
		a = &attempt{attemptKey: key, engine: e, layout: l, profile: p.shape.profile, generation: e.generation}
		a.unsupported = e.deviceClassNeededBy(p.shape)
		l.attempts[key] = a
		l.charge(3)
	}
	a.pod, a.nodeName, a.refused, a.binder = p, nodeName, nil, nil
	a.candidates, a.narrowedBy = nil, a.narrowedBy[:0]
	for _, r := range a.profile.preFilters {
		if a.refused = r.preFilter(a); a.refused != nil {
			a.refused.rule = r.name
			break
		}
		if a.narrowedToNothing() {
			break // Upstream stops here, before a later rule can refuse the pod.
		}
	}
	if personal := p.volumes > 0 || nodeName != ""; fresh || personal || a.personal {
		a.assemble(fresh)
		a.personal = personal
	}
	for _, f := range a.sensitive {
		f.begin()
	}
	return a
}

// assemble asks the rules for their filters and scorers: all of them for a fresh attempt,
// and otherwise only the rules that go by pod.
func (a *attempt) assemble(fresh bool) {
	if fresh {
		a.table = a.usageTable()
	}
	oldFilters, oldScorers := a.filters, a.scorers
	a.filters, a.sensitive, a.scorers, a.evictions = nil, nil, nil, nil
	for _, r := range a.profile.filters {
		var f filter
		if fresh || r.perPod {
			f = r.filter(a)
		} else if i := slices.IndexFunc(oldFilters, func(f namedFilter) bool { return f.name == r.name }); i >= 0 {
			f = oldFilters[i].filter
		}
		if f == nil {
			continue
		}
		a.filters = append(a.filters, namedFilter{f, r.name})
		if sensitive, ok := f.(podSensitive); ok {
			a.sensitive = append(a.sensitive, sensitive)
		}
	}
	for _, r := range a.profile.scores {
		var s scorer
		if fresh || r.of.perPod {
			s = r.of.score(a)
		} else if i := slices.IndexFunc(oldScorers, func(s weighted[scorer]) bool { return s.name == r.name }); i >= 0 {
			s = oldScorers[i].of
		}
		if s != nil {
			a.scorers = append(a.scorers, weighted[scorer]{s, r.name, r.weight})
		}
	}
}

// narrowTo lets a pre-filter name the only nodes that are worth trying.
func (a *attempt) narrowTo(names []string, by string) {
	if len(a.narrowedBy) > 0 {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(a.candidates, name) })
	}
	a.candidates, a.narrowedBy = names, append(a.narrowedBy, by)
}

func (a *attempt) narrowedToNothing() bool { return len(a.narrowedBy) > 0 && len(a.candidates) == 0 }

// fillCandidates makes the set the nodes that are worth trying.
func (a *attempt) fillCandidates(nodes nodeset.Set) {
	if len(a.narrowedBy) == 0 {
		copy(nodes, a.layout.all)
		return
	}
	clear(nodes)
	for _, name := range a.candidates {
		if n := a.engine.named(name); n != nil {
			nodes.Add(n.index)
		}
	}
}

// feasible returns the nodes that pass every filter, in a set that the next decision reuses.
func (a *attempt) feasible() nodeset.Set {
	nodes := a.layout.ranking.feasibleSet(a.layout)
	a.fillCandidates(nodes)
	if len(a.narrowedBy) > 0 || a.engine.noCaches {
		for i := range nodes.All() {
			if !a.fits(a.layout.nodes[i]) {
				nodes.Remove(i)
			}
		}
		return nodes
	}
	for _, f := range a.filters {
		f.narrow(nodes)
	}
	for n := range a.engine.nominated {
		if n.obj != nil && nodes.Has(n.index) && !a.fits(n) {
			nodes.Remove(n.index)
		}
	}
	return nodes
}

func (a *attempt) fits(n *node) bool { return a.rejectedBy(n) == nil }

// rejectedBy returns the first filter that rejects the node, with its answer in a.verdict, or nil.
// The pod must fit both with the node's nominees and without, since they may never come.
func (a *attempt) rejectedBy(n *node) *namedFilter {
	if len(n.nominees) > 0 && a.adjustForNominees(n, 1) {
		f := a.firstRejection(n)
		a.adjustForNominees(n, -1)
		if f != nil {
			return f
		}
	}
	return a.firstRejection(n)
}

func (a *attempt) firstRejection(n *node) *namedFilter {
	a.verdict.clear()
	for i := range a.filters {
		if a.filters[i].check(n, &a.verdict); !a.verdict.passes() {
			return &a.filters[i]
		}
	}
	return nil
}

// adjustForNominees shifts the nominees that hold their room against this pod, and reports whether there are any.
func (a *attempt) adjustForNominees(n *node, by int) (delta bool) {
	for _, other := range n.nominees {
		if a.respects(other) {
			a.adjust(n, other, by)
			delta = true
		}
	}
	return delta
}

func (a *attempt) respects(nominee *Pod) bool {
	return nominee != a.pod && nominee.shape.priority >= a.shape.priority
}

func (a *attempt) adjust(n *node, p *Pod, by int) {
	for _, f := range a.sensitive {
		f.adjust(n, p, by)
	}
}
