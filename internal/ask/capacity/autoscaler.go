package capacity

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// maxReplicas is 0 without an autoscaler.
func maxReplicas(autoscalers []*autoscale.Autoscaler) int32 {
	if len(autoscalers) == 0 {
		return 0
	}
	bounds, _ := autoscale.BoundsOf(autoscalers)
	return bounds.Max
}

// liftBounds deletes the workload's autoscalers for the length of the trial, since the question is what fits.
func (g *growth) liftBounds(c step.Cluster, w sim.Workload) error {
	autoscalers := g.Cluster.AutoscalersOf(w)
	for _, a := range autoscalers {
		if err := c.Delete(a, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	if most := maxReplicas(autoscalers); most > 0 {
		c.Warn("maxReplicas", w.String(), fmt.Sprintf("the HorizontalPodAutoscaler of %s stops at %s, however many fit", phrase.Object(w.Ref), phrase.Count(int(most), "replica")))
	}
	return nil
}
