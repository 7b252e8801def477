package size

import (
	"context"
	"math"

	"github.com/berth-sched/berth/internal/ask/lists"
)

// search returns the best set that it finds to hold under every seed.
func (s *sizer) search(ctx context.Context) (set, evidence, error) {
	// What a step or a loss leaves stuck for good may show only under some seeds, and only growing excuses it.
	seeds := []uint64{0}
	if s.Survive != "" || len(s.Steps) > 0 {
		seeds = allSeeds()
	}
	ample, err := s.grow(ctx, s.givenSet(), seeds, func(p *play) (err error) {
		if p.steps == nil && p.seed == 0 {
			s.replay, err = p.newReplay(ctx)
		}
		return err
	})
	if err != nil {
		return nil, evidence{}, err
	}
	if err := s.findStays(ctx, ample); err != nil {
		return nil, evidence{}, err
	}
	// A row that a working set breaks was wrong, as when a profile ignores a resource.
	s.setConstraints(lists.Filter(s.constraints, func(c constraint) bool { return c.Holds(ample) }))
	s.held, s.useful = []set{ample}, s.usefulGroups()

	if err := s.improve(ctx, int(s.budget())); err != nil {
		return nil, evidence{}, err
	}
	for passed, setbacks := 0, 1; len(s.held) > 1; setbacks++ {
		var shown evidence
		f, err := s.prove(ctx, s.best(), allSeeds(), toJudge, shown.add)
		if f == nil || err != nil {
			return s.best(), shown, err
		}
		s.recordOf(s.best()).failed, s.held = true, s.held[:len(s.held)-1]
		passed += int(f.seed)
		if err = s.enlarge(ctx, f.set, setbacks); err == nil && s.replay != nil && passed < setbacks && (setbacks >= 4 || len(s.held) == 1) {
			// The replay misses something that plans do, so the search starts again with plans.
			s.replay, s.records, s.held, setbacks = nil, map[string]*record{}, s.held[:1], 0
			err = s.improve(ctx, int(s.budget()/2))
		}
		if err != nil {
			return nil, evidence{}, err
		}
	}
	var shown evidence
	x, err := s.grow(ctx, ample, allSeeds(), shown.add)
	return x, shown, err
}

// improve looks for better sets, with so many samples.
func (s *sizer) improve(ctx context.Context, samples int) error {
	const fewPods = 500
	evolving := samples
	if s.pods() < fewPods {
		evolving = samples * 3 / 5
	}
	last := s.samples + samples
	if err := s.evolve(ctx, evolving); err != nil {
		return err
	}
	if err := s.walk(ctx, last-samples/20); err != nil {
		return err
	}
	return s.tryNeighbours(ctx, last)
}

// evolve looks for a good mix and then for its least cost, and tries the sets next to that.
func (s *sizer) evolve(ctx context.Context, samples int) error {
	e, last := s.newEvolution(), s.samples+samples
	forMix := samples * 2 / 5
	if s.replay == nil {
		forMix = samples / 4 // A plan tells less of how near a set came, and there are few to spend.
	}
	if err := e.findMix(ctx, forMix); err != nil {
		return err
	}
	if err := e.findCost(ctx, last-s.samples-samples/8); err != nil {
		return err
	}
	return s.tryNeighbours(ctx, last)
}

// enlarge adds to a set that nearly held, twice as much each time, until it holds or is no better than the best.
// Each setback makes the first addition larger, since every proof that fails takes several plans.
func (s *sizer) enlarge(ctx context.Context, x set, setbacks int) error {
	const firstShare = 0.003
	for more := float64(s.rankOf(x).cost) * firstShare * math.Exp2(float64(setbacks-1)); more > 0 && more < float64(s.rankOf(s.best()).cost); more *= 2 {
		larger := s.balanceAbove(x, s.filled(x, more))
		if !s.isBetter(larger) {
			break
		}
		if holds, err := s.confirm(ctx, larger); holds || err != nil {
			return err
		}
	}
	return nil
}

// budget is how many samples the search may take. It is a count and not a time, so that the answer does not depend on
// the machine. Small clusters get more, since their plans are quick and one node is a large part of their price.
func (s *sizer) budget() float64 {
	const replaysPerPlan = 8
	plans := 34 + 170_000/(s.pods()+200)
	switch {
	case s.replay != nil:
		return plans * replaysPerPlan
	case s.running:
		return plans * 2 / 3 // Its drains take longer than placing the pods would.
	}
	return plans
}

func (s *sizer) pods() float64 {
	n := s.given.Counts()
	return float64(max(n.Running+n.Waiting, 1))
}

func (s *sizer) best() set { return s.held[len(s.held)-1] }

func (s *sizer) isBetter(x set) bool { return s.rankOf(x).compare(s.rankOf(s.best())) < 0 }
