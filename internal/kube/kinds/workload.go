package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A WorkloadSpec holds the fields that the specs of workloads have in common. Those that a kind lacks are zero.
type WorkloadSpec struct {
	Template *v1.PodTemplateSpec
	Selector *metav1.LabelSelector
	// Replicas points at the field itself, so that a caller can scale its own copy of the workload.
	Replicas             **int32
	MinReadySeconds      int32
	RevisionHistoryLimit *int32
}

// IsWorkload reports whether objects of this kind make pods from a template.
func (k *Kind) IsWorkload() bool { return k != nil && k.spec != nil }

// SpecOf reads the spec of a workload. It is zero for any other object, and for nil.
func SpecOf(obj runtime.Object) WorkloadSpec {
	if k := Of(obj); k.IsWorkload() {
		return k.spec(obj)
	}
	return WorkloadSpec{}
}

// PodTemplate returns the template inside a workload, or nil for any other object.
func PodTemplate(obj runtime.Object) *v1.PodTemplateSpec { return SpecOf(obj).Template }

// PodSpec returns the spec of a pod or of a workload's template, or nil for any other object.
func PodSpec(obj runtime.Object) *v1.PodSpec {
	if pod, ok := obj.(*v1.Pod); ok {
		return &pod.Spec
	}
	if template := PodTemplate(obj); template != nil {
		return &template.Spec
	}
	return nil
}

func defineWorkload[T any](spec func(*T) WorkloadSpec, row Kind) *Kind {
	k := define[T](row)
	k.spec = func(obj runtime.Object) WorkloadSpec { return spec(any(obj).(*T)) }
	return k
}

func deploymentSpec(w *appsv1.Deployment) WorkloadSpec {
	return WorkloadSpec{&w.Spec.Template, w.Spec.Selector, &w.Spec.Replicas, w.Spec.MinReadySeconds, w.Spec.RevisionHistoryLimit}
}

func statefulSetSpec(w *appsv1.StatefulSet) WorkloadSpec {
	return WorkloadSpec{&w.Spec.Template, w.Spec.Selector, &w.Spec.Replicas, w.Spec.MinReadySeconds, w.Spec.RevisionHistoryLimit}
}

func daemonSetSpec(w *appsv1.DaemonSet) WorkloadSpec {
	return WorkloadSpec{&w.Spec.Template, w.Spec.Selector, nil, w.Spec.MinReadySeconds, w.Spec.RevisionHistoryLimit}
}

func jobSpec(w *batchv1.Job) WorkloadSpec {
	return WorkloadSpec{Template: &w.Spec.Template, Selector: w.Spec.Selector}
}

func replicationControllerSpec(w *v1.ReplicationController) WorkloadSpec {
	return WorkloadSpec{w.Spec.Template, &metav1.LabelSelector{MatchLabels: w.Spec.Selector}, &w.Spec.Replicas, w.Spec.MinReadySeconds, nil}
}

func replicaSetSpec(w *appsv1.ReplicaSet) WorkloadSpec {
	return WorkloadSpec{&w.Spec.Template, w.Spec.Selector, &w.Spec.Replicas, w.Spec.MinReadySeconds, nil}
}
