package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

var nodeAffinityRule = rule{name: NodeAffinity, weight: 2, preFilter: narrowToNamedNodes, filter: filterNodeAffinity, score: scoreNodeAffinity}

const (
	reasonNodeAffinity     = "node(s) didn't match Pod's node affinity/selector"
	reasonEnforcedAffinity = "node(s) didn't match scheduler-enforced node affinity"
)

// nodeRules is a shape's nodeSelector and node affinity.
type nodeRules struct {
	selector nodeTerm
	required *nodeSelector
	// pinned means that required leaves out the node's name, which each pod has as its pin.
	pinned bool
	// Otherwise, if every term insists on names, those are all the names that could match.
	byName bool
	names  []string

	preferred []preference
	// preferredError is a preference that the API server accepts but the scheduler cannot parse, such as Gt "abc".
	preferredError error
}

type preference struct {
	term   nodeTerm
	weight int64
}

func requiredNodeAffinity(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// pinOf returns the node name that every required term has as its only field, or "".
func pinOf(pod *corev1.Pod) (pin string) {
	required := requiredNodeAffinity(&pod.Spec)
	if required == nil {
		return ""
	}
	for i, term := range required.NodeSelectorTerms {
		fields := term.MatchFields
		if len(fields) != 1 || !requiresName(fields[0]) || len(fields[0].Values) != 1 || i > 0 && fields[0].Values[0] != pin {
			return ""
		}
		pin = fields[0].Values[0]
	}
	return pin
}

func requiresName(r corev1.NodeSelectorRequirement) bool {
	return r.Key == metav1.ObjectNameField && r.Operator == corev1.NodeSelectorOpIn
}

func compileNodeRules(spec *corev1.PodSpec, pinned bool) nodeRules {
	r := nodeRules{required: compileNodeSelector(requiredNodeAffinity(spec)), pinned: pinned}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		r.selector.labels = append(r.selector.labels, isIn(key, spec.NodeSelector[key]))
	}
	if pinned {
		r.required.ignoreFields()
	} else if r.required != nil {
		r.names, r.byName = r.required.possibleNames()
	}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		terms := spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		r.preferred = compilePreferences(terms)
		if slices.ContainsFunc(r.preferred, func(p preference) bool { return p.term.matchesNothing }) {
			_, r.preferredError = nodeaffinity.NewPreferredSchedulingTerms(terms)
		}
	}
	return r
}

func compilePreferences(terms []corev1.PreferredSchedulingTerm) (preferences []preference) {
	for _, term := range terms {
		preferences = append(preferences, preference{compileNodeTerm(term.Preference), int64(term.Weight)})
	}
	return preferences
}

func (s *nodeSelector) possibleNames() (names []string, byName bool) {
	for _, term := range s.terms {
		first := slices.IndexFunc(term.fields, requiresName)
		if first < 0 {
			return nil, false
		}
		for _, name := range term.fields[first].Values {
			excludes := func(r corev1.NodeSelectorRequirement) bool {
				return requiresName(r) && !slices.Contains(r.Values, name)
			}
			if !slices.ContainsFunc(term.fields, excludes) {
				names = append(names, name)
			}
		}
	}
	return names, len(s.terms) > 0
}

func narrowToNamedNodes(a *attempt) *refusal {
	switch r := &a.shape.nodeRules; {
	case r.pinned:
		a.narrowTo([]string{a.pod.pin}, NodeAffinity)
	case r.byName && len(r.names) == 0:
		return &refusal{reason: "pod affinity terms conflict"}
	case r.byName:
		a.narrowTo(r.names, NodeAffinity)
	}
	return nil
}

// selectedNodes returns the nodes that the shape's own selector and required affinity allow, whatever its pin.
func (a *attempt) selectedNodes() nodeset.Set {
	r := &a.shape.nodeRules
	nodes := a.layout.matchingTerm(&r.selector)
	if r.required != nil {
		nodes.And(a.layout.matching(r.required))
	}
	return nodes
}

// keepPin narrows the set to the pod's pin, if it has one.
func (a *attempt) keepPin(nodes nodeset.Set) {
	if a.pod.pin != "" {
		pin := isIn(metav1.ObjectNameField, a.pod.pin)
		a.layout.keepNamed(nodes, &pin)
	}
}

type nodeAffinityFilter struct {
	attempt            *attempt
	enforced, selected nodeset.Set
	meeting            map[*corev1.NodeSelectorRequirement]nodeset.Set // for explain
}

func filterNodeAffinity(a *attempt) filter {
	r, added := &a.shape.nodeRules, a.profile.addedRequired
	if len(r.selector.labels) == 0 && r.required == nil && added == nil {
		return nil
	}
	f := &nodeAffinityFilter{attempt: a, enforced: a.layout.all, selected: a.selectedNodes()}
	if added != nil {
		f.enforced = a.layout.matching(added)
	}
	return f
}

func (f *nodeAffinityFilter) check(n *node, v *verdict) {
	if !f.enforced.Has(n.index) {
		v.rejectUnresolvable(reasonEnforcedAffinity)
	} else if !f.selected.Has(n.index) || f.pinnedElsewhere(n) {
		v.rejectUnresolvable(reasonNodeAffinity)
	}
}

func (f *nodeAffinityFilter) pinnedElsewhere(n *node) bool {
	pin := f.attempt.pod.pin
	return pin != "" && pin != n.name
}

