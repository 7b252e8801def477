package deployment

import (
	"cmp"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

func (c *controller) withStatus(o *store.Owner) kinds.Object {
	r := c.rolloutOf(o)
	obj, sets := store.Copy(r.deployment), r.sets()
	total := func(count func(*store.Owner) int) int32 { return int32(store.Sum(sets, count)) }
	obj.Status = appsv1.DeploymentStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount,
		Replicas:            total(func(set *store.Owner) int { return set.Active }),
		ReadyReplicas:       total(func(set *store.Owner) int { return set.Ready }),
		AvailableReplicas:   total(func(set *store.Owner) int { return set.Available }),
		UnavailableReplicas: total(func(set *store.Owner) int { return max(setSize(set)-set.Available, 0) }),
	}
	if r.current != nil {
		obj.Status.UpdatedReplicas = int32(r.current.Active)
		obj.Annotations = store.With(obj.Annotations, workload.RevisionAnnotation, strconv.Itoa(workload.RevisionNumber(r.current)))
	}
	condition := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: v1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	if int(obj.Status.AvailableReplicas) < r.replicas-r.maxUnavailable {
		condition.Status, condition.Reason = v1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	obj.Status.Conditions = []appsv1.DeploymentCondition{condition}
	return obj
}

func (c *controller) stalled(o *store.Owner) store.Finding {
	if len(o.Children) == 0 || len(o.Children) == 1 && o.Children[0].Terminating == 0 {
		return store.Finding{}
	}
	r := c.rolloutOf(o)
	old := store.Sum(r.old, setSize)
	switch leaving := store.Sum(r.old, func(set *store.Owner) int { return set.Terminating }); {
	case r.deployment.Spec.Paused:
		return store.Finding{}
	case r.recreates() && leaving > 0 && r.replicas > 0 && (r.current == nil || setSize(r.current) == 0):
		p := workload.FirstUnavailable(r.old...)
		return c.workloads.StalledOnPod(leaving, p, "the rollout makes no new pod until every old one is gone")
	case old == 0 || r.current == nil:
		return store.Finding{}
	}
	progress := fmt.Sprintf("the rollout is stuck with %d of %d new pods available and %d old left (maxSurge %d, maxUnavailable %d)",
		r.current.Available, r.replicas, old, r.maxSurge, r.maxUnavailable)
	if c.workloads.Refusal(r.current) != nil {
		return workload.StalledOnAdmission(old, progress)
	}
	return c.workloads.StalledOnPod(old, cmp.Or(workload.FirstUnavailable(r.current), c.workloads.HaltedAt(r.current), workload.FirstUnavailable(r.old...)), progress)
}
