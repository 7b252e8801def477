package size

import (
	"context"

	"github.com/berth-sched/berth/internal/ask/internal/lists"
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

	e, err := s.improve(ctx, int(s.budget()))
	if err != nil {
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
		const mostSearches = 4
		switch {
		case s.replay != nil && passed < setbacks && (setbacks >= 3 || len(s.held) == 1):
			// The replay misses something that plans do, so the search starts again with plans.
			s.replay, s.records, s.held, setbacks = nil, map[string]*record{}, s.held[:1], 0
			e, err = s.improve(ctx, int(s.budget()/2))
		case setbacks <= mostSearches && float64(s.rankOf(s.best()).cost) > 1.01*float64(s.rankOf(f.set).cost):
			e.target = 1.005 * float64(s.rankOf(f.set).cost)
			err = e.findCost(ctx, int(s.budget()/8))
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
func (s *sizer) improve(ctx context.Context, samples int) (*evolution, error) {
	e, last := s.newEvolution(), s.samples+samples
	forMix := samples * 2 / 5
	if s.replay == nil {
		forMix = samples / 4 // A plan tells less of how near a set came, and there are few to spend.
	}
	if err := e.findMix(ctx, forMix); err != nil {
		return nil, err
	}
	if err := e.findCost(ctx, last-s.samples-samples/8); err != nil {
		return nil, err
	}
	return e, s.tryNeighbours(ctx, last)
}

// budget is how many samples the search may take. It is a count and not a time, so that the answer does not depend on
// the machine. Small clusters get more, since their plans are quick and one node is a large part of their price.
func (s *sizer) budget() float64 {
	const replaysPerPlan = 8
	plans := 60 + 150_000/(s.pods()+200)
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
