package randomcluster

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() {
	podParts = append(podParts, podPart{0.8, (*generator).addNodeSelector}, podPart{1, (*generator).requireNodes}, podPart{2, (*generator).preferNodes})
}

func (g *generator) addNodeSelector(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.NodeSelector = pick(g, map[string]string{"disk": "ssd"}, map[string]string{corev1.LabelTopologyZone: pick(g, zones...)},
		map[string]string{"disk": "hdd", "generation": "new"}, map[string]string{})
}

func nodeAffinityOf(spec *corev1.PodSpec) *corev1.NodeAffinity { return affinityOf(spec).NodeAffinity }

func (g *generator) requireNodes(_ *corev1.Pod, spec *corev1.PodSpec) {
	nodeAffinityOf(spec).RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: several(g, 3, g.nodeTerm)}
}

func (g *generator) preferNodes(_ *corev1.Pod, spec *corev1.PodSpec) {
	nodeAffinityOf(spec).PreferredDuringSchedulingIgnoredDuringExecution = several(g, 3, func() corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: 1 + g.Int32N(100), Preference: g.nodeTerm()}
	})
}

func (g *generator) nodeTerm() (term corev1.NodeSelectorTerm) {
	if g.chance(0.85) {
		term.MatchExpressions = several(g, 2, g.nodeRequirement)
	}
	if g.chance(0.2) {
		term.MatchFields = several(g, 2, func() corev1.NodeSelectorRequirement {
			op := pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
			return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: op, Values: []string{g.nodeName()}}
		})
	}
	return term
}

func (g *generator) nodeRequirement() corev1.NodeSelectorRequirement {
	switch g.IntN(4) {
	case 0:
		return corev1.NodeSelectorRequirement{Key: pick(g, "disk", "rack", "absent"), Operator: pick(g, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)}
	case 1:
		bound := strconv.Itoa(g.IntN(6))
		if g.chance(0.03) {
			bound = "many"
		}
		return corev1.NodeSelectorRequirement{Key: "generation", Operator: pick(g, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{bound}}
	default:
		values := map[string][]string{corev1.LabelTopologyZone: zones, "disk": {"ssd", "hdd"}, "rack": {"r0", "r1", "r2"}, corev1.LabelHostname: {g.nodeName()}}
		key := pick(g, topologyKeys...)
		op := pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
		return corev1.NodeSelectorRequirement{Key: key, Operator: op, Values: several(g, 3, func() string { return pick(g, values[key]...) })}
	}
}

func pinTo(spec *corev1.PodSpec, node string) {
	affinity := nodeAffinityOf(spec)
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}
	}
}
