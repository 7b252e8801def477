package sim

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Objects yields the cluster as an API server would list it, by kind, namespace and name. The
// controllers keep counts and not statuses, so those are written here.
func (c *Cluster) Objects() iter.Seq[kinds.Object] {
	return func(yield func(kinds.Object) bool) {
		for _, kind := range kinds.All {
			for _, obj := range c.List(kind, "") {
				if !yield(c.WithStatus(obj)) {
					return
				}
			}
		}
	}
}

// WithStatus returns a stored object, or a copy of it, with the status that its controller would write.
func (c *Cluster) WithStatus(obj kinds.Object) kinds.Object {
	if obj.GetDeletionTimestamp() != nil {
		return obj
	}
	o := c.owners[obj.GetUID()]
	switch obj := obj.(type) {
	case *v1.Pod:
		return c.podWithStatus(c.pods.get(keyOf(obj)))
	case *v1.ResourceQuota:
		obj = shallowCopy(obj)
		obj.Status = c.admission.QuotaStatus(obj)
		return obj
	case *appsv1.Deployment:
		return c.rolloutOf(o, obj).withStatus()
	case *appsv1.StatefulSet:
		return c.rosterOf(o, obj).withStatus()
	case *appsv1.DaemonSet:
		return c.daemonSetWithStatus(o, obj)
	case *appsv1.ReplicaSet:
		obj = shallowCopy(obj)
		obj.Status = appsv1.ReplicaSetStatus{
			ObservedGeneration: obj.Generation, Replicas: int32(o.active), FullyLabeledReplicas: int32(o.active),
			ReadyReplicas: int32(o.ready), AvailableReplicas: int32(o.available),
		}
		if err := c.refused[o]; err != nil {
			obj.Status.Conditions = []appsv1.ReplicaSetCondition{
				{Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue, Reason: "FailedCreate", Message: err.Error()},
			}
		}
		return obj
	case *v1.ReplicationController:
		obj = shallowCopy(obj)
		obj.Status = v1.ReplicationControllerStatus{
			ObservedGeneration: obj.Generation, Replicas: int32(o.active), FullyLabeledReplicas: int32(o.active),
			ReadyReplicas: int32(o.ready), AvailableReplicas: int32(o.available),
		}
		return obj
	case *batchv1.Job:
		obj = shallowCopy(obj)
		obj.Status.Active, obj.Status.Ready = int32(o.active), new(int32(o.ready))
		obj.Status.Failed += int32(o.failures.count)
		return obj
	}
	return obj
}

func (c *Cluster) podWithStatus(p *pod) *v1.Pod {
	if !p.unscheduled() {
		return p.obj
	}
	obj := shallowCopy(p.obj)
	obj.Status.Phase = v1.PodPending
	condition := v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, LastTransitionTime: obj.CreationTimestamp}
	switch d := c.whyWaiting(p); {
	case len(obj.Spec.SchedulingGates) > 0:
		condition.Reason, condition.Message = v1.PodReasonSchedulingGated, "Scheduling is blocked due to non-empty scheduling gates"
	case !c.engine.Serves(obj.Spec.SchedulerName):
		return obj // Only its own scheduler would write the condition.
	default:
		condition.Reason, condition.Message = cmp.Or(d.Reason, v1.PodReasonUnschedulable), d.Message
	}
	setCondition(obj, condition)
	return obj
}

func (r *rollout) withStatus() *appsv1.Deployment {
	obj, sets := shallowCopy(r.deployment), r.sets()
	total := func(count func(*owner) int) int32 { return int32(sumOf(sets, count)) }
	obj.Status = appsv1.DeploymentStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount,
		Replicas:            total(func(set *owner) int { return set.active }),
		ReadyReplicas:       total(func(set *owner) int { return set.ready }),
		AvailableReplicas:   total(func(set *owner) int { return set.available }),
		UnavailableReplicas: total(func(set *owner) int { return max(setSize(set)-set.available, 0) }),
	}
	if r.current != nil {
		obj.Status.UpdatedReplicas = int32(r.current.active)
		obj.Annotations = with(obj.Annotations, revisionAnnotation, strconv.Itoa(setRevision(r.current)))
	}
	condition := appsv1.DeploymentCondition{Type: appsv1.DeploymentAvailable, Status: v1.ConditionTrue, Reason: "MinimumReplicasAvailable"}
	if int(obj.Status.AvailableReplicas) < r.replicas-r.maxUnavailable {
		condition.Status, condition.Reason = v1.ConditionFalse, "MinimumReplicasUnavailable"
	}
	obj.Status.Conditions = []appsv1.DeploymentCondition{condition}
	return obj
}

func (o *owner) countRevision(revision string) int32 {
	return int32(len(keep(o.pods, func(p *pod) bool { return p.is(active) && p.obj.Labels[revisionLabel] == revision })))
}

func (r roster) withStatus() *appsv1.StatefulSet {
	obj, o := shallowCopy(r.set), r.owner
	obj.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount,
		Replicas: int32(o.all), ReadyReplicas: int32(o.ready), AvailableReplicas: int32(o.available),
		CurrentRevision: o.currentRevision, CurrentReplicas: o.countRevision(o.currentRevision),
		UpdateRevision: r.latest, UpdatedReplicas: o.countRevision(r.latest),
	}
	return obj
}

func (c *Cluster) daemonSetWithStatus(o *owner, obj *appsv1.DaemonSet) *appsv1.DaemonSet {
	v := c.coverageOf(o, obj)
	status := appsv1.DaemonSetStatus{
		ObservedGeneration: obj.Generation, CollisionCount: obj.Status.CollisionCount, DesiredNumberScheduled: int32(v.desired),
	}
	for name, set := range o.onNode {
		pods := slices.Collect(maps.Keys(set))
		if !v.posts[name].desired {
			status.NumberMisscheduled++
			continue
		}
		p := slices.MinFunc(pods, byBirth)
		status.CurrentNumberScheduled++
		status.NumberReady += int32(one(p.is(ready)))
		status.NumberAvailable += int32(one(p.is(available)))
		status.UpdatedNumberScheduled += int32(one(p.obj.Labels[revisionLabel] == v.latest))
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	obj = shallowCopy(obj)
	obj.Status = status
	return obj
}
