package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// The actions on a pod's nodeSelector and node affinity.
const (
	CorrectRequirement fix.Action = "CorrectRequirement"
	SelectRelatedValue fix.Action = "SelectRelatedValue"
	DropRequirement    fix.Action = "DropRequirement"
	DropNodeAffinity   fix.Action = "DropNodeAffinity"
)

// selectionCandidates change the nodes to suit a requirement, or the requirement to suit the nodes.
func selectionCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	if b.Kind == engine.NodeAffinityVoid {
		return []fix.Candidate{dropNodeAffinity(p)}
	}
	r := b.Requirement
	if r == nil {
		return nil
	}
	_, misspelt := p.Nodes.Labels().CorrectRequirement(r)
	switch value, needsLabel := SatisfyingValue(r); {
	case b.Kind == engine.NodeAffinityName, misspelt && b.Kind != engine.EnforcedAffinity && originOf(p, r) == "":
	case needsLabel:
		candidates = labelNodes(p, r.Key, value, group)
	default:
		candidates = unlabelNodes(p, r.Key, group)
	}
	if b.Kind == engine.EnforcedAffinity {
		return candidates
	}
	wanted, from := engine.DescribeRequirement(r), string(sourceOf(b))
	does := fmt.Sprintf("drop %s from the %s", wanted, from)
	candidates = append(candidates, correctRequirement(p, b.Kind, r)...)
	if terms := requiredTerms(&p.Pod.Spec); sourceOf(b) == nodeAffinity && len(terms) > 1 && b.Index >= 0 {
		for _, term := range terms {
			for i := range term.MatchExpressions {
				candidates = append(candidates, correctRequirement(p, b.Kind, &term.MatchExpressions[i])...)
			}
		}
		// A term that asks for nothing would match every node, whatever the other terms say.
		if describeTerm(terms[b.Index]) == wanted {
			return append(candidates, dropNodeAffinity(p))
		}
	}
	drop := fix.EditSpec(p.Target(), does, fix.Loses("the pods may run on nodes without %s", wanted), func(spec *v1.PodSpec) { replaceRequirement(spec, b.Kind, r, nil) })
	if key := strings.TrimPrefix(r.Key, "beta."); key == v1.LabelOSStable || key == v1.LabelArchStable {
		drop.Warning = otherPlatform
	}
	return append(candidates, fix.Single(DropRequirement.On(from, wanted), fix.CostRelax, drop))
}

func dropNodeAffinity(p *problem.Problem) fix.Candidate {
	return fix.EditPod(p, DropNodeAffinity.On(), fix.CostRelax, "remove the required node affinity", fix.Loses("the pods may run on any node"),
		func(spec *v1.PodSpec) {
			editNodeTerms(spec, func(term *v1.NodeSelectorTerm) { *term = v1.NodeSelectorTerm{} })
		})
}

// correctRequirement proposes the label that the nodes have, if a requirement misses it narrowly.
func correctRequirement(p *problem.Problem, kind engine.BlockerKind, r *v1.NodeSelectorRequirement) []fix.Candidate {
	action, cost := CorrectRequirement, fix.CostTypo
	meant, ok := p.Nodes.Labels().CorrectRequirement(r)
	if !ok && r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
		if related := p.Nodes.Labels().Related(r.Key, r.Values[0]); len(related) > 0 {
			action, cost, ok, meant.Values = SelectRelatedValue, fix.CostTune, true, related[:1]
		}
	}
	if !ok {
		return nil
	}
	wanted, from := engine.DescribeRequirement(r), string(sourceOf(&engine.Blocker{Kind: kind}))
	return []fix.Candidate{fix.EditPod(p, action.On(from, wanted), cost,
		fmt.Sprintf("change %s to %s in the %s", wanted, engine.DescribeRequirement(&meant), from), fix.IfMeant("label"),
		func(spec *v1.PodSpec) { replaceRequirement(spec, kind, r, &meant) })}
}

// SatisfyingValue returns a value with which a node meets a requirement, or false if the node meets it by lacking the label.
func SatisfyingValue(r *v1.NodeSelectorRequirement) (value string, needsLabel bool) {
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
