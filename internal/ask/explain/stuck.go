package explain

import (
	"context"
	"math"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// All is the limit with which Stuck gives every detail.
const All = math.MaxInt

// Affordable is the limit that keeps the work and the size of an answer about the same in a cluster of any size.
func Affordable(c *sim.Cluster) int {
	const least, allowance, nodesPerSearch = 10, 25_000, 250
	return max(least, allowance/(len(c.List(kinds.Node, ""))+nodesPerSearch))
}

// Stuck diagnoses each refused step, and one pod of each workload that is stuck, in order of name. So many as limit get
// their own nodes and fixes: the examples of the groups first, and then the other workloads. The rest get only their cause.
func (e *Explainer) Stuck(ctx context.Context, limit int) ([]Diagnosis, error) {
	groups, err := e.Groups(ctx, limit)
	if err != nil {
		return nil, err
	}
	diagnoses, groupOf := []Diagnosis{}, map[kube.Ref]*ProblemGroup{}
	for i, g := range groups {
		if len(g.Members) == 0 {
			diagnoses = append(diagnoses, g.Example)
		}
		for _, ref := range g.Members {
			groupOf[ref] = &groups[i]
		}
	}
	limit -= len(groups)
	for i, w := range e.before.Stuck {
		if e.options.Progress != nil {
			e.options.Progress(i, len(e.before.Stuck))
		}
		g := groupOf[w.Ref]
		if g == nil {
			continue
		}
		d := g.Example
		if d.Ref != w.Ref {
			if d, err = e.diagnoseMember(ctx, e.finder.OfWorkload(lookup.Again(e.cluster, w)), g, limit > 0); err != nil {
				return nil, err
			}
			d.Group, limit = g.Example.Group, limit-1
		}
		diagnoses = append(diagnoses, d)
	}
	return diagnoses, nil
}
