package size

import "context"

// A record sums up the samples of one set.
type record struct {
	set     set
	samples int
	failed  bool
	short   int
	risk    float64
}

func (r *record) meanRisk() float64 { return r.risk / float64(max(r.samples, 1)) }

func (s *sizer) recordOf(x set) *record {
	key := x.key()
	if s.records[key] == nil {
		s.records[key] = &record{set: x}
	}
	return s.records[key]
}

// takeSample tries a set under one more seed.
func (s *sizer) takeSample(ctx context.Context, r *record) error {
	var taken sample
	if s.replay != nil {
		// These are not the seeds of the proof, which would show little if the search had been fitted to them.
		taken = s.replay.run(r.set, s.Cluster.Engine.Seed+Seeds+uint64(r.samples))
		s.showProgress()
	} else if f, err := s.prove(ctx, r.set, []uint64{uint64(r.samples)}, toJudge, nil); err != nil {
		return err
	} else if f != nil {
		taken = sample{f.podsShort(), float64(f.podsShort())}
	}
	s.samples, r.samples, r.failed, r.risk = s.samples+1, r.samples+1, r.failed || taken.short > 0, r.risk+taken.risk
	r.short += taken.short
	return ctx.Err()
}

// confirm samples a set that is better than the best until it fails, or has held so often that it is the best.
func (s *sizer) confirm(ctx context.Context, x set) (bool, error) {
	enough := 4
	if s.replay != nil {
		enough = 2 * Seeds
	}
	r := s.recordOf(x)
	for !r.failed && r.samples < enough {
		if err := s.takeSample(ctx, r); err != nil {
			return false, err
		}
	}
	if !r.failed {
		s.held = append(s.held, x)
	}
	return !r.failed, nil
}
