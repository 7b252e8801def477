package mirror

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// strip drops what scheduling does not read. That saves memory, and hides changes such as a node's heartbeat.
func strip(obj object) {
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	obj.SetManagedFields(nil)
	switch obj := obj.(type) {
	case *v1.Pod:
		stripPod(obj)
	case *v1.Node:
		obj.Annotations = nil
		obj.Status = v1.NodeStatus{
			Allocatable: obj.Status.Allocatable, Images: obj.Status.Images, DeclaredFeatures: obj.Status.DeclaredFeatures,
		}
	case *v1.Service:
		obj.Annotations, obj.Generation = nil, 0
		obj.Spec, obj.Status = v1.ServiceSpec{Selector: obj.Spec.Selector}, v1.ServiceStatus{}
	case *v1.ReplicationController:
		obj.Annotations, obj.Generation = nil, 0
		obj.Spec, obj.Status = v1.ReplicationControllerSpec{Selector: obj.Spec.Selector}, v1.ReplicationControllerStatus{}
	case *appsv1.ReplicaSet:
		obj.Annotations, obj.Generation = nil, 0
		obj.Spec, obj.Status = appsv1.ReplicaSetSpec{Selector: obj.Spec.Selector}, appsv1.ReplicaSetStatus{}
	case *appsv1.StatefulSet:
		obj.Annotations, obj.Generation = nil, 0
		obj.Spec, obj.Status = appsv1.StatefulSetSpec{Selector: obj.Spec.Selector}, appsv1.StatefulSetStatus{}
	default:
		// Volumes, claims, classes and CSINodes carry meaning in their annotations.
		delete(obj.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	}
}

func stripPod(pod *v1.Pod) {
	pod.Annotations = nil
	pod.Status.PodIPs, pod.Status.HostIPs, pod.Status.EphemeralContainerStatuses = nil, nil, nil
	stripContainerStatuses(pod.Status.InitContainerStatuses)
	stripContainerStatuses(pod.Status.ContainerStatuses)
	if pod.Spec.NodeName == "" {
		// The features that a pod needs of its node are inferred from all over its spec.
		return
	}
	pod.Spec.EphemeralContainers, pod.Spec.SecurityContext, pod.Spec.DNSConfig = nil, nil, nil
	pod.Spec.ImagePullSecrets, pod.Spec.HostAliases = nil, nil
	stripContainers(pod.Spec.InitContainers)
	stripContainers(pod.Spec.Containers)
	// Cloned, so that the dropped volumes' room is freed too.
	pod.Spec.Volumes = append([]v1.Volume(nil), slices.DeleteFunc(pod.Spec.Volumes, needsNoDisk)...)
}

func needsNoDisk(v v1.Volume) bool {
	return v.Projected != nil || v.Secret != nil || v.ConfigMap != nil || v.DownwardAPI != nil || v.EmptyDir != nil || v.HostPath != nil
}

func stripContainers(containers []v1.Container) {
	for i, c := range containers {
		containers[i] = v1.Container{
			Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports,
			RestartPolicy: c.RestartPolicy, RestartPolicyRules: c.RestartPolicyRules,
		}
	}
}

func stripContainerStatuses(statuses []v1.ContainerStatus) {
	for i, s := range statuses {
		statuses[i] = v1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources}
	}
}
