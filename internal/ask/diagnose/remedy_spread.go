package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func (t *trouble) spreadRemedies(b *engine.Blocker, group []*miss) (remedies []remedy) {
	key, noun := b.TopologyKey, domainNoun(b.TopologyKey)
	if b.Kind == engine.SpreadLabelMissing {
		if value := t.emptiestDomain(key); value != "" {
			remedies = t.setLabelRemedies(key, value, group)
		}
	}
	if b.Index < 0 {
		return remedies
	}
	constraint := t.pod.Spec.TopologySpreadConstraints[b.Index]
	onConstraint := func(edit func(*v1.TopologySpreadConstraint)) func(*v1.PodSpec) {
		return func(spec *v1.PodSpec) {
			for i := range spec.TopologySpreadConstraints {
				if c := &spec.TopologySpreadConstraints[i]; c.TopologyKey == key && c.WhenUnsatisfiable == v1.DoNotSchedule {
					edit(c)
				}
			}
		}
	}
	add := func(cost cost, does, givesUp string, edit func(*v1.TopologySpreadConstraint)) {
		remedies = append(remedies, t.editPod(cost, does, givesUp, onConstraint(edit)))
	}
	add(costRelax, fmt.Sprintf("make the %s spread ScheduleAnyway", noun), "the spread becomes a preference", func(c *v1.TopologySpreadConstraint) {
		c.WhenUnsatisfiable, c.MinDomains = v1.ScheduleAnyway, nil
	})
	if b.Kind == engine.SpreadLabelMissing {
		if meant, ok := t.nodeLabels().correctKey(key); ok {
			add(costSlip, fmt.Sprintf("change the topologyKey %s to %s", key, meant), "nothing, if that is the key that was meant",
				func(c *v1.TopologySpreadConstraint) { c.TopologyKey = meant })
		}
		return remedies
	}

	if slices.ContainsFunc(t.survey.misses, func(m *miss) bool { return m.has(engine.UntoleratedTaint, engine.Cordoned) }) {
		add(costSlip+5, fmt.Sprintf("set nodeTaintsPolicy: Honor on the %s spread", noun), "nodes that the pods do not tolerate, cordoned and lost ones too, no longer count",
			func(c *v1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor) })
	}
	if policy := constraint.NodeAffinityPolicy; policy != nil && *policy == v1.NodeInclusionPolicyIgnore {
		add(costRefine, fmt.Sprintf("set nodeAffinityPolicy: Honor on the %s spread", noun), "nodes that the pods do not select no longer count",
			func(c *v1.TopologySpreadConstraint) { c.NodeAffinityPolicy = new(v1.NodeInclusionPolicyHonor) })
	}
	if t.workload.Kind == kinds.Deployment.Name && len(constraint.MatchLabelKeys) == 0 && len(t.predecessors()) > 0 {
		add(costRefine, fmt.Sprintf("add matchLabelKeys: [pod-template-hash] to the %s spread", noun), "each revision is spread by itself",
			func(c *v1.TopologySpreadConstraint) {
				c.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
			})
	}
	if constraint.MinDomains != nil && b.Emptiest.Value == "" {
		add(costTune, fmt.Sprintf("remove minDomains from the %s spread", noun), fmt.Sprintf("the pods may be spread over fewer than %d domains", *constraint.MinDomains),
			func(c *v1.TopologySpreadConstraint) { c.MinDomains = nil })
	}
	target, strongest := t.subject(), b.Skew-int(constraint.MaxSkew)+shortfall(t.workload)
	return append(remedies, remedy{name: "raise maxSkew of the " + noun + " spread", cost: costTune + 5, strongest: strongest, dose: func(strength int) change {
		skew := constraint.MaxSkew + 1 + int32(strength)
		return editing(target, fmt.Sprintf("raise maxSkew of the %s spread from %d to %d", noun, constraint.MaxSkew, skew),
			fmt.Sprintf("one %s may have %d more of the pods than another", noun, skew),
			onConstraint(func(c *v1.TopologySpreadConstraint) { c.MaxSkew = skew }))
	}})
}

// emptiestDomain returns the value of a topology key under which a node would help the pod most, or "" if no node has the key.
func (t *trouble) emptiestDomain(key string) string {
	value := ""
	for _, m := range t.survey.misses {
		for _, b := range m.blockers {
			if b.Kind == engine.SpreadSkewed && b.TopologyKey == key && b.Emptiest.Value != "" {
				return b.Emptiest.Value
			}
		}
		value = cmp.Or(value, get[*v1.Node](t.cluster, "", m.node).Labels[key])
	}
	return value
}
