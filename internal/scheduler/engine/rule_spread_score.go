package engine

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A spreadScorer favours the nodes whose domains have the fewest of the pod's peers.
type spreadScorer struct {
	layout      *layout
	preferences []spreadPreference
	// scored is nil, or leaves out the nodes that lack a topology key, which score zero.
	scored nodeset.Set
}

// A spreadPreference is one ScheduleAnyway constraint.
type spreadPreference struct {
	topology     *topology
	domainCounts *domainCounts
	// offset lessens the differences between domains as maxSkew grows.
	offset float64

	// A peer weighs more where there are more domains to choose from.
	domains int
	weight  float64
}

func scoreSpread(a *attempt) scorer {
	constraints := a.spreadConstraints(corev1.ScheduleAnyway)
	if len(constraints) == 0 {
		return nil
	}
	l := a.layout
	s, among := &spreadScorer{layout: l}, l.all
	systemDefaults := len(a.shape.spread) == 0 && a.profile.SystemSpread
	if !systemDefaults {
		if among = l.labelledForAll(constraints); !l.all.Within(among) {
			s.scored = among
		}
	}
	var counted *selector
	for i, c := range constraints {
		if i == 0 || c.index >= 0 {
			_, counted = a.spreadPeers(&c)
		}
		// For the hostname, upstream counts each node's own pods, whatever its label or the policies say.
		t := l.topology(c.TopologyKey)
		by := scope{topology: l.eachNodeAlone(), skipTerminating: true}
		if c.TopologyKey != corev1.LabelHostname {
			by = scope{topology: t, eligible: a.spreadEligible(&c, among), skipTerminating: true, unlabelledAsEmpty: systemDefaults && !t.complete}
		}
		s.preferences = append(s.preferences, spreadPreference{topology: t, domainCounts: l.domainCounts(&counted.podSet, by), offset: float64(c.MaxSkew - 1)})
	}
	return s
}

func (s *spreadScorer) inputs(sets []nodeset.Set) []nodeset.Set {
	for i := range s.preferences {
		p := &s.preferences[i]
		if sets = p.domainCounts.inputs(sets); !p.topology.complete {
			sets = append(sets, p.topology.labelled)
		}
	}
	return sets
}

func (s *spreadScorer) score(feasible nodeset.Set, samples []int, scores []int64) {
	if s.scored != nil {
		copy(s.layout.scratch, feasible)
		feasible = s.layout.scratch
		feasible.And(s.scored)
	}
	for i := range s.preferences {
		s.preferences[i].weigh(feasible)
	}
	const unscored = -1
	lowest, highest := int64(math.MaxInt64), int64(0)
	for i, node := range samples {
		if scores[i] = unscored; feasible.Has(node) {
			scores[i] = s.rawScore(node)
			lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
		}
	}
	for i, rawScore := range scores {
		switch {
		case rawScore == unscored:
			scores[i] = 0
		case highest == 0:
			scores[i] = maxScore
		default:
			scores[i] = maxScore * (highest + lowest - rawScore) / highest
		}
	}
}

func (p *spreadPreference) weigh(nodes nodeset.Set) {
	if p.domainCounts.total == 0 {
		return
	}
	t := p.domainCounts.topology
	domains := t.domainsAmong(nodes)
	if p.domainCounts.unlabelledAsEmpty && !nodes.Within(t.labelled) {
		if empty, ok := t.byValue[""]; !ok || !t.domains[empty].meets(nodes) {
			domains++
		}
	}
	if domains != p.domains || p.weight == 0 {
		p.domains, p.weight = domains, math.Log(float64(domains+2))
	}
}

func (s *spreadScorer) rawScore(node int) int64 {
	var sum float64
	for i := range s.preferences {
		if p := &s.preferences[i]; p.topology.labelled.Has(node) {
			// The conversion forbids a fused multiply-add, so that every processor rounds alike.
			sum += float64(float64(p.domainCounts.at(node))*p.weight) + p.offset
		}
	}
	return int64(math.Round(sum))
}
