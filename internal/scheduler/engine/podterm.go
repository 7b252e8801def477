package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/release"
)

// podAffinity is a shape's pod affinity and anti-affinity, each list in the pod's order.
type podAffinity struct {
	affinity, antiAffinity, preferred []*podTerm
	// affinityTargets are the pods that satisfy the required affinity: those that match all of its terms.
	affinityTargets *selector
}

// A podTerm is an affinity term, and the set of placed pods that carry it.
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

func writePodAffinity(f *fingerprinter, p *podInfo) {
	affinity := p.obj.Spec.Affinity
	if !f.flag(affinity != nil) {
		return
	}
	// A term that names no namespace means the pod's.
	f.text(p.obj.Namespace)
	if a := affinity.PodAffinity; f.flag(a != nil) {
		writePodTerms(f, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAntiAffinity; f.flag(a != nil) {
		writePodTerms(f, a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func writePodTerms(f *fingerprinter, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	f.length(len(required))
	for i := range required {
		writePodTerm(f, &required[i])
	}
	f.length(len(preferred))
	for i := range preferred {
		f.number(int64(preferred[i].Weight))
		writePodTerm(f, &preferred[i].PodAffinityTerm)
	}
}

// writePodTerm leaves out matchLabelKeys, which the API server has already joined to the selector.
func writePodTerm(f *fingerprinter, term *corev1.PodAffinityTerm) {
	f.text(term.TopologyKey)
	f.selector(term.LabelSelector)
	f.texts(term.Namespaces)
	f.selector(term.NamespaceSelector)
}

func compilePodAffinity(e *Engine, s *shape, p *podInfo) error {
	pod := p.obj
	if pod.Spec.Affinity == nil {
		return nil
	}
	var parser selectorParser
	include := func(term *corev1.PodAffinityTerm, role termRole, weight int32) *podTerm {
		c, key := clauseOf(pod, term, &parser), podTermKey{term.TopologyKey, role, int64(weight)}
		t := e.podTerm(c, key)
		t.include(&s.podList)
		// The fault is only in placing this pod. Once it is placed, other pods meet the term as it is written.
		if e.release.Has(release.NegatedNamespaceSelectorMatchesAll) && c.namespaceLabels != nil && c.namespaceLabels.Matches(labels.Set{}) {
			c.namespaceLabels = labels.Everything()
			return e.podTerm(c, key)
		}
		return t
	}
	r := &s.podAffinity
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
	return parser.err
}

func clauseOf(pod *corev1.Pod, term *corev1.PodAffinityTerm, parser *selectorParser) clause {
	c := clause{labels: parser.parse(term.LabelSelector), namespaces: term.Namespaces}
	if term.NamespaceSelector != nil {
		c.namespaceLabels = parser.parse(term.NamespaceSelector)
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
