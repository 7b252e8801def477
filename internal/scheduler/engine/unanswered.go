package engine

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A fallibleFilter can be without an answer for a node. It then rejects the node, and sets failed or gaveUp in the verdict.
type fallibleFilter interface {
	filter
	// addUnanswered adds those nodes, of the ones that it has been asked about.
	addUnanswered(nodeset.Set)
	// errorOn is for a node where it has failed.
	errorOn(*node) error
}

// unanswered is what became of the nodes that a fallible filter was reached on, and had no answer for.
type unanswered struct {
	// failedOn is the first node by name where it met an error. As upstream, that ends the attempt on all.
	failedOn *node
	by       *ruleFilter
	gaveUpOn int
}

// findUnanswered is called once the feasible nodes are known.
func (a *attempt) findUnanswered() (u unanswered) {
	if a.fallible == nil {
		return u
	}
	suspects, candidates := a.layout.none(), a.layout.scratch
	for _, f := range a.fallible {
		f.addUnanswered(suspects)
	}
	// A nominee can be what gets a pod past the filters before.
	for n := range a.engine.nominated {
		if n.obj != nil {
			suspects.Add(n.index)
		}
	}
	if suspects.First() < 0 {
		return u
	}
	a.fillCandidates(candidates)
	suspects.And(candidates)
	for n := range a.layout.byName(suspects) {
		switch by := a.rejectedBy(n); {
		case a.verdict.failed:
			return unanswered{failedOn: n, by: by}
		case a.verdict.gaveUp:
			u.gaveUpOn++
		}
	}
	return u
}

func (f *ruleFilter) errorOn(n *node) error {
	return fmt.Errorf("running %q filter plugin: %w", f.rule.name, f.filter.(fallibleFilter).errorOn(n))
}

// blocker returns what keeps the pod off every node, or nil.
func (u unanswered) blocker(a *attempt) *Blocker {
	if u.failedOn == nil {
		return nil
	}
	b := a.blockersOf(*u.by, u.failedOn)[0]
	b.Reason = u.by.errorOn(u.failedOn).Error()
	b.Detail = fmt.Sprintf("on %s, %s; that error ends the attempt on every node", u.failedOn.name, b.Detail)
	return &b
}

// notJudged turns the decision for a pod that fits nowhere else into what it is: not known.
func notJudged(d Decision) Decision {
	f := d.failure
	d.Outcome, d.failure = Unsupported, &failure{
		text: fmt.Sprintf("berth gave up the search for devices on %s, and no other node has room: the pod's requests have too many combinations to try",
			plural(d.GaveUpOn, "1 node", "nodes")),
		rules: f.rules, triggers: slices.Clone(f.triggers), wait: f.wait,
	}
	return d
}

// errorAfterEvictions returns what a filter would meet on a node that only its pods have kept it from, or nil.
func (a *attempt) errorAfterEvictions(resolvable nodeset.Set) error {
	if a.fallible == nil {
		return nil
	}
	suspects := a.layout.none()
	for _, f := range a.fallible {
		f.addUnanswered(suspects)
	}
	suspects.And(resolvable)
	for n := range a.withEvictable(suspects) {
		a.evictAll(n)
		by := a.rejectedBy(n)
		if a.reset(); a.verdict.failed {
			return by.errorOn(n)
		}
		if a.verdict.gaveUp {
			a.gaveUpOn++
		}
	}
	return nil
}
