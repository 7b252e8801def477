package search

import (
	"context"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/trial"
)

// Each tries the caller's own candidates, one at a time. It is for a workload that is not stuck, for which any change
// would pass as a fix: a trial then shows only that the workload still gets all its pods, and that no other is harmed.
func Each(ctx context.Context, p *problem.Problem, before *trial.Before, options Options, given []fix.Candidate) (Result, error) {
	s := &search{Options: options, ctx: ctx, problem: p, before: before}
	for _, c := range given[:min(mostFixes, len(given))] {
		if a := s.try(Combination{}.with(c, 0), false); a.Verdict == trial.Yes {
			s.Fixes = append(s.Fixes, a)
		} else {
			s.Failed = append(s.Failed, a)
		}
	}
	return s.Result, ctx.Err()
}
