package kubelet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"
	corev1 "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-sched/berth/internal/kube"
)

// The status of a pod that the kubelet ends to make room for a critical one.
const (
	PreemptedReason  = "Preempting"
	PreemptedMessage = "Preempted in order to admit critical pod"
)

// amounts has cpu in thousandths, and everything else in whole units.
type amounts map[v1.ResourceName]int64

func amountsOf(list v1.ResourceList) amounts {
	result := amounts{}
	for name, quantity := range list {
		if result[name] = quantity.Value(); name == v1.ResourceCPU {
			result[name] = quantity.MilliValue()
		}
	}
	return result
}

func requests(pod *v1.Pod) amounts {
	result := amountsOf(kube.PodRequests(pod, podresource.PodResourcesOptions{UseStatusResources: true}))
	result[v1.ResourcePods] = 1
	// What comes from a claim's devices takes nothing of what the node advertises.
	if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
		for _, mapping := range claim.RequestMappings {
			delete(result, v1.ResourceName(mapping.ResourceName))
		}
	}
	return result
}

type shortage struct {
	resource                  v1.ResourceName
	requested, used, capacity int64
}

// shortages lists what the node lacks for the pod, in the kubelet's order. The first is the reason of a rejection.
func shortages(node *v1.Node, others []*v1.Pod, pod *v1.Pod) (short []shortage) {
	wanted, capacity, used := requests(pod), amountsOf(node.Status.Allocatable), amounts{}
	for _, other := range others {
		for name, amount := range requests(other) {
			used[name] += amount
		}
	}
	order := []v1.ResourceName{v1.ResourcePods, v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		// An extended resource that the node does not list is taken to be the cluster's, not the node's.
		if _, listed := capacity[name]; !slices.Contains(order, name) && (listed || !kube.IsExtended(name)) {
			order = append(order, name)
		}
	}
	for _, name := range order {
		if wanted[name] > 0 && wanted[name] > capacity[name]-used[name] {
			short = append(short, shortage{name, wanted[name], used[name], capacity[name]})
		}
	}
	return short
}

func isCritical(pod *v1.Pod) bool {
	return kube.IsMirror(pod) || corev1.PodPriority(pod) >= kube.SystemCriticalPriority
}

// A candidate is a pod that could be ended, with what that would free.
type candidate struct {
	pod   *v1.Pod
	frees amounts
}

// after returns what is still missing once these pods are gone.
func (missing amounts) after(groups ...[]candidate) amounts {
	rest := maps.Clone(missing)
	for _, c := range slices.Concat(groups...) {
		for name := range rest {
			rest[name] -= c.frees[name]
		}
	}
	maps.DeleteFunc(rest, func(_ v1.ResourceName, amount int64) bool { return amount <= 0 })
	return rest
}

// preempt chooses victims for a critical pod. It takes pods of a QoS class only for what ending all pods of
// the lower classes would not free.
func preempt(pod *v1.Pod, others []*v1.Pod, short []shortage) (victims []*v1.Pod, rejection *Rejection) {
	missing := amounts{}
	for _, s := range short {
		missing[s.resource] = s.requested - (s.capacity - s.used)
	}
	classes := []v1.PodQOSClass{v1.PodQOSBestEffort, v1.PodQOSBurstable, v1.PodQOSGuaranteed}
	groups := make([][]candidate, len(classes))
	for _, other := range others {
		if !isCritical(other) || corev1.PodPriority(other) < corev1.PodPriority(pod) {
			class := max(0, slices.Index(classes, kube.QOSClass(other)))
			groups[class] = append(groups[class], candidate{other, requests(other)})
		}
	}
	if rest := missing.after(groups...); len(rest) > 0 {
		var text strings.Builder
		for _, name := range slices.Sorted(maps.Keys(rest)) {
			fmt.Fprintf(&text, "(res: %s, q: %d), ", name, rest[name])
		}
		return nil, reject("UnexpectedAdmissionError", "Unexpected error while attempting to recover from admission failure: "+
			"preemption: error finding a set of pods to preempt: no set of running pods found to reclaim resources: [%s]", &text)
	}
	for class := len(groups) - 1; class >= 0; class-- {
		group := groups[class]
		groups[class] = nil
		groups[class] = pickVictims(group, missing.after(groups...))
	}
	for _, c := range slices.Concat(groups...) {
		victims = append(victims, c.pod)
	}
	return victims, nil
}

// pickVictims picks, again and again, the pod that leaves least missing; of equals, the smallest.
func pickVictims(group []candidate, missing amounts) (chosen []candidate) {
	for len(missing) > 0 {
		names := slices.Sorted(maps.Keys(missing))
		distance := func(c candidate) (sum float64) {
			for _, name := range names {
				share := float64(max(0, missing[name]-c.frees[name])) / float64(missing[name])
				sum += share * share
			}
			return sum
		}
		best := slices.MinFunc(group, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(distance(a), distance(b)),
				cmp.Compare(a.frees[v1.ResourceMemory], b.frees[v1.ResourceMemory]), cmp.Compare(a.frees[v1.ResourceCPU], b.frees[v1.ResourceCPU]),
				cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
		})
		chosen = append(chosen, best)
		group = slices.DeleteFunc(group, func(c candidate) bool { return c.pod == best.pod })
		missing = missing.after([]candidate{best})
	}
	return chosen
}
