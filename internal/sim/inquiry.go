package sim

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// WhyWaiting is the entry of Waiting for one of the cluster's pods.
func (c *Cluster) WhyWaiting(obj *v1.Pod) Decision { return c.whyWaiting(c.pods.get(keyOf(obj))) }

// SelectPods returns the pods of a namespace that a selector picks, oldest first.
func (c *Cluster) SelectPods(namespace string, selector *metav1.LabelSelector) []*v1.Pod {
	return objectsOf(c.selectPods(namespace, selector))
}

// SamplePods returns enough pods to show every set of labels, oldest first. Of replicas that have
// the same, it takes one that has a node if it can.
func (c *Cluster) SamplePods() []*v1.Pod {
	var pods []*pod
	samples := map[*owner]*pod{}
	better := func(a, b *pod) bool {
		if (a.node == nil) != (b.node == nil) {
			return a.node != nil
		}
		return a.born < b.born
	}
	for p := range c.pods.in("") {
		switch o := p.owner; {
		case p.is(finished):
		case o == nil || o.ref.Kind != kinds.ReplicaSet.Name && o.ref.Kind != kinds.DaemonSet.Name:
			pods = append(pods, p)
		case samples[o] == nil || better(p, samples[o]):
			samples[o] = p
		}
	}
	for _, p := range samples {
		pods = append(pods, p)
	}
	slices.SortFunc(pods, byBirth)
	return objectsOf(pods)
}
