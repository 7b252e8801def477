package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/step"
)

// mostEdits is how many workloads one would rather edit one by one than pay for a change to the cluster.
const mostEdits = 5

// A GroupAttempt is a fix for one workload, played again for all that have its problem.
type GroupAttempt struct {
	*Attempt
	// Helps is how many of the group's stuck pods it lets run.
	Helps int
	// Edits means that it changes that one workload, so that each of the others needs an edit of its own.
	Edits bool
}

type groupSearch struct {
	*search
	members []kube.Ref
	helps   int // in the last trial
}

// ForGroup measures what the fixes that were found for a problem do for its group, whose members include its workload.
// It makes those that change the cluster as strong as the group needs.
func ForGroup(ctx context.Context, p *problem.Problem, members []kube.Ref, found Result, before *trial.Before, options Options) ([]GroupAttempt, error) {
	g := &groupSearch{search: newSearch(ctx, p, before, options), members: members}
	g.afterJudging = g.count
	offered := found.Fixes
	if len(offered) == 0 && found.Partial != nil {
		offered = []*Attempt{found.Partial}
	}
	var forms [][]GroupAttempt // of each fix
	for _, a := range offered {
		if again, harmless := g.measure(a.Choices); harmless {
			forms = append(forms, g.sized(again))
		}
	}
	if len(members) > mostEdits {
		reach := func(forms []GroupAttempt) int { return forms[len(forms)-1].reach() }
		slices.SortStableFunc(forms, func(a, b []GroupAttempt) int { return cmp.Compare(reach(b), reach(a)) })
	}
	return slices.Concat(forms...), ctx.Err()
}

// reach is how many pods a change to the cluster helps. One that gives up more than money is not to overtake milder fixes, and has none.
func (a GroupAttempt) reach() int {
	// Nor is anything to overtake the correction of a mistake, however many workloads have made it.
	if a.Edits && !slices.ContainsFunc(a.Choices.Changes(), func(c fix.Change) bool { return !c.GivesUp.None }) {
		return math.MaxInt
	}
	givesUpMore := func(c Choice) bool { return c.Cost >= fix.CostNodes && c.At(c.Strength).GivesUp.Nodes == 0 }
	if a.Edits || slices.ContainsFunc(a.Choices, givesUpMore) || a.disrupts() {
		return 0
	}
	return a.Helps
}

func (g *groupSearch) measure(c Combination) (_ GroupAttempt, harmless bool) {
	g.helps = 0
	a := g.try(c, false)
	edits := slices.ContainsFunc(c.Changes(), func(change fix.Change) bool { return change.Target == g.problem.Target() && change.Config == "" })
	return GroupAttempt{Attempt: a, Helps: g.helps, Edits: edits}, a.Err == nil && len(a.Harmed) == 0 && (a.Verdict == trial.Yes || a.helped)
}

// sized returns the mildest form of a fix that helps as many pods as its strongest does. The last few pods can cost more
// than all the others, as when small pods spread over the new nodes that large ones need whole. A form that leaves those aside then comes first.
func (g *groupSearch) sized(found GroupAttempt) []GroupAttempt {
	const mostPercent = 95
	strongest := slices.Clone(found.Choices)
	for i := range strongest {
		strongest[i].Strength = strongest[i].Strongest
	}
	if found.Edits || found.Helps == g.before.StuckPods(g.members...) || strongest.strength() == found.Choices.strength() || g.mustStop() {
		return []GroupAttempt{found}
	}
	best, harmless := g.measure(strongest)
	if !harmless || best.Helps <= found.Helps || best.Lacking > found.Lacking {
		return []GroupAttempt{found}
	}
	best = g.mildest(found.Choices, best, best.Helps)
	if most := best.Helps - best.Helps*(100-mostPercent)/100; most < best.Helps {
		if cheaper := g.mildest(found.Choices, best, most); 2*cheaper.Choices.strength() < best.Choices.strength() {
			return []GroupAttempt{cheaper, best}
		}
	}
	return []GroupAttempt{best}
}

func (c Combination) strength() (sum int) {
	for _, choice := range c {
		sum += choice.Strength
	}
	return sum
}

// mildest weakens each choice of an attempt, at most to the floor, for as long as it still helps so many pods.
func (g *groupSearch) mildest(floor Combination, best GroupAttempt, pods int) GroupAttempt {
	for i, lowest := range floor {
		sort.Search(best.Choices[i].Strength-lowest.Strength, func(more int) bool {
			if g.mustStop() {
				return false
			}
			milder := slices.Clone(best.Choices)
			milder[i].Strength = lowest.Strength + more
			a, harmless := g.measure(milder)
			if !harmless || a.Helps < pods || a.Lacking > best.Lacking {
				return false
			}
			best = a
			return true
		})
	}
	return best
}

// count looks at the members while a trial lasts. It first creates the bare pods that admission had refused, as their user would.
func (g *groupSearch) count(r *run) error {
	c := g.problem.Cluster
	var refused []kube.Ref
	for _, ref := range g.members {
		if w, _ := c.Workload(ref); w.IsRefusedPod() {
			refused = append(refused, ref)
		}
	}
	if len(refused) > 0 {
		_, err := r.trial.Do(g.ctx, "create", func(cluster step.Cluster) error {
			for _, ref := range refused {
				w, _ := c.Workload(ref)
				_ = cluster.Create(w.Object.DeepCopyObject()) // One that is refused again is counted as stuck below.
			}
			return nil
		})
		if err = cmp.Or(err, r.judge()); err != nil {
			return err
		}
	}
	for _, ref := range g.members {
		if w, exists := c.Workload(ref); exists {
			g.helps += max(0, g.before.StuckPods(ref)-max(trial.Shortfall(w), trial.HeldBack(c, w)))
		}
	}
	return nil
}
