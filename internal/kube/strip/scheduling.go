package strip

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// ForScheduling drops, in place, what the scheduler does not read. That saves memory, and hides changes such
// as a node's heartbeat.
func ForScheduling(obj kinds.Object) {
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	obj.SetManagedFields(nil)
	switch obj := obj.(type) {
	case *v1.Pod:
		podForScheduling(obj)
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
