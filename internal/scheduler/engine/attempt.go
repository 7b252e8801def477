package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

type attemptKey struct {
	shape    *shape
	labelSet *labelSet
}

// An attempt is the rules, made ready for the pods of one shape and label set. Its filters and scorers
// read kept counts and tables, so it serves replica after replica until the engine's generation moves on.
type attempt struct {
	attemptKey
	engine     *Engine
	layout     *layout
	profile    *profile
	generation uint64
	// singleUse is set by a rule that has kept a copy of a readOnUse field, so that the attempt serves no other pod.
	singleUse bool

	filters   []ruleFilter // in the profile's order
	sensitive []podSensitive
	fallible  []fallibleFilter
	scorers   []weighted[scorer]
	table     *usageTable
	// perPodFields are those of the pod for which the filters and scorers were last assembled.
	perPodFields fieldSet
	// These are messages, or "": why the pods cannot be judged, and why they cannot be scored.
	unsupported, scoreError string

	evictions evictions // on the nodes where more than room decides
	failure   cachedFailure

	// The rest is about the present decision.
	pod *Pod
	// nodeName is spec.nodeName, when the question is whether the pod could stay there.
	nodeName string
	// candidates are the only nodes worth trying, according to the pre-filters in narrowedBy.
	candidates []string
	narrowedBy []string
	refusal    *Blocker
	// stoppedAt is the pre-filter after which no other was run, or "".
	stoppedAt string
	verdict   verdict
	// gaveUpOn is as in a Decision.
	gaveUpOn int

	attemptState
}

type ruleFilter struct {
	filter
	rule *rule
}

// filterOf returns the attempt's filter of a type, or nil. It lets a rule's other functions use the work of its filter.
func filterOf[F filter](a *attempt) (none F) {
	for _, f := range a.filters {
		if found, ok := f.filter.(F); ok {
			return found
		}
	}
	return none
}

// prepare returns the attempt for a pod that is not placed, ready for one decision.
func (e *Engine) prepare(p *Pod, nodeName string) *attempt {
	l := e.currentLayout()
	key := attemptKey{p.shape, p.labelSet}
	a := l.attempts[key]
	fresh := a == nil || a.generation != e.generation || a.singleUse
	if fresh {
		if a == nil {
			l.charge(3)
		}
		a = &attempt{attemptKey: key, engine: e, layout: l, profile: p.shape.profile, generation: e.generation}
		l.attempts[key] = a
	}
	a.pod, a.nodeName = p, nodeName
	a.runPreFilters()
	// What was built on the last pod's own fields must go, even if this pod has none.
	own := p.own & a.profile.perPodFields
	if outdated := own | a.perPodFields; fresh || outdated != 0 {
		a.assemble(fresh, outdated)
		a.perPodFields = own
	}
	for _, f := range a.sensitive {
		f.begin()
	}
	return a
}

func (a *attempt) runPreFilters() {
	a.refusal, a.candidates, a.narrowedBy, a.gaveUpOn = nil, nil, a.narrowedBy[:0], 0
	for _, r := range a.profile.preFilters {
		if a.refusal = r.preFilter(a); a.refusal != nil {
			a.refusal.Rule, a.refusal.Detail = r.name, cmp.Or(a.refusal.Detail, a.refusal.Reason)
			a.stopAt(r.name)
			return
		}
		if a.narrowedToNothing() {
			a.stopAt(r.name)
			return // Upstream stops here, before a later rule can refuse the pod.
		}
	}
}

func (a *attempt) stopAt(rule string) {
	a.stoppedAt = rule
	if !a.ranPreFilter(DynamicResources) {
		a.claims = podClaims{} // They are still the last pod's.
	}
}

// ranPreFilter is for an attempt that a pre-filter has stopped.
func (a *attempt) ranPreFilter(rule string) bool {
	at := slices.Index(a.profile.PreFilters, rule)
	return at >= 0 && at <= slices.Index(a.profile.PreFilters, a.stoppedAt)
}

