package randomcluster

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func (g *generator) podSpec(pod *corev1.Pod) corev1.PodSpec {
	spec := corev1.PodSpec{SchedulerName: pick(g, g.Schedulers...), Priority: ptr.To[int32](0)}
	spec.Containers = several(g, 2, g.container)
	for _, part := range podParts {
		if g.chance(g.density * part.likelihood) {
			part.add(g, pod, &spec)
		}
	}
	if g.chance(0.5) {
		g.prioritise(pod, &spec)
	}
	return spec
}

func (g *generator) container() corev1.Container {
	return corev1.Container{
		Name:      fmt.Sprint("c", g.next()),
		Image:     pick(g, "web:1", "web@sha256:1", "db", "host:5000/model", "tiny:1", "other:2"),
		Resources: corev1.ResourceRequirements{Requests: g.requests()},
	}
}

func (g *generator) prioritise(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.Priority = ptr.To(pick[int32](g, -10, 1, 100, 100, 1000, 2_000_000_000))
	if g.chance(0.1) {
		spec.PreemptionPolicy = ptr.To(corev1.PreemptNever)
	}
}

func affinityOf(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}, PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	return spec.Affinity
}

// podSelector often picks the pod's own replicas, as real ones do.
func (g *generator) podSelector(pod *corev1.Pod) *metav1.LabelSelector {
	switch g.IntN(12) {
	case 0:
		return pick(g, nil, &metav1.LabelSelector{})
	case 1, 2, 3:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"revision": pod.Labels["revision"]}}
	case 4, 5, 6:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	case 7, 8:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(g, apps...), "tier": pick(g, tiers...)}}
	default:
		return &metav1.LabelSelector{MatchExpressions: several(g, 2, func() metav1.LabelSelectorRequirement { return g.labelRequirement("app", apps) })}
	}
}

func (g *generator) labelRequirement(key string, values []string) metav1.LabelSelectorRequirement {
	if g.chance(0.25) {
		return metav1.LabelSelectorRequirement{Key: key, Operator: pick(g, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
	}
	op := pick(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn)
	return metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: several(g, 3, func() string { return pick(g, values...) })}
}
