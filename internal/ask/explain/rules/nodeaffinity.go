package rules

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var nodeSelection = rule{
	kinds: selectionKinds, together: true, place: placeSelection,
	clause: selectionClause, generalClause: voidSelectionClause, candidates: selectionCandidates,
}

var selectionKinds = []engine.BlockerKind{
	engine.NodeSelectorLabel, engine.NodeAffinityLabel, engine.NodeAffinityName, engine.EnforcedAffinity, engine.NodeAffinityVoid,
}

// The actions on a pod's nodeSelector and node affinity.
const (
	CorrectRequirement fix.Action = "CorrectRequirement"
	DropRequirement    fix.Action = "DropRequirement"
	DropNodeAffinity   fix.Action = "DropNodeAffinity"
)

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
	terms := map[int]bool{}
	for _, group := range p.Fit.Groups {
		for _, b := range group[0].Blockers {
			if b.Requirement == nil || group[0].Ineligible {
				continue
			}
			if needs = append(needs, engine.DescribeRequirement(b.Requirement)); sourceOf(&b) != sourceOf(o.Blocker) {
				subject = "the pod"
			}
			terms[b.Index] = terms[b.Index] || b.Kind == engine.NodeAffinityLabel
		}
	}
	needs = lists.Distinct(needs)
	wanted := phrase.Some(needs) + originOf(p, o.Requirement)
	if len(terms) > 1 {
		wanted = "a node that matches one of its terms (" + phrase.Some(needs) + ")"
	}
	if matching := p.Fit.NodesWithout(selectionKinds...); len(matching) > 0 {
		return fmt.Sprintf("%s needs %s, which leaves only %s", subject, wanted, phrase.Nodes(matching))
	}
	if p.Pod.Spec.NodeName != "" {
		return fmt.Sprintf("%s needs %s, which that node lacks", subject, wanted)
	}
	for _, b := range o.Nodes[0].Blockers {
		if r := b.Requirement; r != nil && !slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return m.Like(&b) == nil }) {
			return fmt.Sprintf("the pod's %s needs %s%s, which no node has%s", sourceOf(&b), engine.DescribeRequirement(r), originOf(p, r), whatNodesHave(p, r))
		}
	}
	return fmt.Sprintf("%s needs %s, and no node meets it all (%s, the nearest, fails on %s)", subject, wanted, o.Nodes[0].Node, engine.DescribeRequirement(o.Requirement))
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
		return fmt.Sprintf(" (%s is %s)", r.Key, phrase.AnyOf(values))
	}
	return ""
}

// selectionCandidates change the nodes to suit a requirement, or the requirement to suit the nodes.
func selectionCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	if b.Kind == engine.NodeAffinityVoid {
		return []fix.Candidate{fix.EditPod(p, DropNodeAffinity.On(), fix.CostRelax, "remove the required node affinity", fix.Loses("the pods may run on any node"),
			func(spec *v1.PodSpec) {
				editNodeTerms(spec, func(term *v1.NodeSelectorTerm) { *term = v1.NodeSelectorTerm{} })
			})}
	}
	r := b.Requirement
	if r == nil {
		return nil
	}
	switch value, needsLabel := satisfyingValue(r); {
	case b.Kind == engine.NodeAffinityName:
	case needsLabel:
		candidates = labelNodes(p, r.Key, value, group)
	default:
		candidates = unlabelNodes(p, r.Key, group)
	}
	if b.Kind == engine.EnforcedAffinity {
		return candidates
	}
	wanted, from := engine.DescribeRequirement(r), string(sourceOf(b))
	if meant, ok := p.Nodes.Labels().CorrectRequirement(r); ok {
		candidates = append(candidates, fix.EditPod(p, CorrectRequirement.On(from, wanted), fix.CostTypo,
			fmt.Sprintf("change %s to %s in the %s", wanted, engine.DescribeRequirement(&meant), from), fix.IfMeant("label"),
			func(spec *v1.PodSpec) { replaceRequirement(spec, b.Kind, r, &meant) }))
	}
	return append(candidates, fix.EditPod(p, DropRequirement.On(from, wanted), fix.CostRelax,
		fmt.Sprintf("drop %s from the %s", wanted, from), fix.Loses("the pods may run on nodes without %s", wanted),
		func(spec *v1.PodSpec) { replaceRequirement(spec, b.Kind, r, nil) }))
}

// satisfyingValue returns a value with which a node meets a requirement, or false if the node meets it by lacking the label.
func satisfyingValue(r *v1.NodeSelectorRequirement) (value string, needsLabel bool) {
	if len(r.Values) == 0 {
		return "true", r.Operator == v1.NodeSelectorOpExists
	}
	bound, _ := strconv.ParseInt(r.Values[0], 10, 64)
	switch r.Operator {
	case v1.NodeSelectorOpGt:
		return strconv.FormatInt(bound+1, 10), true
	case v1.NodeSelectorOpLt:
		return strconv.FormatInt(bound-1, 10), true
	}
	return r.Values[0], r.Operator == v1.NodeSelectorOpIn
}

// replaceRequirement replaces a requirement, or drops it if the replacement is nil.
func replaceRequirement(spec *v1.PodSpec, kind engine.BlockerKind, old, replacement *v1.NodeSelectorRequirement) {
	if kind == engine.NodeSelectorLabel {
		if value, has := spec.NodeSelector[old.Key]; has && slices.Contains(old.Values, value) {
			delete(spec.NodeSelector, old.Key)
			if replacement != nil {
				spec.NodeSelector[replacement.Key] = replacement.Values[0]
			}
		}
		return
	}
	replace := func(list []v1.NodeSelectorRequirement) (changed []v1.NodeSelectorRequirement) {
		for _, r := range list {
			if r.Key != old.Key || r.Operator != old.Operator || !slices.Equal(lists.Distinct(r.Values), lists.Distinct(old.Values)) {
				changed = append(changed, r)
			} else if replacement != nil {
				changed = append(changed, *replacement)
			}
		}
		return changed
	}
	editNodeTerms(spec, func(term *v1.NodeSelectorTerm) {
		term.MatchExpressions, term.MatchFields = replace(term.MatchExpressions), replace(term.MatchFields)
	})
}

// editNodeTerms edits each term of the required node affinity. An empty term matches no node,
// so if the edit leaves one, the whole required affinity is removed.
func editNodeTerms(spec *v1.PodSpec, edit func(*v1.NodeSelectorTerm)) {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return
	}
	affinity := spec.Affinity.NodeAffinity
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		if edit(&terms[i]); len(terms[i].MatchExpressions)+len(terms[i].MatchFields) == 0 {
			affinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
		}
	}
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil && len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 0 {
		spec.Affinity.NodeAffinity = nil
	}
	if *spec.Affinity == (v1.Affinity{}) {
		spec.Affinity = nil
	}
}
