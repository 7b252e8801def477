package sim

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Counts are the cluster's pods as they stand, and the events so far.
type Counts struct {
	Running     int // on a node that answers
	Waiting     int // Pending, Gated or Unsupported
	Terminating int // on a node that does not answer
	Unreachable int // started on a node that does not answer, and not evicted

	Evicted, Rejected int
}

// Counts costs nothing.
func (c *Cluster) Counts() Counts {
	n := c.store.Total
	counts := Counts{Running: n.Running, Waiting: n.Unstarted, Terminating: n.Terminating, Unreachable: n.Active - n.Running - n.Unstarted}
	counts.Evicted, counts.Rejected = c.store.Losses()
	return counts
}

// Decisions returns what has happened to pods, in order. The caller must not change it.
func (c *Cluster) Decisions() []Decision { return c.store.Decisions() }

// Waiting returns the pods that have not started, oldest first, each with the reason as things stand.
func (c *Cluster) Waiting() []Decision {
	waiting := make([]Decision, 0, c.store.Total.Unstarted)
	for _, p := range c.store.Unstarted().Sorted(store.ByOrder) {
		waiting = append(waiting, c.whyWaiting(p))
	}
	return waiting
}

// WhyWaiting is the entry of Waiting for one of the cluster's pods.
func (c *Cluster) WhyWaiting(obj *v1.Pod) Decision { return c.whyWaiting(c.store.PodOf(obj)) }

// ClaimRefusal returns why one of the cluster's pods lacks a claim that it should get from a template, or nil.
func (c *Cluster) ClaimRefusal(obj *v1.Pod) *ClaimError {
	return c.store.ClaimRefusal(c.store.PodOf(obj))
}

// Unstarted yields the pods that Waiting tells of, in no order.
func (c *Cluster) Unstarted() iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for _, p := range c.store.Unstarted() {
			if !yield(p.Object) {
				return
			}
		}
	}
}

// Handle returns the engine's handle of a pod, or nil if there is no such pod.
func (c *Cluster) Handle(namespace, name string) *engine.Pod {
	if p := c.store.Pod(namespace, name); p != nil {
		return p.Handle
	}
	return nil
}

// SelectPods returns the pods of a namespace that a selector picks, oldest first.
func (c *Cluster) SelectPods(namespace string, selector *metav1.LabelSelector) []*v1.Pod {
	return store.Objects(c.store.SelectPods(namespace, selector))
}

// SamplePods returns enough pods to show every set of labels, oldest first. Of replicas that have
// the same, it takes one that has a node if it can.
func (c *Cluster) SamplePods() []*v1.Pod {
	var pods []*store.Pod
	samples := map[*store.Owner]*store.Pod{}
	better := func(a, b *store.Pod) bool {
		if (a.Node == nil) != (b.Node == nil) {
			return a.Node != nil
		}
		return a.Order < b.Order
	}
	for p := range c.store.Pods() {
		switch o := p.Owner; {
		case p.Is(store.Finished):
		case o == nil || o.Ref.Kind != kinds.ReplicaSet.Name && o.Ref.Kind != kinds.DaemonSet.Name:
			pods = append(pods, p)
		case samples[o] == nil || better(p, samples[o]):
			samples[o] = p
		}
	}
	for _, p := range samples {
		pods = append(pods, p)
	}
	slices.SortFunc(pods, store.ByOrder)
	return store.Objects(pods)
}

// Budgets returns the disruption budgets that select a pod, by name.
func (c *Cluster) Budgets(obj *v1.Pod) []*policyv1.PodDisruptionBudget {
	return c.budgets.Budgets(c.store.PodOf(obj))
}

// PodsWhere returns the pods that pass a test, finished ones too, oldest first.
func (c *Cluster) PodsWhere(test func(*v1.Pod) bool) []*v1.Pod {
	var pods []*store.Pod
	for p := range c.store.Pods() {
		if test(p.Object) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, store.ByOrder)
	return store.Objects(pods)
}
