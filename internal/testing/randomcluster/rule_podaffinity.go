package randomcluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() {
	podParts = append(podParts, podPart{0.7, (*generator).requirePods}, podPart{1, (*generator).forbidPods}, podPart{2, (*generator).preferPods})
}

func (g *generator) podTerm(pod *corev1.Pod) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: pick(g, topologyKeys...), LabelSelector: g.podSelector(pod)}
	if g.chance(0.2) {
		term.Namespaces = several(g, 2, func() string { return pick(g, namespaces...) })
	}
	if g.chance(0.2) {
		term.NamespaceSelector = &metav1.LabelSelector{}
		if g.chance(0.7) {
			term.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{g.labelRequirement("team", []string{"red", "blue"})}
		}
	}
	// The API server joins these keys to the selector; the scheduler reads only the result.
	if term.LabelSelector != nil && g.chance(0.2) {
		joined := metav1.LabelSelectorRequirement{Key: "revision", Operator: metav1.LabelSelectorOpIn, Values: []string{pod.Labels["revision"]}}
		if term.MatchLabelKeys = []string{joined.Key}; g.chance(0.5) {
			term.MatchLabelKeys, term.MismatchLabelKeys, joined.Operator = nil, term.MatchLabelKeys, metav1.LabelSelectorOpNotIn
		}
		term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, joined)
	}
	return term
}

func (g *generator) podTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	return several(g, 2, func() corev1.PodAffinityTerm { return g.podTerm(pod) })
}

func (g *generator) requirePods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinityOf(spec).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = g.podTerms(pod)
}

func (g *generator) forbidPods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinityOf(spec).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = g.podTerms(pod)
}

func (g *generator) preferPods(pod *corev1.Pod, spec *corev1.PodSpec) {
	affinity := affinityOf(spec)
	list := pick(g, &affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, &affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	for _, term := range g.podTerms(pod) {
		*list = append(*list, corev1.WeightedPodAffinityTerm{Weight: pick(g, 100, 1+g.Int32N(100)), PodAffinityTerm: term})
	}
}
