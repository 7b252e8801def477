package sim

import (
	"iter"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A State is where a cluster's pods are. A Cluster has one, and so has a Mirror.
type State interface {
	Engine() *engine.Engine
	List(kind *kinds.Kind, namespace string) []kinds.Object
	IsReachable(*v1.Pod) bool
	Pods() iter.Seq[*v1.Pod]
	PodsOn(node string) []*v1.Pod
	WorkloadRef(*v1.Pod) kube.Ref
	Workloads() []Workload
}

// stored is the part of a State that needs no actor.
type stored struct{ store *store.Store }

// Engine returns the scheduling engine, which mirrors the cluster. Callers may ask it questions,
// and must leave it as they found it.
func (c stored) Engine() *engine.Engine { return c.store.Engine }

// Get returns an object as it is stored, or nil. Statuses are complete only in Objects.
func (c stored) Get(kind *kinds.Kind, namespace, name string) kinds.Object {
	return c.store.Get(kind, namespace, name)
}

// List returns the stored objects of a kind in one namespace, or in all if it is "", by name.
func (c stored) List(kind *kinds.Kind, namespace string) []kinds.Object {
	return c.store.List(kind, namespace)
}

// Pods yields every pod, finished ones too, in no order.
func (c stored) Pods() iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for p := range c.store.Pods() {
			if !yield(p.Object) {
				return
			}
		}
	}
}

// IsReachable is false for one of the cluster's pods if its node does not answer.
func (c stored) IsReachable(obj *v1.Pod) bool { return !c.store.PodOf(obj).Unreachable }

// PodsOn returns the pods that name a node, oldest first.
func (c stored) PodsOn(name string) []*v1.Pod {
	n := c.store.Node(name)
	if n == nil {
		return nil
	}
	return store.Objects(n.SortedPods())
}

// WorkloadRef names the workload of one of the cluster's pods, without the work of counting its pods.
func (c stored) WorkloadRef(obj *v1.Pod) kube.Ref {
	if o := c.store.PodOf(obj).Root().Owner; o != nil {
		return o.Ref
	}
	return kube.RefOf(obj)
}
