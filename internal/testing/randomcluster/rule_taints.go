package randomcluster

import (
	corev1 "k8s.io/api/core/v1"
)

var (
	taintKeys = []string{"dedicated", "spot", "draining"}
	effects   = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectPreferNoSchedule}
)

func init() {
	podParts = append(podParts, podPart{3, (*generator).addTolerations})
	nodeParts = append(nodeParts, (*generator).taintNode)
}

func (g *generator) addTolerations(_ *corev1.Pod, spec *corev1.PodSpec) {
	spec.Tolerations = several(g, 3, func() corev1.Toleration {
		t := corev1.Toleration{Key: pick(g, pick(g, taintKeys...), pick(g, taintKeys...), corev1.TaintNodeUnschedulable), Effect: pick(g, "", pick(g, effects...))}
		switch g.IntN(8) {
		case 0:
			t.Key, t.Operator = "", corev1.TolerationOpExists
		case 1, 2, 3:
			t.Operator = corev1.TolerationOpExists
		case 4:
			t.Operator, t.Value = corev1.TolerationOpGt, "1"
		default:
			t.Operator, t.Value = pick(g, "", corev1.TolerationOpEqual), pick(g, "", "yes")
		}
		return t
	})
}

func (g *generator) taintNode(node *corev1.Node) {
	node.Spec.Unschedulable = g.chance(g.density / 3)
	node.Spec.Taints = nil
	for _, key := range taintKeys {
		if g.chance(g.density / 2) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: pick(g, "", "yes", "5"), Effect: pick(g, effects...)})
		}
	}
}
