package engine

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// NodeAffinity applies a pod's nodeSelector and node affinity, and the profile's addedAffinity.
const NodeAffinity = "NodeAffinity"

// Its blockers.
const (
	NodeSelectorLabel BlockerKind = "NodeSelectorLabel" // Requirement
	NodeAffinityLabel BlockerKind = "NodeAffinityLabel" // Requirement, Index: the term that is nearest to matching
	NodeAffinityName  BlockerKind = "NodeAffinityName"  // Requirement, Index
	NodeAffinityVoid  BlockerKind = "NodeAffinityVoid"  // no term can match any node
	EnforcedAffinity  BlockerKind = "EnforcedAffinity"  // Requirement, of the profile's addedAffinity
)

var nodeAffinityRule = rule{
	name:       NodeAffinity,
	points:     PreFilter | Filter | PreScore | Score,
	weight:     2,
	podFields:  []*podField{&nodeAffinityField, &pinField},
	preFilter:  narrowToNamedNodes,
	filter:     filterNodeAffinity,
	score:      scoreNodeAffinity,
	scoreError: func(a *attempt) error { return a.shape.nodeAffinity.preferredError },
}

var (
	nodeAffinityField = podField{
		fingerprint: writeNodeAffinity,
		compile: func(_ *Engine, s *shape, p *podInfo) error {
			s.nodeAffinity = compileNodeAffinity(&p.obj.Spec, p.pin != "")
			return nil
		},
	}
	// Each pod of a DaemonSet names its node. That name is kept out of the shape, so that they still share one.
	pinField = podField{
		perPod: func(p *podInfo) bool {
			p.pin = pinOf(p.obj)
			return p.pin != ""
		},
		readOnUse: true,
	}
)

func writeNodeAffinity(f *fingerprinter, p *podInfo) {
	spec := &p.obj.Spec
	f.pairs(spec.NodeSelector)
	if !f.flag(spec.Affinity != nil && spec.Affinity.NodeAffinity != nil) {
		return
	}
	if required := requiredNodeAffinity(spec); f.flag(required != nil) {
		f.length(len(required.NodeSelectorTerms))
		for _, term := range required.NodeSelectorTerms {
			f.nodeRequirements(term.MatchExpressions)
			if !f.flag(p.pin != "") {
				f.nodeRequirements(term.MatchFields)
			}
		}
	}
	preferred := spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	f.length(len(preferred))
	for _, term := range preferred {
		f.number(int64(term.Weight))
		f.nodeRequirements(term.Preference.MatchExpressions)
		f.nodeRequirements(term.Preference.MatchFields)
	}
}

const (
	reasonNodeAffinity     = "node(s) didn't match Pod's node affinity/selector"
	reasonEnforcedAffinity = "node(s) didn't match scheduler-enforced node affinity"
)

