package lint

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

func (l *linter) checkNodeRules(spec *v1.PodSpec) {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		l.checkRequirement("nodeSelector", v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}})
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		var terms []v1.NodeSelectorTerm
		if required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			terms = slices.Clone(required.NodeSelectorTerms)
		}
		for _, preferred := range spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.Preference)
		}
		for _, term := range terms {
			for _, requirement := range term.MatchExpressions {
				l.checkRequirement("node affinity", requirement)
			}
		}
	}
	for _, t := range spec.Tolerations {
		if key, ok := suggest.Meant(t.Key, l.taints); ok {
			l.note(TolerationTypo, "no node has the tolerated taint %s; did you mean %s?", t.Key, key)
		} else if value, ok := suggest.Meant(t.Value, l.taints[t.Key]); ok && t.Value != "" {
			l.note(TolerationTypo, "no node has the tolerated taint %s=%s; did you mean %s=%s?", t.Key, t.Value, t.Key, value)
		}
	}
}

func (l *linter) checkRequirement(rule string, requirement v1.NodeSelectorRequirement) {
	written := engine.DescribeRequirement(&requirement)
	meant, known := l.corrected[written]
	if !known {
		if corrected, ok := l.labels.CorrectRequirement(&requirement); ok {
			meant = engine.DescribeRequirement(&corrected)
		}
		l.corrected[written] = meant
	}
	if meant != "" {
		l.note(NodeLabelTypo, "the %s has %s, which no node spells that way; did you mean %s?", rule, written, meant)
	}
}
