package kube

import v1 "k8s.io/api/core/v1"

// IsActive reports whether a pod has neither ended nor been deleted.
func IsActive(pod *v1.Pod) bool { return !IsFinished(pod) && pod.DeletionTimestamp == nil }

// IsWaiting reports whether an active pod has yet to start, with or without a node.
func IsWaiting(pod *v1.Pod) bool {
	return IsActive(pod) && (pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodPending || pod.Status.Phase == "")
}

// IsRunning reports whether an active pod has started.
func IsRunning(pod *v1.Pod) bool { return IsActive(pod) && !IsWaiting(pod) }
