package kube

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/ephemeral"
)

// IsFinished reports whether a pod has ended, and so holds nothing on its node.
func IsFinished(obj *v1.Pod) bool {
	return obj.Status.Phase == v1.PodSucceeded || obj.Status.Phase == v1.PodFailed
}

// IsSidecar reports whether an init container goes on running beside the others.
func IsSidecar(c *v1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways
}

// PodRequests is the function of that name in k8s.io/component-helpers, made safe for pods that are shared.
// The original adds the overhead into the pod's own pod-level request, if that is written like "1.5Gi".
func PodRequests(pod *v1.Pod, options resourcehelper.PodResourcesOptions) v1.ResourceList {
	if options.ExcludeOverhead {
		return resourcehelper.PodRequests(pod, options)
	}
	options.ExcludeOverhead = true
	requests := resourcehelper.PodRequests(pod, options)
	for name, overhead := range pod.Spec.Overhead {
		sum := requests[name].DeepCopy()
		sum.Add(overhead)
		requests[name] = sum
	}
	return requests
}

// IsMirror reports whether a pod stands for a static pod, which its kubelet runs from a file.
func IsMirror(obj *v1.Pod) bool {
	_, ok := obj.Annotations[v1.MirrorPodAnnotationKey]
	return ok
}

// PodCondition points at one of a pod's conditions, or is nil.
func PodCondition(obj *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i := range obj.Status.Conditions {
		if obj.Status.Conditions[i].Type == kind {
			return &obj.Status.Conditions[i]
		}
	}
	return nil
}

// ClaimNames yields the claims that a pod mounts, those of its ephemeral volumes included.
func ClaimNames(obj *v1.Pod) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range obj.Spec.Volumes {
			v := &obj.Spec.Volumes[i]
			if v.PersistentVolumeClaim != nil && !yield(v.PersistentVolumeClaim.ClaimName) ||
				v.Ephemeral != nil && !yield(ephemeral.VolumeClaimName(obj, v)) {
				return
			}
		}
	}
}
