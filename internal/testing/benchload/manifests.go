package benchload

import (
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Manifests returns a replicated load as input for a plan: the cluster, with ReplicaSets that
// want the new pods in place of those pods. It changes the load's ReplicaSets.
func (l *Load) Manifests() iter.Seq[kinds.Object] {
	sets := map[types.UID]*appsv1.ReplicaSet{}
	objects, pods := make([]kinds.Object, len(l.Cluster)), slices.Clone(l.Pods)
	for i, obj := range l.Cluster {
		switch objects[i] = obj; obj := obj.(type) {
		case *appsv1.ReplicaSet:
			sets[obj.UID], obj.Spec.Replicas = obj, new(int32)
		case *corev1.Pod:
			pods = append(pods, obj)
		}
	}
	for _, pod := range pods {
		set := sets[pod.OwnerReferences[0].UID]
		*set.Spec.Replicas++
		set.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		set.Spec.Template.Spec.NodeName = ""
	}
	return slices.Values(objects)
}
