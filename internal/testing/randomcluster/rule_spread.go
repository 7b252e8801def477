package randomcluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func init() {
	podParts = append(podParts, podPart{2, (*generator).addSpread})
}

func (g *generator) addSpread(pod *corev1.Pod, spec *corev1.PodSpec) {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(g, nil, ptr.To(corev1.NodeInclusionPolicyHonor), ptr.To(corev1.NodeInclusionPolicyIgnore))
	}
	spec.TopologySpreadConstraints = several(g, 3, func() corev1.TopologySpreadConstraint {
		c := corev1.TopologySpreadConstraint{
			TopologyKey: pick(g, topologyKeys...), MaxSkew: pick[int32](g, 1, 1, 2, 5), LabelSelector: g.podSelector(pod),
			WhenUnsatisfiable:  pick(g, corev1.DoNotSchedule, corev1.ScheduleAnyway),
			NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		if c.WhenUnsatisfiable == corev1.DoNotSchedule && g.chance(0.2) {
			c.MinDomains = ptr.To(1 + g.Int32N(5))
		}
		if g.chance(0.2) {
			c.MatchLabelKeys = []string{pick(g, "revision", "tier", "absent")}
		}
		return c
	})
	// The API server refuses two constraints of one sort for one key.
	seen := map[string]bool{}
	spec.TopologySpreadConstraints = slices.DeleteFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		sort := c.TopologyKey + " " + string(c.WhenUnsatisfiable)
		defer func() { seen[sort] = true }()
		return seen[sort]
	})
}
