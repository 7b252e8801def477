package defaults

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

// SetPodLevelResources completes spec.resources from the containers' resources, and returns the requests that it
// took from the pod's own limits. It is not part of [Set], because the server does it after admission.
func SetPodLevelResources(pod *v1.Pod) (fromLimits []v1.ResourceName) {
	own := pod.Spec.Resources
	if own == nil || len(own.Requests)+len(own.Limits) == 0 {
		return nil
	}
	fillHugePageLimits(pod)
	fromLimits = fillPodRequests(pod)
	limits := podresource.AggregateContainerLimits(pod, podresource.PodResourcesOptions{})
	for name, request := range own.Requests {
		if _, limited := own.Limits[name]; !limited && podresource.IsSupportedPodLevelResource(name) && allContainersLimit(&pod.Spec, name) {
			limit := limits[name]
			if request.Cmp(limit) > 0 {
				limit = request
			}
			put(&own.Limits, name, limit.DeepCopy())
		}
	}
	return fromLimits
}

// SetPodLevelRequests is what the releases without LatePodLevelDefaults do in place of
// [SetPodLevelResources]. They complete the requests only of a pod that has a limit of its own.
func SetPodLevelRequests(pod *v1.Pod) (fromLimits []v1.ResourceName) {
	own := pod.Spec.Resources
	if own == nil || len(own.Requests)+len(own.Limits) == 0 {
		return nil
	}
	if fillHugePageLimits(pod); len(own.Limits) == 0 {
		return nil
	}
	return fillPodRequests(pod)
}

func fillHugePageLimits(pod *v1.Pod) {
	own := pod.Spec.Resources
	kube.FillResources(&own.Limits, only(podresource.AggregateContainerLimits(pod, podresource.PodResourcesOptions{}), func(name v1.ResourceName) bool {
		_, requested := own.Requests[name]
		return kube.IsHugePages(name) && !requested
	}))
}

func fillPodRequests(pod *v1.Pod) (fromLimits []v1.ResourceName) {
	own := pod.Spec.Resources
	kube.FillResources(&own.Requests, only(podresource.AggregateContainerRequests(pod, podresource.PodResourcesOptions{}), func(name v1.ResourceName) bool {
		return podresource.IsSupportedPodLevelResource(name) && kube.MayOvercommit(name)
	}))
	return kube.FillResources(&own.Requests, only(own.Limits, podresource.IsSupportedPodLevelResource))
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

func allContainersLimit(spec *v1.PodSpec, name v1.ResourceName) bool {
	for c := range kube.Containers(spec) {
		if _, ok := c.Resources.Limits[name]; !ok {
			return false
		}
	}
	return true
}
