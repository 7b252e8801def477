package candidates

import (
	"fmt"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// throughAutoscalers turns the candidate that adds a replica into one that lasts. An autoscaler takes back a replica that
// the load does not need, even within its bounds.
func throughAutoscalers(scale fix.Candidate, w sim.Workload, autoscalers []*autoscale.Autoscaler) []fix.Candidate {
	if len(autoscalers) == 0 {
		return []fix.Candidate{scale}
	} else if len(autoscalers) > 1 {
		return nil
	}
	a, count, c := autoscalers[0], int32(w.Wanted+1), scale.At(0)
	bounds := "minReplicas"
	if a.Spec.MaxReplicas < count {
		bounds += " and maxReplicas"
	}
	c.Prepare, c.Target = nil, kube.RefOf(a)
	c.Does = fmt.Sprintf("raise the %s of %s to %d", bounds, phrase.Object(c.Target), count)
	c.Edit = func(obj kinds.Object) {
		spec := &obj.(*autoscale.Autoscaler).Spec
		spec.MinReplicas, spec.MaxReplicas = &count, max(spec.MaxReplicas, count)
	}
	return []fix.Candidate{fix.Single(scale.ID, scale.Cost, c)}
}
