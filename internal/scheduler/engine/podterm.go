package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// podRules is a shape's pod affinity and anti-affinity, each list in the pod's order.
type podRules struct {
	affinity, antiAffinity, preferred []*podTerm
	// affinityTargets are the pods that satisfy the required affinity: those that match all of its terms.
	affinityTargets *selector
}

// A podTerm is an affinity term, and the census of the placed pods that carry it.
type podTerm struct {
	podSet
	podTermKey
	selector *selector
}

type podTermKey struct {
	topologyKey string
	role        termRole
	weight      int64 // of a preference; negative for anti-affinity
}

type termRole int

const (
	requires termRole = iota
	forbids
	prefers
)

func (e *Engine) compilePodRules(s *shape, pod *corev1.Pod) {
	if pod.Spec.Affinity == nil {
		return
	}
	include := func(term *corev1.PodAffinityTerm, role termRole, weight int32) *podTerm {
		t := e.podTerm(s.clause(pod, term), podTermKey{term.TopologyKey, role, int64(weight)})
		t.include(&s.podList)
		return t
	}
	r := &s.podRules
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		var clauses []clause
		for _, term := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			t := include(&term, requires, 0)
			r.affinity, clauses = append(r.affinity, t), append(clauses, t.selector.clauses...)
		}
		if clauses != nil {
			r.affinityTargets = e.catalog.selector(clauses...)
		}
		for _, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			r.preferred = append(r.preferred, include(&term.PodAffinityTerm, prefers, term.Weight))
		}
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		for _, term := range a.RequiredDuringSchedulingIgnoredDuringExecution {
			r.antiAffinity = append(r.antiAffinity, include(&term, forbids, 0))
		}
		for _, term := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			r.preferred = append(r.preferred, include(&term.PodAffinityTerm, prefers, -term.Weight))
		}
	}
}

func (s *shape) clause(pod *corev1.Pod, term *corev1.PodAffinityTerm) clause {
	c := clause{labels: s.parse(term.LabelSelector), namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		c.namespaceLabels = s.parse(term.NamespaceSelector)
	} else if len(c.namespaces) == 0 {
		c.namespaces = []string{pod.Namespace}
	}
	return c
}

func (e *Engine) podTerm(c clause, key podTermKey) *podTerm {
	s := e.catalog.selector(c)
	if at := slices.IndexFunc(s.terms, func(t *podTerm) bool { return t.podTermKey == key }); at >= 0 {
		return s.terms[at]
	}
	t := &podTerm{podTermKey: key, selector: s}
	s.terms = append(s.terms, t)
	e.generation++
	return t
}

// termsSelectingPod returns the terms, of any pod, that select the attempt's pods.
func (a *attempt) termsSelectingPod() (terms []*podTerm) {
	for _, s := range a.labelSet.selectors {
		terms = append(terms, s.terms...)
	}
	return terms
}

func (a *attempt) countBy(c *podSet, topologyKey string) *domainCounts {
	return a.layout.domainCounts(c, scope{topology: a.layout.topology(topologyKey)})
}