// nodeAffinity is a shape's nodeSelector and node affinity.
type nodeAffinity struct {
	selector nodeTerm
	required *nodeSelector
	// pinned means that required leaves out the node's name, which each pod has as its pin.
	pinned bool
	// Otherwise, if every term requires a name, those are all the names that could match.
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

// addedAffinity is a profile's AddedAffinity, compiled.
type addedAffinity struct {
	required  *nodeSelector
	preferred []preference
}

func (p *profile) addedAffinity() *addedAffinity {
	if p.added == nil {
		p.added = &addedAffinity{}
		if a := p.AddedAffinity; a != nil {
			p.added.required = compileNodeSelector(a.RequiredDuringSchedulingIgnoredDuringExecution)
			p.added.preferred = compilePreferences(a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
	return p.added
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

func compileNodeAffinity(spec *corev1.PodSpec, pinned bool) nodeAffinity {
	r := nodeAffinity{required: compileNodeSelector(requiredNodeAffinity(spec)), pinned: pinned}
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

func narrowToNamedNodes(a *attempt) *Blocker {
	switch r := &a.shape.nodeAffinity; {
	case r.pinned:
		a.narrowTo([]string{a.pod.pin}, NodeAffinity)
	case r.byName && len(r.names) == 0:
		return &Blocker{Kind: NodeAffinityVoid, Reason: "pod affinity terms conflict"}
	case r.byName:
		a.narrowTo(r.names, NodeAffinity)
	}
	return nil
}

// selectedNodes returns the nodes that the shape's own selector and required affinity allow, whatever its pin.
func (a *attempt) selectedNodes() nodeset.Set {
	r := &a.shape.nodeAffinity
	nodes := a.layout.matchingTerm(&r.selector)
	if r.required != nil {
		nodes.And(a.layout.matching(r.required))
	}
	return nodes
}

// terms returns those by which selectedNodes goes.
func (r *nodeAffinity) terms() []nodeTerm {
	if r.required == nil {
		return []nodeTerm{r.selector}
	}
	return append([]nodeTerm{r.selector}, r.required.terms...)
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

	// What its blockers read of a node, once listedReads is set.
	topologies             []*topology
	readsName, listedReads bool
}

func filterNodeAffinity(a *attempt) filter {
	r, added := &a.shape.nodeAffinity, a.profile.addedAffinity().required
	if len(r.selector.labels) == 0 && r.required == nil && added == nil {
		return nil
	}
	f := &nodeAffinityFilter{attempt: a, enforced: a.layout.all, selected: a.selectedNodes()}
	if added != nil {
		f.enforced = a.layout.matching(added)
	}
	if a.layout.noCaches {
		return plainNodeAffinityFilter{f}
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

// A plainNodeAffinityFilter checks a node by its object, where a nodeAffinityFilter looks it up in a set.
type plainNodeAffinityFilter struct{ *nodeAffinityFilter }

func (f plainNodeAffinityFilter) check(n *node, v *verdict) {
	r := &f.attempt.shape.nodeAffinity
	if !f.attempt.profile.addedAffinity().required.allows(n) {
		v.rejectUnresolvable(reasonEnforcedAffinity)
	} else if !r.selector.matches(n) || !r.required.allows(n) || f.pinnedElsewhere(n) {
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

func (f *nodeAffinityFilter) divide(d *division) {
	d.by(f.enforced, f.selected)
	if n := d.layout.find(f.attempt.pod.pin); n != nil {
		d.apart.Add(n.index)
	}
}

func (f *nodeAffinityFilter) obstacle(evictable) obstacle {
	r, added, pin := &f.attempt.shape.nodeAffinity, f.attempt.profile.addedAffinity().required, f.attempt.pod.pin
	return func(n *node) bool {
		return pin != "" && pin != n.name || !r.selector.matches(n) || !r.required.allows(n) || !added.allows(n)
	}
}

func (f *nodeAffinityFilter) writeObstacle(a *attempt, key *fingerprinter) {
	key.text(a.pod.pin)
	writeNodeAffinity(key, &a.pod.podInfo)
}

func (f *nodeAffinityFilter) fingerprint(n *node, key *fingerprinter) {
	if !f.listedReads {
		f.listReads()
	}
	key.flag(f.pinnedElsewhere(n))
	for _, t := range f.topologies {
		key.number(int64(t.domainOf[n.index]))
	}
	if f.readsName {
		key.text(n.name)
	}
}

func (f *nodeAffinityFilter) listReads() {
	terms := f.attempt.shape.nodeAffinity.terms()
	if added := f.attempt.profile.addedAffinity().required; added != nil {
		terms = append(terms, added.terms...)
	}
	for _, term := range terms {
		for i := range term.labels {
			f.topologies = appendNew(f.topologies, f.attempt.layout.topology(term.labels[i].Key))
		}
		f.readsName = f.readsName || len(term.fields) > 0
	}
	f.listedReads = true
}

func (f *nodeAffinityFilter) explain(n *node) []Blocker {
	r := &f.attempt.shape.nodeAffinity
	blockers := unmetRequirements(&r.selector, n, "nodeSelector", NodeSelectorLabel)
	if r.required != nil {
		blockers = append(blockers, nearestTerm(r.required, n, "node affinity", NodeAffinityLabel)...)
	}
	if f.pinnedElsewhere(n) {
		pin := isIn(metav1.ObjectNameField, f.attempt.pod.pin)
		blockers = append(blockers, Blocker{Kind: NodeAffinityName, Requirement: &pin, Detail: "node affinity needs " + DescribeRequirement(&pin)})
	}
	for i := range blockers {
		blockers[i].Reason = reasonNodeAffinity
	}
	if added := f.attempt.profile.addedAffinity().required; added != nil {
		for _, b := range nearestTerm(added, n, "the scheduler's addedAffinity", EnforcedAffinity) {
			b.Kind, b.Reason = EnforcedAffinity, reasonEnforcedAffinity
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// nearestTerm returns what the node lacks for the term that it comes closest to matching.
func nearestTerm(s *nodeSelector, n *node, source string, kind BlockerKind) []Blocker {
	nearest, found := []Blocker{{Kind: NodeAffinityVoid, Detail: source + " has no term that any node can match"}}, false
	for i := range s.terms {
		if s.terms[i].matchesNothing {
			continue
		}
		if unmet := unmetRequirements(&s.terms[i], n, source, kind); !found || len(unmet) < len(nearest) {
			for j := range unmet {
				unmet[j].Index = i
			}
			nearest, found = unmet, true
		}
	}
	return nearest
}

func unmetRequirements(term *nodeTerm, n *node, source string, kind BlockerKind) (blockers []Blocker) {
	for i := range term.labels {
		if r := &term.labels[i]; !labelsMeet(n.obj.Labels, r) {
			has := "has no such label"
			if value, ok := n.obj.Labels[r.Key]; ok {
				has = "has " + r.Key + "=" + value
			}
			blockers = append(blockers, Blocker{Kind: kind, Requirement: r, Detail: source + " needs " + DescribeRequirement(r) + ", " + has})
		}
	}
	for i := range term.fields {
		if r := &term.fields[i]; !nameMeets(n.name, r) {
			blockers = append(blockers, Blocker{Kind: NodeAffinityName, Requirement: r, Detail: source + " needs " + DescribeRequirement(r)})
		}
	}
	return blockers
}

type nodeAffinityScorer struct{ weightedSets }

func scoreNodeAffinity(a *attempt) scorer {
	var s nodeAffinityScorer
	for _, p := range slices.Concat(a.profile.addedAffinity().preferred, a.shape.nodeAffinity.preferred) {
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
