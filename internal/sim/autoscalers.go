package sim

import (
	"github.com/berth-sched/berth/internal/kube/autoscale"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// AutoscalersOf returns the HorizontalPodAutoscalers that scale a workload, by name.
func (c *Cluster) AutoscalersOf(w Workload) (own []*autoscale.Autoscaler) {
	scalable := w.Scalable()
	if scalable == nil {
		return nil
	}
	target := autoscale.AsTarget(scalable)
	if w.Object == nil {
		target, _ = autoscale.ControllerOf(scalable)
	}
	for _, obj := range c.List(kinds.HorizontalPodAutoscaler, w.Namespace) {
		if a := obj.(*autoscale.Autoscaler); autoscale.TargetOf(a) == target {
			own = append(own, a)
		}
	}
	return own
}
