package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	podresource "k8s.io/component-helpers/resource"
)

func sorted[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return items
}

// keys are in order, so that no message depends on a map's.
func keys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	return slices.Sorted(maps.Keys(m))
}

func amount(list v1.ResourceList, name v1.ResourceName) string {
	quantity := list[name]
	return quantity.String()
}

func isHugePages(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

func isNative(name v1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), v1.ResourceDefaultNamespacePrefix)
}

// IsExtended reports whether name is a resource that Kubernetes itself does not define, such as a GPU.
func IsExtended(name v1.ResourceName) bool {
	return !isNative(name) && !strings.HasPrefix(string(name), v1.DefaultResourceRequestsPrefix) &&
		len(content.IsLabelKey(v1.DefaultResourceRequestsPrefix+string(name))) == 0
}

// mayOvercommit reports whether a request may be lower than its limit.
func mayOvercommit(name v1.ResourceName) bool {
	return isNative(name) && !isHugePages(name)
}

// defaultPodLevelResources completes spec.resources from the containers', once admission has settled those.
func defaultPodLevelResources(pod *v1.Pod) []Origin {
	own := pod.Spec.Resources
	if own == nil || len(own.Requests)+len(own.Limits) == 0 {
		return nil
	}
	requests := podresource.AggregateContainerRequests(pod, podresource.PodResourcesOptions{})
	limits := podresource.AggregateContainerLimits(pod, podresource.PodResourcesOptions{})

	fillResources(&own.Limits, only(limits, func(name v1.ResourceName) bool {
		_, requested := own.Requests[name]
		return isHugePages(name) && !requested
	}))
	fillResources(&own.Requests, only(requests, func(name v1.ResourceName) bool {
		return podresource.IsSupportedPodLevelResource(name) && mayOvercommit(name)
	}))
	var origins []Origin
	for _, name := range fillResources(&own.Requests, only(own.Limits, podresource.IsSupportedPodLevelResource)) {
		origins = append(origins, Origin{
			Field: FieldRequest, Resource: name, From: SourceLimit, Source: FromLimit,
			Detail: "the pod has no " + string(name) + " request, so its limit of " + amount(own.Limits, name) + " became the request",
		})
	}
	for name, request := range own.Requests {
		if _, limited := own.Limits[name]; !limited && podresource.IsSupportedPodLevelResource(name) && allLimit(&pod.Spec, name) {
			limit := limits[name]
			if request.Cmp(limit) > 0 {
				limit = request
			}
			put(&own.Limits, name, limit.DeepCopy())
		}
	}
	return origins
}

func only(list v1.ResourceList, keep func(v1.ResourceName) bool) v1.ResourceList {
	kept := maps.Clone(list)
	for name := range kept {
		if !keep(name) {
			delete(kept, name)
		}
	}
	return kept
}

func allLimit(spec *v1.PodSpec, name v1.ResourceName) bool {
	for c := range containers(spec) {
		if _, ok := c.Resources.Limits[name]; !ok {
			return false
		}
	}
	return true
}

// QOSClass is the class that a pod's status records, or else the one that its resources earn.
func QOSClass(pod *v1.Pod) v1.PodQOSClass {
	if pod.Status.QOSClass != "" {
		return pod.Status.QOSClass
	}
	asks, exact := false, true
	weigh := func(resources *v1.ResourceRequirements) {
		for _, name := range [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			request, limit := resources.Requests[name], resources.Limits[name]
			asks = asks || !request.IsZero() || !limit.IsZero()
			exact = exact && !limit.IsZero() && request.Equal(limit)
		}
	}
	if podresource.IsPodLevelResourcesSet(pod) {
		weigh(pod.Spec.Resources)
	} else {
		for c := range containers(&pod.Spec) {
			weigh(&c.Resources)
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
