package engine

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
)

// asCounted returns a pod from which the newest release's arithmetic gets the requests that
// the given release counts for this one, once it is placed. It may be the pod itself.
func asCounted(pod *corev1.Pod, r release.Release) *corev1.Pod {
	if !resizing(pod) {
		return pod
	}
	counted := *pod
	if !r.Has(release.PodLevelResize) {
		counted.Status.Resources = nil
	}
	switch {
	case !r.Has(release.InPlaceResize):
		counted.Status = corev1.PodStatus{}
	case !r.Has(release.ResizeByTotals):
		takeLargerRequests(&counted)
	}
	return &counted
}

// takeLargerRequests moves what a shallow copy's status says of its requests into its spec, for each container alone.
func takeLargerRequests(pod *corev1.Pod) {
	infeasible := resourcehelper.IsPodResizeInfeasible(pod)
	largest := func(wanted, actual, allocated corev1.ResourceList) corev1.ResourceList {
		if infeasible {
			wanted = nil
		}
		return largestOfEach(wanted, actual, allocated)
	}
	spec, statuses := &pod.Spec, slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	resize := func(c *corev1.Container) {
		for _, status := range statuses {
			if status.Name == c.Name && status.Resources != nil {
				c.Resources.Requests = largest(c.Resources.Requests, status.Resources.Requests, status.AllocatedResources)
			}
		}
	}
	spec.Containers, spec.InitContainers = slices.Clone(spec.Containers), slices.Clone(spec.InitContainers)
	for i := range spec.Containers {
		resize(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; kube.IsSidecar(c) {
			resize(c)
		}
	}
	if spec.Resources != nil && pod.Status.Resources != nil {
		// Only the resources that the spec names are the pod's own.
		all, own := largest(spec.Resources.Requests, pod.Status.Resources.Requests, pod.Status.AllocatedResources), corev1.ResourceList{}
		for name := range spec.Resources.Requests {
			own[name] = all[name]
		}
		spec.Resources = &corev1.ResourceRequirements{Requests: own}
	}
	pod.Status = corev1.PodStatus{}
}

func largestOfEach(lists ...corev1.ResourceList) corev1.ResourceList {
	largest := corev1.ResourceList{}
	for _, list := range lists {
		for name, amount := range list {
			if known, ok := largest[name]; !ok || amount.Cmp(known) > 0 {
				largest[name] = amount
			}
		}
	}
	return largest
}

// resizing reports whether the pod's status might give it other requests than its spec does.
func resizing(pod *corev1.Pod) bool {
	status := &pod.Status
	if status.Resources != nil || resourcehelper.IsPodResizeInfeasible(pod) {
		return true
	}
	return statusDiffers(pod.Spec.Containers, status.ContainerStatuses) || statusDiffers(pod.Spec.InitContainers, status.InitContainerStatuses)
}

func statusDiffers(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range statuses {
		status := &statuses[i]
		for j := range containers {
			if containers[j].Name != status.Name {
				continue
			}
			differs := func(list corev1.ResourceList) bool {
				return list != nil && !maps.EqualFunc(list, containers[j].Resources.Requests, resource.Quantity.Equal)
			}
			if differs(status.AllocatedResources) || status.Resources != nil && differs(status.Resources.Requests) {
				return true
			}
		}
	}
	return false
}
