package size

import (
	"context"
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/ask/lists"
)

// walk goes at random among the sets that are better than the best, and leans towards those that lack few pods.
// In a small cluster one node is a large part of the mix, so sets of like mixes differ widely and their mean tells little.
func (s *sizer) walk(ctx context.Context, lastSample int) error {
	// It moves to a set that lacks about podsWorse pods more than the last, and gets less choosy with each set that it turns down.
	const triesPerSample, mostIdle, podsWorse, impatience = 5, 1000, 0.5, 0.02
	from, short, idle := s.best(), math.Inf(1), 0
	for range triesPerSample * (lastSample - s.samples) {
		if idle++; idle > mostIdle || s.samples >= lastSample {
			break
		}
		x := s.nextSet(from)
		if x == nil || !s.isBetter(x) {
			continue
		}
		r := s.recordOf(x)
		if r.samples == 0 {
			idle = 0
		}
		holds, err := s.confirm(ctx, x)
		switch now := float64(r.short) / float64(r.samples); {
		case err != nil:
			return err
		case holds:
			from, short = x, math.Inf(1)
		case now <= short+podsWorse*s.random.ExpFloat64():
			from, short = x, now
		default:
			short += impatience
		}
	}
	return nil
}

// nextSet returns a set near another or a fresh one, a little cheaper than the best. It is nil if the rows do not allow that.
func (s *sizer) nextSet(from set) set {
	const freshShare, freshSaving, nearSaving = 0.6, 0.05, 0.02
	best := float64(s.rankOf(s.best()).cost)
	if s.random.Float64() < freshShare {
		return s.setOf(s.anyMix(), best*(1-freshSaving*s.random.ExpFloat64()))
	}
	if x := s.withOtherNodes(from, best*(1-nearSaving*s.random.ExpFloat64())); s.problem.Allows(x) {
		return s.balance(x)
	}
	return nil
}

// anyMix returns a mix of one, two or three machines, whatever they are worth on paper.
func (s *sizer) anyMix() mix {
	m := make(mix, len(s.groups))
	for range min(1+s.random.IntN(3), len(s.useful)) {
		share := s.random.ExpFloat64()
		for _, g := range s.anyMachine(s.useful) {
			if s.problem.Max[g.index] > s.problem.Min[g.index] {
				m[g.index] += share
			}
		}
	}
	return m.normalised()
}

// anyMachine returns one of some groups, with its twins.
func (s *sizer) anyMachine(groups []int) []*group {
	return s.groups[groups[s.random.IntN(len(groups))]].twins
}

// withOtherNodes replaces a few nodes of a set by any others, so that it costs less than a limit.
func (s *sizer) withOtherNodes(x set, limit float64) set {
	const furtherOut = 1.5
	x = slices.Clone(x)
	left := func() float64 { return limit - float64(s.rankOf(x).cost) }
	for out := 1 + int(furtherOut*s.random.ExpFloat64()); out > 0 || left() <= 0; out-- {
		i := s.pickNode(x, func(i int) bool { return x[i] > s.problem.Min[i] })
		if i < 0 {
			break
		}
		x[i]--
	}
	for {
		room := left()
		affordable := lists.Filter(s.useful, func(i int) bool { return s.problem.Costs[i] < room })
		if len(affordable) == 0 || s.random.IntN(2) == 0 && s.problem.Allows(x) {
			return x
		}
		twins := s.anyMachine(affordable)
		i := twins[s.random.IntN(len(twins))].index
		if x[i] >= s.problem.Max[i] {
			return x
		}
		x[i]++
	}
}
