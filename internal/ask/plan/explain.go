package plan

import (
	"context"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/sim"
)

// Explain seeks fixes for the first few new problems.
func (p *Plan) Explain(ctx context.Context, limit int, options explain.Options) ([]explain.ProblemGroup, error) {
	return p.explain(ctx, min(limit, len(p.NewProblems())), true, options)
}

// Diagnose gives each node's blockers for as many of the problems as the cluster's size allows, from the first on.
func (p *Plan) Diagnose(ctx context.Context, withFixes bool, options explain.Options) ([]explain.ProblemGroup, error) {
	return p.explain(ctx, min(explain.Affordable(p.Cluster), len(p.Problems)), withFixes, options)
}

func (p *Plan) explain(ctx context.Context, count int, withFixes bool, options explain.Options) (groups []explain.ProblemGroup, err error) {
	if count == 0 {
		return nil, nil
	}
	explainer := explain.New(p.Cluster, options)
	diagnose := explainer.Outline
	if withFixes {
		diagnose = explainer.Group
	}
	groups = make([]explain.ProblemGroup, count)
	for i := range groups {
		if options.Progress != nil {
			options.Progress(i, count)
		}
		if groups[i], err = diagnose(ctx, p.Problems[i].find, p.Problems[i].Workloads()); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// find gathers the facts about the example.
func (p *Problem) find(finder problem.Finder) *problem.Problem {
	m := p.Example
	if p.Outcome == problem.StepRefused {
		return finder.OfRefusal(m.Finding.Command, m.Finding.Err)
	}
	if m.Finding == nil {
		pod := lookup.Get[*v1.Pod](finder.Cluster, m.Namespace, m.Pod)
		return finder.OfPod(finder.WorkloadOf(pod), pod)
	}
	w, _ := finder.Cluster.Workload(m.Ref)
	return finder.OfFindings(w, []sim.Finding{m.Finding.Finding})
}
