package engine

import (
	"cmp"
	"slices"
)

// A Survey sums up what keeps a pending pod off the nodes. It costs about as much as a decision, and an Explanation much more.
type Survey struct {
	// Blockers stand in the way whatever the node. If there are any, no node is sampled.
	Blockers []Blocker
	// Samples cover the nodes that the pod could be tried on, which for a DaemonSet's pod is one.
	Samples []Sample
}

// A Sample is the blockers of one node, which stands for others that the same filters reject for the same reasons.
// Their blockers may differ in names and numbers, such as which of the pod's requirements they fail.
type Sample struct {
	Nodes    int
	Blockers []Blocker // none if the nodes fit

	index int
}

// Survey checks one node of each bucket, for a pod that has no node.
func (e *Engine) Survey(p *Pod) Survey {
	if d, stopped := e.precheck(p); stopped && d.Outcome == Gated {
		return Survey{Blockers: []Blocker{{Rule: SchedulingGates, Kind: SchedulingGate}}}
	}
	unsupported := Survey{Blockers: []Blocker{{Kind: NotSupported}}}
	if e.whyNotTried(p) != "" {
		return unsupported
	}
	a := e.prepare(p, "")
	if a.unsupported != "" {
		return unsupported
	}
	if a.refusal != nil {
		return Survey{Blockers: []Blocker{*a.refusal}}
	}
	if a.fallible != nil {
		a.feasible()
		if b := a.findUnanswered().blocker(a); b != nil {
			return Survey{Blockers: []Blocker{*b}}
		}
	}
	rest := a.layout.none()
	a.fillCandidates(rest)
	var samples []Sample
	for _, bucket := range a.divide(rest, noneEvictable) {
		samples = append(samples, Sample{Nodes: bucket.Count(), index: bucket.First()})
	}
	for i := range rest.All() {
		samples = append(samples, Sample{Nodes: 1, index: i})
	}
	slices.SortFunc(samples, func(a, b Sample) int { return cmp.Compare(a.index, b.index) })
	known := map[string][]Blocker{}
	for i := range samples {
		samples[i].Blockers = a.sharedBlockersOn(a.layout.nodes[samples[i].index], known)
	}
	return Survey{Samples: samples}
}
