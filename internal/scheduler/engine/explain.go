package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An Explanation is what every rule says about a pod on every node.
type Explanation struct {
	// Blockers stand in the way whatever the node.
	Blockers []Blocker
	// Nodes is in order of name, and empty for a pod that the engine cannot judge.
	Nodes []Verdict
}

// A Verdict is the rules' answer for one node.
type Verdict struct {
	Node   string
	Labels map[string]string
	Fits   bool
	// Blockers may be the very slice that other nodes have, so it must not be changed.
	Blockers []Blocker
	// Scores holds the weighted score of each rule that has a preference, if the node fits.
	Scores map[string]int64
	Total  int64
}

// Explain runs every rule on every node, where Schedule stops at a node's first rejection.
// A placed pod is explained as if it were to be placed now, on any node.
func (e *Engine) Explain(p *Pod) Explanation {
	var x Explanation
	if d, stopped := e.precheck(p); stopped && d.Outcome == Gated {
		x.Blockers = append(x.Blockers, Blocker{Rule: SchedulingGates, Kind: SchedulingGate, Reason: d.Message(), Detail: d.Message()})
	}
	unsupported := func(why string) Explanation {
		return Explanation{Blockers: append(x.Blockers, Blocker{Kind: NotSupported, Reason: why, Detail: why})}
	}
	if why := e.whyNotTried(p); why != "" {
		return unsupported(why)
	}
	if p.node != nil {
		defer e.takeOff(p)()
	}
	a := e.prepare(p, "")
	if a.unsupported != "" {
		return unsupported(a.unsupported)
	}
	feasible := a.feasible()
	refusal := a.refusal
	if refusal == nil {
		refusal = a.findUnanswered().blocker(a)
	}
	if refusal != nil {
		x.Blockers = append(x.Blockers, *refusal)
		clear(feasible)
	}
	x.Nodes = make([]Verdict, 0, a.layout.count)
	known := map[string][]Blocker{}
	var nodes []int
	var fitting []*Verdict
	for n := range a.layout.byName(a.layout.all) {
		x.Nodes = append(x.Nodes, Verdict{Node: n.name, Labels: n.obj.Labels, Fits: feasible.Has(n.index), Blockers: a.sharedBlockersOn(n, known)})
		if v := &x.Nodes[len(x.Nodes)-1]; v.Fits {
			nodes, fitting = append(nodes, n.index), append(fitting, v)
		}
	}
	a.explainScores(feasible, nodes, fitting)
	return x
}

// sharedBlockersOn words the blockers only for the first of the nodes that have the same.
func (a *attempt) sharedBlockersOn(n *node, known map[string][]Blocker) []Blocker {
	if len(n.nominees) > 0 || a.engine.noCaches {
		return a.blockersOn(n)
	}
	key := a.engine.startFingerprint()
	for i, f := range a.filters {
		a.verdict.clear()
		if f.check(n, &a.verdict); !a.verdict.passes() {
			key.length(i)
			f.fingerprint(n, key)
		}
	}
	blockers, ok := known[string(key.buf)]
	if !ok {
		text := string(key.buf)
		blockers = slices.Clip(a.blockersOn(n))
		known[text] = blockers
	}
	return blockers
}

func (a *attempt) blockersOn(n *node) []Blocker {
	var blockers []Blocker
	for _, f := range a.filters {
		found := a.blockersOf(f, n)
		if found == nil && a.adjustForNominees(n, 1) {
			found = a.blockersOf(f, n)
			a.adjustForNominees(n, -1)
			holders := slices.DeleteFunc(slices.Clone(n.nominees), func(p *Pod) bool { return !a.respects(p) })
			slices.SortFunc(holders, compareNames)
			for i := range found {
				found[i].Detail += ", with room held for " + listPods(holders)
			}
		}
		if blockers == nil {
			blockers = found
		} else {
			blockers = append(blockers, found...)
		}
	}
	return blockers
}

func (a *attempt) blockersOf(f ruleFilter, n *node) []Blocker {
	a.verdict.clear()
	if f.check(n, &a.verdict); a.verdict.passes() {
		return nil
	}
	blockers := f.explain(n)
	for i := range blockers {
		blockers[i].Rule = f.rule.name
		if blockers[i].Reason == "" {
			blockers[i].Reason = a.verdict.reasons[0]
		}
	}
	return blockers
}

// explainScores takes the feasible nodes as a set and as a list, with a verdict for each of the list.
func (a *attempt) explainScores(feasible nodeset.Set, nodes []int, verdicts []*Verdict) {
	if len(nodes) == 0 {
		return
	}
	record := func(v *Verdict, rule string, score int64) {
		if v.Scores == nil {
			v.Scores = map[string]int64{}
		}
		v.Scores[rule] = score
		v.Total += score
	}
	scores := make([]int64, len(nodes))
	for _, s := range a.scorers {
		s.of.score(feasible, nodes, scores)
		for i, v := range verdicts {
			record(v, s.name, s.weight*scores[i])
		}
	}
	for _, s := range a.table.scorers {
		for i, node := range nodes {
			scores[0] = 0
			s.of.addScores(node, s.weight, scores[:1])
			record(verdicts[i], s.name, scores[0])
		}
	}
}