func (f *nodeAffinityFilter) narrow(nodes nodeset.Set) {
	nodes.And(f.enforced)
	nodes.And(f.selected)
	f.attempt.keepPin(nodes)
}

func (f *nodeAffinityFilter) explain(n *node) []Blocker {
	r := &f.attempt.shape.nodeRules
	blockers := f.unmet(&r.selector, n, "nodeSelector", NodeSelectorLabel)
	if r.required != nil {
		blockers = append(blockers, f.nearestTerm(r.required, n, "node affinity", NodeAffinityLabel)...)
	}
	if f.pinnedElsewhere(n) {
		pin := isIn(metav1.ObjectNameField, f.attempt.pod.pin)
		blockers = append(blockers, Blocker{Kind: NodeAffinityName, Requirement: &pin, Detail: "node affinity needs " + DescribeRequirement(&pin)})
	}
	for i := range blockers {
		blockers[i].Reason = reasonNodeAffinity
	}
	if added := f.attempt.profile.addedRequired; added != nil {
		for _, b := range f.nearestTerm(added, n, "the scheduler's addedAffinity", EnforcedAffinity) {
			b.Kind, b.Reason = EnforcedAffinity, reasonEnforcedAffinity
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// nearestTerm returns what the node lacks for the term that it comes closest to matching.
func (f *nodeAffinityFilter) nearestTerm(s *nodeSelector, n *node, source string, kind BlockerKind) []Blocker {
	nearest, found := []Blocker{{Kind: NodeAffinityVoid, Detail: source + " has no term that any node can match"}}, false
	for i := range s.terms {
		if s.terms[i].matchesNothing {
			continue
		}
		if unmet := f.unmet(&s.terms[i], n, source, kind); !found || len(unmet) < len(nearest) {
			for j := range unmet {
				unmet[j].Index = i
			}
			nearest, found = unmet, true
		}
	}
	return nearest
}

func (f *nodeAffinityFilter) unmet(term *nodeTerm, n *node, source string, kind BlockerKind) (blockers []Blocker) {
	l := f.attempt.layout
	for i := range term.labels {
		if r := &term.labels[i]; !f.meets(n, r, l.keepLabelled) {
			has := "has no such label"
			if value, ok := n.obj.Labels[r.Key]; ok {
				has = "has " + r.Key + "=" + value
			}
			blockers = append(blockers, Blocker{Kind: kind, Requirement: r, Detail: source + " needs " + DescribeRequirement(r) + ", " + has})
		}
	}
	for i := range term.fields {
		if r := &term.fields[i]; !f.meets(n, r, l.keepNamed) {
			blockers = append(blockers, Blocker{Kind: NodeAffinityName, Requirement: r, Detail: source + " needs " + DescribeRequirement(r)})
		}
	}
	return blockers
}

func (f *nodeAffinityFilter) meets(n *node, r *corev1.NodeSelectorRequirement, keep func(nodeset.Set, *corev1.NodeSelectorRequirement)) bool {
	if f.meeting == nil {
		f.meeting = map[*corev1.NodeSelectorRequirement]nodeset.Set{}
	}
	if f.meeting[r] == nil {
		f.meeting[r] = f.attempt.layout.all.Clone()
		keep(f.meeting[r], r)
	}
	return f.meeting[r].Has(n.index)
}

// DescribeRequirement words what a node selector asks for.
func DescribeRequirement(r *corev1.NodeSelectorRequirement) string {
	one, values := len(r.Values) == 1, strings.Join(r.Values, ", ")
	switch op := r.Operator; {
	case op == corev1.NodeSelectorOpExists:
		return "the label " + r.Key
	case op == corev1.NodeSelectorOpDoesNotExist:
		return "no label " + r.Key
	case op == corev1.NodeSelectorOpGt:
		return r.Key + " > " + values
	case op == corev1.NodeSelectorOpLt:
		return r.Key + " < " + values
	case op == corev1.NodeSelectorOpIn && one:
		return r.Key + "=" + values
	case op == corev1.NodeSelectorOpIn:
		return r.Key + " in (" + values + ")"
	case one:
		return r.Key + "!=" + values
	default:
		return r.Key + " not in (" + values + ")"
	}
}

type nodeAffinityScorer struct{ weightedSets }

func scoreNodeAffinity(a *attempt) scorer {
	var s nodeAffinityScorer
	for _, p := range slices.Concat(a.profile.addedPreferred, a.shape.nodeRules.preferred) {
		s.add(a.layout.matchingTerm(&p.term), p.weight)
	}
	if len(s.sets) == 0 {
		return nil
	}
	return &s
}

func (s *nodeAffinityScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	s.addUp(samples, scores)
	scaleToHighest(scores)
}

// preferenceFlaw returns the error that upstream meets once there is more than one node to score.
func (a *attempt) preferenceFlaw() string {
	switch selectorError, p := a.shape.nodeRules.preferredError, a.profile; {
	case selectorError == nil || len(p.Scores) == 0:
	case !p.NoAffinityPreScore:
		return fmt.Sprintf("running PreScore plugin %q: %v", NodeAffinity, selectorError)
	case slices.ContainsFunc(p.Scores, func(w Weight) bool { return w.Name == NodeAffinity }):
		return fmt.Sprintf("running Score plugins: plugin %q failed with: %v", NodeAffinity, selectorError)
	}
	return ""
}
