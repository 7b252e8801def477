// Package replicaset plays the controllers of ReplicaSets and ReplicationControllers.
package replicaset

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

type controller struct {
	store     *store.Store
	workloads *workload.Controllers
}

// New returns the controller of both kinds.
func New(workloads *workload.Controllers) workload.Controller {
	c := controller{workloads.Store, workloads}
	store.OnDelete(c.store, c.delete)
	return workload.Controller{Kinds: []*kinds.Kind{kinds.ReplicaSet, kinds.ReplicationController}, Sync: c.sync, WithStatus: c.withStatus}
}

func (c controller) sync(o *store.Owner) {
	// The real controller ranks its pods afresh after this many deletions.
	const burst = 500
	wanted := o.Replicas()
	if o.Active < wanted && o.Spec().Template != nil {
		for factory := c.workloads.Factory(o); o.Active < wanted; {
			if !factory.AddPod() {
				return
			}
		}
	}
	if c.store.Step() == 0 {
		c.workloads.DropFactories(o) // Most sets make no more pods, and a factory is as large as three of them.
	}
	for o.Active > wanted && c.store.Err() == nil {
		for _, p := range c.workloads.LeastWanted(o, min(o.Active-wanted, burst)) {
			c.store.DeletePod(p, nil)
		}
	}
}

// delete deletes the pods first, while they can still be traced to their Deployment.
func (c controller) delete(set *appsv1.ReplicaSet) {
	for _, p := range c.store.OwnerOf(set).SortedPods() {
		c.store.DeletePod(p, nil)
	}
	c.store.Remove(set)
}

func (c controller) withStatus(o *store.Owner) kinds.Object {
	active, ready, available := int32(o.Active), int32(o.Ready), int32(o.Available)
	if rc, ok := o.Object.(*v1.ReplicationController); ok {
		rc = store.Copy(rc)
		rc.Status = v1.ReplicationControllerStatus{
			ObservedGeneration: rc.Generation, Replicas: active, FullyLabeledReplicas: active, ReadyReplicas: ready, AvailableReplicas: available,
		}
		return rc
	}
	set := store.Copy(o.Object.(*appsv1.ReplicaSet))
	set.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: set.Generation, Replicas: active, FullyLabeledReplicas: active, ReadyReplicas: ready, AvailableReplicas: available,
	}
	if err := c.workloads.Refusal(o); err != nil {
		set.Status.Conditions = []appsv1.ReplicaSetCondition{
			{Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue, Reason: "FailedCreate", Message: err.Error()},
		}
	}
	return set
}
