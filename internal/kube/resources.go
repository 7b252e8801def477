package kube

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	podresource "k8s.io/component-helpers/resource"
)

var (
	// ComputeResources are the standard resources that a container can ask for, besides huge pages.
	ComputeResources = []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage}
	// ObjectCountQuotas are the quotas that count objects, other than those named count/RESOURCE.
	ObjectCountQuotas = []v1.ResourceName{
		v1.ResourcePods, v1.ResourceQuotas, v1.ResourceServices, v1.ResourceReplicationControllers, v1.ResourceSecrets,
		v1.ResourceConfigMaps, v1.ResourcePersistentVolumeClaims, v1.ResourceServicesNodePorts, v1.ResourceServicesLoadBalancers,
	}
	// CPUAndMemoryQuotas are the quotas that refuse a container that does not state their resource.
	CPUAndMemoryQuotas = []v1.ResourceName{
		v1.ResourceCPU, v1.ResourceMemory, v1.ResourceRequestsCPU, v1.ResourceRequestsMemory, v1.ResourceLimitsCPU, v1.ResourceLimitsMemory,
	}
)

// IsHugePages reports whether name is that of huge pages of some size.
func IsHugePages(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// IsNative reports whether Kubernetes itself defines a resource.
func IsNative(name v1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), v1.ResourceDefaultNamespacePrefix)
}

// IsExtended reports whether name is a resource that Kubernetes itself does not define, such as a GPU.
func IsExtended(name v1.ResourceName) bool {
	return !IsNative(name) && !strings.HasPrefix(string(name), v1.DefaultResourceRequestsPrefix) &&
		len(content.IsLabelKey(v1.DefaultResourceRequestsPrefix+string(name))) == 0
}

// MayOvercommit reports whether a request may be lower than its limit.
func MayOvercommit(name v1.ResourceName) bool {
	return IsNative(name) && !IsHugePages(name)
}

// Thousandths is a quantity's MilliValue, which unlike that method cannot overflow.
func Thousandths(quantity resource.Quantity) float64 {
	return math.Round(quantity.AsApproximateFloat64() * 1000)
}

// FillResources gives list the entries that it lacks from defaults, and returns their names in order. It replaces
// the list and does not write to it, because objects share their lists.
func FillResources(list *v1.ResourceList, defaults v1.ResourceList) (added []v1.ResourceName) {
	for name, quantity := range defaults {
		if _, ok := (*list)[name]; ok {
			continue
		}
		if added == nil {
			own := make(v1.ResourceList, len(*list)+1)
			maps.Copy(own, *list)
			*list = own
		}
		(*list)[name], added = quantity.DeepCopy(), append(added, name)
	}
	slices.Sort(added)
	return added
}

// Containers yields a pod's init containers, and then its others.
func Containers(spec *v1.PodSpec) iter.Seq[*v1.Container] {
	return func(yield func(*v1.Container) bool) {
		for _, list := range [...][]v1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// QOSClass is the class that a pod's status records, or else the one that follows from its requests and limits.
func QOSClass(pod *v1.Pod) v1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	asks, exact := false, true
	add := func(resources *v1.ResourceRequirements) {
		for _, name := range [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			request, limit := resources.Requests[name], resources.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			exact = exact && !limit.IsZero() && request.Equal(limit)
		}
	}
	if podresource.IsPodLevelResourcesSet(pod) {
		add(pod.Spec.Resources)
	} else {
		for c := range Containers(&pod.Spec) {
			add(&c.Resources)
		}
	}
	switch {
	case !asks:
		return v1.PodQOSBestEffort
	case exact:
		return v1.PodQOSGuaranteed
	}
	return v1.PodQOSBurstable
}