// assemble asks the rules for their filters and scorers: all of them for a fresh attempt,
// and otherwise only the rules that build on one of the outdated fields.
func (a *attempt) assemble(fresh bool, outdated fieldSet) {
	if fresh {
		a.table = a.usageTable()
	}
	a.findErrors()
	oldFilters, oldScorers := a.filters, a.scorers
	a.filters, a.sensitive, a.fallible, a.scorers, a.evictions = nil, nil, nil, nil, evictions{}
	for _, r := range a.profile.filters {
		var f filter
		if fresh || r.perPodFields&outdated != 0 {
			f = r.filter(a)
		} else if i := slices.IndexFunc(oldFilters, func(f ruleFilter) bool { return f.rule == r.rule }); i >= 0 {
			f = oldFilters[i].filter
		}
		if f == nil {
			continue
		}
		a.filters = append(a.filters, ruleFilter{f, r.rule})
		if sensitive, ok := f.(podSensitive); ok {
			a.sensitive = append(a.sensitive, sensitive)
		}
		if fallible, ok := f.(fallibleFilter); ok {
			a.fallible = append(a.fallible, fallible)
		}
	}
	for _, r := range a.profile.scores {
		var s scorer
		if fresh || r.perPodFields&outdated != 0 {
			s = r.score(a)
		} else if i := slices.IndexFunc(oldScorers, func(s weighted[scorer]) bool { return s.name == r.name }); i >= 0 {
			s = oldScorers[i].of
		}
		if s != nil {
			a.scorers = append(a.scorers, weighted[scorer]{s, r.name, r.weight})
		}
	}
}

func (a *attempt) findErrors() {
	a.unsupported, a.scoreError = "", ""
	for _, r := range a.engine.rules.all {
		if r.unsupported != nil && a.unsupported == "" {
			a.unsupported = r.unsupported(a)
		}
		if r.scoreError != nil && a.scoreError == "" {
			a.scoreError = a.profile.describeScoreError(r.name, r.scoreError(a))
		}
	}
}

// describeScoreError words an error as upstream does at the first point where the rule runs, or returns "" if it never does.
func (p *profile) describeScoreError(rule string, err error) string {
	switch {
	case err == nil || len(p.Scores) == 0:
	case slices.Contains(p.PreScores, rule):
		return fmt.Sprintf("running PreScore plugin %q: %v", rule, err)
	case slices.ContainsFunc(p.Scores, func(w Weight) bool { return w.Name == rule }):
		return fmt.Sprintf("running Score plugins: plugin %q failed with: %v", rule, err)
	}
	return ""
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
func (a *attempt) rejectedBy(n *node) *ruleFilter {
	if len(n.nominees) > 0 && a.adjustForNominees(n, 1) {
		f := a.firstRejection(n)
		a.adjustForNominees(n, -1)
		if f != nil {
			return f
		}
	}
	return a.firstRejection(n)
}

func (a *attempt) firstRejection(n *node) *ruleFilter {
	a.verdict.clear()
	for i := range a.filters {
		if a.filters[i].check(n, &a.verdict); !a.verdict.passes() {
			return &a.filters[i]
		}
	}
	return nil
}

// adjustForNominees adjusts the filters for the nominees that this pod respects, and reports whether there are any.
func (a *attempt) adjustForNominees(n *node, by int) (found bool) {
	for _, other := range n.nominees {
		if a.respects(other) {
			a.adjust(n, other, by)
			found = true
		}
	}
	return found
}

// respects reports whether the room of a nominee is closed to this pod.
func (a *attempt) respects(nominee *Pod) bool {
	return nominee != a.pod && nominee.shape.priority >= a.shape.priority
}

func (a *attempt) adjust(n *node, p *Pod, by int) {
	for _, f := range a.sensitive {
		f.adjust(n, p, by)
	}
}

func (a *attempt) reset() {
	for _, f := range a.sensitive {
		f.reset()
	}
}
