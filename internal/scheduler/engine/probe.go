package engine

import (
	corev1 "k8s.io/api/core/v1"
)

// A Probe asks the filters alone about a pending pod, for a caller that tries out nodes. It never considers preemption.
// It is good only until the engine is next changed, or asked about a pod.
type Probe struct {
	attempt *attempt
	// Refusal, if set, stands in the way whatever the node.
	Refusal *Blocker
}

// Probe readies the filters for a pod that Schedule has found Unschedulable.
func (e *Engine) Probe(p *Pod) Probe {
	a := e.prepare(p, "")
	if a.unsupported != "" {
		return Probe{a, &Blocker{Kind: NotSupported, Reason: a.unsupported, Detail: a.unsupported}}
	}
	return Probe{a, a.refusal}
}

// Feasible returns the nodes where the pod fits.
func (p Probe) Feasible() FeasibleNodes {
	if p.Refusal != nil || p.attempt.layout.count == 0 {
		return FeasibleNodes{}
	}
	nodes := p.attempt.feasible()
	return FeasibleNodes{p.attempt, nodes, nodes.Count()}
}

// BlockersOn returns what keeps the pod off one of the engine's nodes.
func (p Probe) BlockersOn(nodeName string) []Blocker {
	if p.Refusal != nil {
		return []Blocker{*p.Refusal}
	}
	return p.attempt.blockersOn(p.attempt.engine.named(nodeName))
}

// A SpreadLimit is one of a pod's DoNotSchedule constraints, with what it counts.
type SpreadLimit struct {
	*corev1.TopologySpreadConstraint
	// Index is its place in the pod's list.
	Index int

	limit  *skewLimit
	engine *Engine
}

// SpreadLimits returns those that the pod itself states.
func (p Probe) SpreadLimits() (limits []SpreadLimit) {
	if f := filterOf[*spreadFilter](p.attempt); f != nil {
		for i := range f.limits {
			if s := &f.limits[i]; s.index >= 0 {
				limits = append(limits, SpreadLimit{s.TopologySpreadConstraint, s.index, s, p.attempt.engine})
			}
		}
	}
	return limits
}

// PeersWith returns how many peers the domain of a labelled node would have with the pod in it.
func (s SpreadLimit) PeersWith(nodeName string) int {
	return s.limit.domainCounts.at(s.engine.named(nodeName).index) + s.limit.self
}

// Counts reports whether a domain has a node that the constraint takes into account.
func (s SpreadLimit) Counts(value string) bool {
	t := s.limit.domainCounts.topology
	d, known := t.byValue[value]
	return known && t.domains[d].meets(s.limit.eligible)
}
