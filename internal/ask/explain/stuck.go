package explain

import (
	"context"
	"math"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/sim"
)

// All is the limit with which Stuck gives every detail.
const All = math.MaxInt

// Stuck diagnoses each refused step, and one pod of each workload that is stuck. The first limit of them
// get their nodes and fixes, and the others only their cause.
func (e *Explainer) Stuck(ctx context.Context, limit int) ([]Diagnosis, error) {
	// Each problem is found only when its turn comes, since a rollback renews the cluster's records.
	var finds []func() *problem.Problem
	for _, f := range e.before.Findings {
		if f.Kind == sim.StepRefused {
			finds = append(finds, func() *problem.Problem { return e.finder.OfRefusal(f.Command, f.Err) })
		}
	}
	for _, w := range e.before.Stuck {
		finds = append(finds, func() *problem.Problem { return e.finder.OfWorkload(lookup.Again(e.cluster, w)) })
	}
	diagnoses := []Diagnosis{}
	for i, find := range finds {
		if e.options.Progress != nil {
			e.options.Progress(i, len(finds))
		}
		if p := find(); p != nil {
			d, err := e.diagnose(ctx, p, len(diagnoses) < limit)
			if err == nil && e.options.Found != nil {
				err = e.options.Found(d)
			}
			if err != nil {
				return nil, err
			}
			diagnoses = append(diagnoses, d)
		}
	}
	return diagnoses, nil
}
