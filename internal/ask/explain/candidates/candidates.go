// Package candidates proposes what might fix a problem. It asks package rules about the scheduler's
// blockers, and itself knows about rollouts, admission, drains and new nodes.
package candidates

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/lists"
)

// nearestGroups is how many groups of nodes get candidates.
const nearestGroups = 6

// For returns the candidates for a problem, each once, those for the nearest miss first.
func For(p *problem.Problem) (all []fix.Candidate) {
	add := func(candidates []fix.Candidate) {
		slices.SortStableFunc(candidates, func(a, b fix.Candidate) int { return cmp.Compare(a.Cost, b.Cost) })
		for _, c := range besideAutoscalers(p, candidates) {
			if !slices.ContainsFunc(all, func(known fix.Candidate) bool { return known.ID == c.ID }) {
				all = append(all, c)
			}
		}
	}
	if p.Step != "" {
		add(forDrain(p))
		return all
	}
	add(forRollout(p))
	add(forAdmission(p))
	add(forUnmadeClaim(p))
	add(forStrandedPods(p))
	add(forStrandedVolume(p))
	add(forMissingDriver(p))
	add(forSharedDisk(p))
	if p.Fit == nil {
		return all
	}
	add(forNodeName(p))
	for i := range p.Fit.General {
		add(rules.Candidates(p, &p.Fit.General[i], nil))
	}
	for i, group := range p.Fit.Groups[:min(nearestGroups, len(p.Fit.Groups))] {
		var candidates []fix.Candidate
		for j := range group[0].Blockers {
			if !group[0].Ineligible {
				candidates = append(candidates, rules.Candidates(p, &group[0].Blockers[j], group)...)
			}
		}
		if i == 0 {
			candidates = slices.Concat(candidates, newNodes(p), lists.Filter(forPools(p), growsPool))
		}
		add(candidates)
	}
	add(forPools(p))
	return all
}
