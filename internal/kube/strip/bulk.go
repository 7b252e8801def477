package strip

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Bulk drops from a controller's pod what only its containers read, which is most of its size. The
// template that made the pod still has it, and that is what a rollout compares. A bare pod is its
// own template, and stays whole. Bulk changes nothing that the pod shares with others.
func Bulk(pod *v1.Pod) {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return
	}
	pod.Spec.Containers = lightContainers(pod.Spec.Containers)
	pod.Spec.InitContainers = lightContainers(pod.Spec.InitContainers)
	pod.Status.ContainerStatuses = lightStatuses(pod.Status.ContainerStatuses)
	pod.Status.InitContainerStatuses = lightStatuses(pod.Status.InitContainerStatuses)
	mark(pod, bulkMark)
	delete(pod.Annotations, v1.LastAppliedConfigAnnotation)
}

func lightContainers(containers []v1.Container) []v1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		c := &containers[i]
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe, c.Lifecycle = nil, nil, nil, nil
	}
	return containers
}

func lightStatuses(statuses []v1.ContainerStatus) []v1.ContainerStatus {
	statuses = slices.Clone(statuses)
	for i := range statuses {
		s := &statuses[i]
		s.ContainerID, s.ImageID, s.VolumeMounts, s.LastTerminationState = "", "", nil, v1.ContainerState{}
	}
	return statuses
}
