package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var nodeSelection = rule{
	kinds: selectionKinds, together: true, place: placeSelection,
	clause: selectionClause, details: selectionDetails, leaves: "that the pod selects",
	generalClause: voidSelectionClause, candidates: selectionCandidates,
}

var selectionKinds = []engine.BlockerKind{
	engine.NodeSelectorLabel, engine.NodeAffinityLabel, engine.NodeAffinityName, engine.EnforcedAffinity, engine.NodeAffinityVoid,
}

// A source is where a requirement on nodes is written.
type source string

const (
	nodeSelector  source = "nodeSelector"
	nodeAffinity  source = "node affinity"
	addedAffinity source = "scheduler's addedAffinity"
)

func sourceOf(b *engine.Blocker) source {
	switch b.Kind {
	case engine.NodeSelectorLabel:
		return nodeSelector
	case engine.EnforcedAffinity:
		return addedAffinity
	}
	return nodeAffinity
}

func voidSelectionClause(*problem.Problem, *engine.Blocker) string {
	return "the node names that the pod's node affinity asks for rule each other out"
}

func selectionClause(p *problem.Problem, o Obstacle) string {
	subject := "the pod's " + string(sourceOf(o.Blocker))
	if o.Kind == engine.EnforcedAffinity {
		subject = "the " + string(addedAffinity)
	}
	if o.Requirement == nil {
		return "the pod's " + o.Detail
	}
	var needs []string
	for _, group := range p.Fit.Groups {
		for _, b := range group[0].Blockers {
			if b.Requirement == nil || group[0].Ineligible {
				continue
			}
			if needs = append(needs, engine.DescribeRequirement(b.Requirement)); sourceOf(&b) != sourceOf(o.Blocker) {
				subject = "the pod"
			}
		}
	}
	wanted, terms := phrase.Some(lists.Distinct(needs))+originOf(p, o.Requirement), alternatives(p, o)
	if len(terms) > 0 {
		wanted = describeTerms(terms)
	}
	if matching := p.Fit.NodesWithout(selectionKinds...); len(matching) > 0 {
		return fmt.Sprintf("%s needs %s, which leaves only %s", subject, wanted, nameNodes(p.Nodes, matching))
	}
	if p.Pod.Spec.NodeName != "" {
		return fmt.Sprintf("%s needs %s, which that node lacks", subject, wanted)
	}
	if b := unmetEverywhere(p, o); b != nil {
		r := b.Requirement
		return fmt.Sprintf("the pod's %s needs %s%s, which no node has%s", sourceOf(b), engine.DescribeRequirement(r), originOf(p, r), whatNodesHave(p, r))
	}
	if len(terms) > 0 && subject != "the pod" {
		return fmt.Sprintf("no node matches any term of the pod's node affinity: %s", wanted)
	}
	return fmt.Sprintf("%s needs %s, and no node meets it all (%s, the nearest, fails on %s)", subject, wanted, o.nearest(), engine.DescribeRequirement(o.Requirement))
}

// unmetEverywhere returns a requirement that the pod cannot do without and that no node meets, or nil.
func unmetEverywhere(p *problem.Problem, o Obstacle) *engine.Blocker {
	for i := range o.Nodes[0].Blockers {
		b := &o.Nodes[0].Blockers[i]
		optional := sourceOf(b) == nodeAffinity && len(alternatives(p, o)) > 0
		if b.Requirement != nil && !optional && !slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return m.Like(b) == nil }) {
			return b
		}
	}
	return nil
}

// alternatives returns the terms of the pod's required node affinity, if there are several and they are in the way.
// The engine tells only of the term that each node comes nearest to.
func alternatives(p *problem.Problem, o Obstacle) []v1.NodeSelectorTerm {
	terms := requiredTerms(&p.Pod.Spec)
	if len(terms) < 2 || p.IsDaemon() || !slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return m.Has(engine.NodeAffinityLabel, engine.NodeAffinityName) }) {
		return nil
	}
	return terms
}

func requiredTerms(spec *v1.PodSpec) []v1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func describeTerm(term v1.NodeSelectorTerm) string {
	var parts []string
	for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		parts = append(parts, engine.DescribeRequirement(&r))
	}
	return cmp.Or(strings.Join(parts, " with "), "an empty term")
}

func describeTerms(terms []v1.NodeSelectorTerm) string {
	var parts []string
	for _, term := range terms {
		parts = append(parts, describeTerm(term))
	}
	return phrase.AnyOf(parts)
}

// selectionDetails tells, of each of several terms, what no node has.
func selectionDetails(p *problem.Problem, o Obstacle) (details []string) {
	const mostTerms = 5
	terms, known := alternatives(p, o), p.Nodes.Labels()
	for i, term := range terms[:min(len(terms), mostTerms)] {
		for _, r := range term.MatchExpressions {
			absent := r.Operator == v1.NodeSelectorOpExists && known[r.Key] == nil ||
				r.Operator == v1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, func(value string) bool { return known[r.Key][value] })
			if absent {
				details = append(details, fmt.Sprintf("no node has %s, which term %d needs%s", engine.DescribeRequirement(&r), i+1, whatNodesHave(p, &r)))
			}
		}
	}
	return details
}

// originOf notes a requirement that the pod got from its RuntimeClass.
func originOf(p *problem.Problem, r *v1.NodeSelectorRequirement) string {
	for _, origin := range p.AdmissionOrigins() {
		if _, adds := origin.NodeSelector[r.Key]; adds && origin.From == admission.SourceRuntimeClass {
			return " (from RuntimeClass " + origin.Name + ")"
		}
	}
	return ""
}

// whatNodesHave notes the label that was probably meant, or else the values that the key has.
func whatNodesHave(p *problem.Problem, r *v1.NodeSelectorRequirement) string {
	labels := p.Nodes.Labels()
	if meant, ok := labels.CorrectRequirement(r); ok {
		return " (the nodes spell it " + engine.DescribeRequirement(&meant) + ")"
	}
	if values := labels.Of(r.Key); len(values) > 0 {
		return " (" + phrase.Agree(len(values), "its only value is ", "its values are ") + phrase.Some(values) + ")"
	}
	return ""
}
