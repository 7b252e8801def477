package size

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// An evolution compares sets of one cost, round after round, and each time moves to the mean of the mixes that did best.
// In that mean the luck of single seeds cancels out.
type evolution struct {
	*sizer
	mean mix
	// next are mixes to try in the coming round, besides variations of the mean.
	next []mix
	// target is the cost of the coming round's sets, and bound the least that is possible.
	target, bound float64
}

// An entrant is a set in a round.
type entrant struct {
	*record
	mix mix
}

func (s *sizer) newEvolution() *evolution {
	const firstGuess = 1.06
	e := &evolution{sizer: s, bound: s.problem.Solve().Cost}
	e.next = s.firstMixes()
	// The rows do not know every rule, so the best set may have the only mix that holds.
	counts := make([]float64, len(s.groups))
	for i, n := range s.best() {
		counts[i] = float64(n)
	}
	e.mean, e.target = s.mixOf(counts), e.bound*firstGuess
	e.next = slices.Insert(e.next, 1, e.mean)
	return e
}

// idleRounds is how many may pass with nothing new to sample before there is taken to be nothing.
const idleRounds = 10

// findMix keeps the cost where a pod or two find no node, since sets that all hold cannot be told apart.
func (e *evolution) findMix(ctx context.Context, samples int) error {
	const podsShort, firstStrength, lastStrength = 1.5, 0.6, 0.25
	first, population := e.samples, min(max(samples/40, 6), 24)
	for idle := 0; e.samples < first+samples && idle < idleRounds; idle++ {
		before, done := e.samples, float64(e.samples-first)/float64(samples)
		e.target = min(e.target, float64(e.rankOf(e.best()).cost))
		entrants := e.enter(population, firstStrength+(lastStrength-firstStrength)*done)
		if err := e.rank(ctx, entrants, 1); err != nil {
			return err
		}
		short := math.Inf(1)
		if best := entrants[:(len(entrants)+3)/4]; len(best) > 0 {
			e.mean, short = meanOf(mixesOf(best)), 0
			for _, r := range best {
				short += float64(r.short) / float64(r.samples*len(best))
			}
		}
		// The further off it is, the larger the step, as a part of the way from the bound.
		e.target += max(e.target-e.bound, e.bound/100) * 0.15 * min(max(math.Log(short/podsShort), -1), 2)
		if e.samples > before {
			idle = 0
		}
	}
	return nil
}

// findCost lowers the cost after a round in which a set holds, and otherwise raises it towards that of the best.
func (e *evolution) findCost(ctx context.Context, samples int) error {
	const leastStep, finalists, strength = 0.004, 3, 0.15
	last, population := e.samples+samples, min(max(samples/48, 2), 18)
	for idle, rise := 0, 0.015; e.samples < last && idle < idleRounds; idle++ {
		before, best := e.samples, float64(e.rankOf(e.best()).cost)
		if e.target = min(e.target, best*(1-leastStep)); !e.priced {
			e.target = min(math.Ceil(e.target), best-1)
		}
		entrants := e.enter(population, strength)
		for left, samples := entrants, 1; len(left) > 0; left, samples = left[:len(left)/3], 2*samples+1 {
			if err := e.rank(ctx, left, samples); err != nil {
				return err
			}
			if len(left) < 2*finalists || e.replay == nil {
				break
			}
		}
		entrants, holds := entrants[:min(len(entrants), finalists)], false
		for i := 0; i < len(entrants) && !holds; i++ {
			var err error
			if holds, err = e.confirm(ctx, entrants[i].set); err != nil {
				return err
			}
		}
		e.mean = meanOf(append(mixesOf(entrants), e.mean))
		if now := float64(e.rankOf(e.best()).cost); holds {
			e.target, rise = now-(now-e.bound)/10, 0.015
		} else {
			e.target, rise = e.target+min((best-e.target)/2, e.target*rise), rise*1.3
		}
		if e.samples > before {
			idle = 0
		}
	}
	return nil
}

// enter returns different sets for a round, fewer than asked for if the rows allow few.
func (e *evolution) enter(population int, strength float64) (entrants []entrant) {
	add := func(m mix) {
		if x := e.setOf(m, e.target); x != nil && !slices.ContainsFunc(entrants, func(other entrant) bool { return slices.Equal(other.set, x) }) {
			entrants = append(entrants, entrant{e.recordOf(x), m})
		}
	}
	for _, m := range e.next {
		if len(entrants) < 2*population {
			add(m)
		}
	}
	if len(entrants) > 0 {
		e.next = nil
		return entrants
	}
	for tries := 0; len(entrants) < population && tries < 8*population; tries++ {
		add(e.varied(e.mean, strength))
	}
	return entrants
}

// rank gives each entrant so many samples, and puts first those that came nearest to holding.
func (e *evolution) rank(ctx context.Context, entrants []entrant, samples int) error {
	for _, r := range entrants {
		for r.samples < samples {
			if err := e.takeSample(ctx, r.record); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(entrants, func(a, b entrant) int {
		return cmp.Or(cmp.Compare(a.meanRisk(), b.meanRisk()), e.rankOf(a.set).compare(e.rankOf(b.set)))
	})
	return nil
}

func mixesOf(entrants []entrant) (mixes []mix) {
	for _, r := range entrants {
		mixes = append(mixes, r.mix)
	}
	return mixes
}
