package report

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

const noZone = "no zone"

// amounts are quantities of resources, roughly: they are only ever shown as percentages.
type amounts map[v1.ResourceName]float64

func (a amounts) add(list v1.ResourceList) {
	for name, quantity := range list {
		a[name] += quantity.AsApproximateFloat64()
	}
}

// A load is what the pods on some nodes request, beside what those nodes have.
type load struct {
	name, zone             string
	nodes, pods            int
	requested, allocatable amounts
	states                 map[string]int
}

func newLoad(name string) *load {
	return &load{name: name, requested: amounts{}, allocatable: amounts{}, states: map[string]int{}}
}

func (l *load) share(name v1.ResourceName) float64 {
	if l.requested[name] == 0 {
		return 0
	}
	return l.requested[name] / l.allocatable[name]
}

func (l *load) fullness() float64 {
	return max(l.share(v1.ResourceCPU), l.share(v1.ResourceMemory), l.share(v1.ResourcePods))
}

func (l *load) include(other *load) {
	l.nodes, l.pods = l.nodes+other.nodes, l.pods+other.pods
	for name, amount := range other.requested {
		l.requested[name] += amount
	}
	for name, amount := range other.allocatable {
		l.allocatable[name] += amount
	}
	for state, nodes := range other.states {
		l.states[state] += nodes
	}
}

// loadOn also returns the pods that make the load.
func loadOn(c *sim.Cluster, node *v1.Node) (*load, []*v1.Pod) {
	l := newLoad(node.Name)
	pods := slices.DeleteFunc(c.PodsOn(node.Name), kube.IsFinished)
	l.nodes, l.pods, l.zone = 1, len(pods), kube.ZoneOf(node)
	l.allocatable.add(node.Status.Allocatable)
	for _, pod := range pods {
		l.requested.add(kube.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: len(pod.Status.ContainerStatuses) > 0}))
	}
	l.requested[v1.ResourcePods] = float64(l.pods)
	if state := stateOf(node); state != "" {
		l.states[state]++
	}
	return l, pods
}

const stateDown = "down"

// stateOf says in a word why a node may take no pods, or is empty.
func stateOf(node *v1.Node) string {
	switch {
	case kube.IsDown(node):
		return stateDown
	case node.Spec.Unschedulable:
		return "cordoned"
	case slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Effect != v1.TaintEffectPreferNoSchedule }):
		return "tainted"
	}
	return ""
}

// epsilon absorbs the rounding of a sum of shares, so that a full node is 100%.
const epsilon = 1e-9

func percent(share float64) int { return int(math.Floor(share*100 + epsilon)) }
