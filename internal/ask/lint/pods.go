package lint

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
)

// A podRule is a rule that selects other pods.
type podRule string

const (
	spread       podRule = "spread"
	affinity     podRule = "affinity"
	antiAffinity podRule = "anti-affinity"
)

func (l *linter) checkPodRules(spec *v1.PodSpec) {
	for _, c := range spec.TopologySpreadConstraints {
		l.checkTopologyKey(spread, c.TopologyKey, c.WhenUnsatisfiable == v1.DoNotSchedule)
		if s := c.LabelSelector; s == nil || len(s.MatchLabels)+len(s.MatchExpressions)+len(c.MatchLabelKeys) == 0 {
			l.note(NoLabelSelector, "the spread by %s has no labelSelector, or an empty one, so it counts no pods and spreads nothing", c.TopologyKey)
		} else {
			l.checkSelector(spread, v1.PodAffinityTerm{LabelSelector: s})
		}
	}
	for _, rule := range []podRule{affinity, antiAffinity} {
		required, preferred := podspec.AffinityTerms(spec, rule == antiAffinity)
		if required == nil {
			continue
		}
		for _, term := range *required {
			l.checkTerm(rule, term, true)
		}
		for _, term := range *preferred {
			l.checkTerm(rule, term.PodAffinityTerm, false)
		}
	}
}

// checkTopologyKey lets a mere preference for a well-known key pass, since such manifests are also meant for clusters without zones.
func (l *linter) checkTopologyKey(rule podRule, key string, required bool) {
	if l.labels[key] != nil || len(l.labels) == 0 {
		return
	}
	meant, found := l.labels.CorrectKey(key)
	switch {
	case !required && kube.TopologyLevel(key) != key:
	case found:
		l.note(UnknownTopologyKey, "no node has the topologyKey %s of the %s; did you mean %s?", key, rule, meant)
	default:
		l.note(UnknownTopologyKey, "no node has the topologyKey %s of the %s", key, rule)
	}
}

func (l *linter) checkTerm(rule podRule, term v1.PodAffinityTerm, required bool) {
	l.checkTopologyKey(rule, term.TopologyKey, required)
	if term.LabelSelector == nil {
		l.note(NoLabelSelector, "the %s term has no labelSelector, so it matches no pod", rule)
		return
	}
	l.checkSelector(rule, term)
}

func (l *linter) checkSelector(rule podRule, term v1.PodAffinityTerm) {
	selector, namespace := labelindex.Selector(term.LabelSelector), l.workload.Namespace
	if selector.Matches(l.own) && lookup.InScope(l.cluster, term, namespace, namespace) {
		return
	}
	if l.pods == nil {
		l.pods = labelindex.OfPods(l.cluster.SamplePods())
	}
	pods := l.pods.Matching(selector)
	if len(pods) == 0 {
		if meant, ok := l.pods.CorrectSelector(term.LabelSelector); ok && len(l.pods.Matching(labelindex.Selector(meant))) > 0 {
			l.note(PodLabelTypo, "the %s selects %s, which no pod has; did you mean %s?", rule, selector, labelindex.Selector(meant))
		}
	} else if rule == affinity && !slices.ContainsFunc(pods, func(p *v1.Pod) bool { return lookup.InScope(l.cluster, term, namespace, p.Namespace) }) {
		l.note(WrongNamespace, "%s", phrase.MissedNamespace(term, namespace, pods[0]))
	}
}
