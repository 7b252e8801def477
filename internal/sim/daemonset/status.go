package daemonset

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

func (c *controller) wanted(o *store.Owner) int {
	if o.Object.GetDeletionTimestamp() != nil {
		return 0
	}
	return c.setOf(o).desired
}

func (c *controller) withStatus(o *store.Owner) kinds.Object {
	obj, ds := o.Object.(*appsv1.DaemonSet), c.setOf(o)
	status := appsv1.DaemonSetStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount, DesiredNumberScheduled: int32(ds.desired),
	}
	for _, at := range ds.slots {
		if len(at.pods) == 0 {
			continue
		}
		if !at.desired {
			status.NumberMisscheduled++
			continue
		}
		p := at.pods[0]
		status.CurrentNumberScheduled++
		status.NumberReady += int32(index.One(p.Is(store.Ready)))
		status.NumberAvailable += int32(index.One(p.Is(store.Available)))
		status.UpdatedNumberScheduled += int32(index.One(p.Object.Labels[workload.RevisionLabel] == ds.latest))
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	obj = store.Copy(obj)
	obj.Status = status
	return obj
}

func (c *controller) stalled(o *store.Owner) store.Finding {
	ds := c.setOf(o)
	left := ds.replaceable.Len()
	if ds.surges {
		left += ds.disrupted
	}
	if !ds.rolling || left == 0 {
		return store.Finding{}
	}
	progress := fmt.Sprintf("the rollout is stuck with %s to update", workload.CountPods(left))
	if c.workloads.Refusal(o) != nil {
		return workload.StalledOnAdmission(left, progress)
	}
	return c.workloads.StalledOnPod(left, workload.FirstUnavailable(o), progress)
}
