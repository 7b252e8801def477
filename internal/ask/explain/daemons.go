package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// ReachNodes is the action that lets a DaemonSet onto the nodes that their taints keep it from.
const ReachNodes fix.Action = "ReachNodes"

// A skip is some nodes that a DaemonSet's controller passes over, all for the same reasons.
type skip struct {
	// short has the names of the nodes as a sentence gives them.
	nodes, short []string
	reasons      []skipReason
}

type skipReason struct {
	rule string
	// predicate is said of one node, and plural of several.
	predicate, plural string
	taint             *v1.Taint
}

func (s skip) clause(reasons []skipReason) string {
	var predicates []string
	for _, r := range reasons {
		predicates = append(predicates, phrase.Agree(len(s.nodes), r.predicate, r.plural))
	}
	return phrase.Some(s.short) + " " + strings.Join(predicates, ", and ")
}

// skipsOf returns the nodes on which no pod of a DaemonSet runs or is about to, the largest group first.
func (e *Explainer) skipsOf(w sim.Workload, set *appsv1.DaemonSet) (skips []skip) {
	served := map[string]bool{}
	for _, pod := range lists.Filter(w.Pods(), kube.IsActive) {
		served[sim.DaemonNode(pod)] = true
	}
	tolerations := sim.DaemonTolerations(set)
	places := map[string]int{}
	for _, node := range e.finder.Nodes.All {
		down := kube.IsDown(node)
		if served[node.Name] && !down {
			continue
		}
		reasons := selectionReasons(&set.Spec.Template.Spec, node)
		if down && len(reasons) == 0 {
			reasons = []skipReason{{rule: engine.TaintToleration, predicate: "is down", plural: "are down"}}
		} else {
			reasons = append(reasons, taintReasons(tolerations, node)...)
		}
		if len(reasons) == 0 {
			continue
		}
		key := skip{}.clause(reasons)
		if _, known := places[key]; !known {
			places[key], skips = len(skips), append(skips, skip{reasons: reasons})
		}
		s := &skips[places[key]]
		s.nodes, s.short = append(s.nodes, node.Name), append(s.short, e.finder.Nodes.Short(node.Name))
	}
	slices.SortStableFunc(skips, func(a, b skip) int { return len(b.nodes) - len(a.nodes) })
	return skips
}

func selectionReasons(spec *v1.PodSpec, node *v1.Node) (reasons []skipReason) {
	if spec.NodeName != "" && spec.NodeName != node.Name {
		named := " not " + spec.NodeName + ", which its nodeName names"
		return []skipReason{{rule: engine.NodeName, predicate: "is" + named, plural: "are" + named}}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if value, has := node.Labels[key]; !has || value != spec.NodeSelector[key] {
			label := fmt.Sprintf(" the label %s=%s, which its nodeSelector asks for", key, spec.NodeSelector[key])
			reasons = append(reasons, skipReason{rule: engine.NodeAffinity, predicate: "lacks" + label, plural: "lack" + label})
		}
	}
	if matches, _ := nodeaffinity.NewRequiredNodeAffinity(nil, spec.Affinity).Match(node); !matches {
		var alternatives []string
		for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if unmet := unmetRequirements(term, node); len(unmet) > 0 {
				alternatives = append(alternatives, phrase.Series(unmet, "and"))
			}
		}
		affinity := " not match its node affinity"
		if len(alternatives) > 0 {
			affinity += ", which needs " + strings.Join(alternatives, ", or ")
		}
		reasons = append(reasons, skipReason{rule: engine.NodeAffinity, predicate: "does" + affinity, plural: "do" + affinity})
	}
	return reasons
}

func unmetRequirements(term v1.NodeSelectorTerm, node *v1.Node) (unmet []string) {
	check := func(r v1.NodeSelectorRequirement, alone v1.NodeSelectorTerm) {
		if matches, _ := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{alone}}).Match(node); !matches {
			unmet = append(unmet, engine.DescribeRequirement(&r))
		}
	}
	for i, r := range term.MatchExpressions {
		check(r, v1.NodeSelectorTerm{MatchExpressions: term.MatchExpressions[i : i+1]})
	}
	for i, r := range term.MatchFields {
		check(r, v1.NodeSelectorTerm{MatchFields: term.MatchFields[i : i+1]})
	}
	return unmet
}

func taintReasons(tolerations []v1.Toleration, node *v1.Node) (reasons []skipReason) {
	for _, taint := range node.Spec.Taints {
		if taint.Effect != v1.TaintEffectPreferNoSchedule && !kube.Tolerates(tolerations, &taint) {
			text := " the taint " + taint.ToString() + ", which its pods do not tolerate"
			reasons = append(reasons, skipReason{rule: engine.TaintToleration, predicate: "has" + text, plural: "have" + text, taint: &taint})
		}
	}
	return reasons
}

// skipClauses has a line for each of the largest groups.
func skipClauses(skips []skip) (clauses []string) {
	const mostGroups = 5
	others := 0
	for i, s := range skips {
		if i < mostGroups {
			clauses = append(clauses, s.clause(s.reasons))
		} else {
			others += len(s.nodes)
		}
	}
	if others > 0 {
		clauses = append(clauses, phrase.Count(others, "other node")+phrase.Agree(others, " is", " are")+" left out for other reasons")
	}
	return clauses
}

// tellOfSkips makes a DaemonSet's diagnosis about its nodes, and not about the one node that a pod of it is pinned to.
func (e *Explainer) tellOfSkips(d *Diagnosis, w sim.Workload, skips []skip) {
	reach := fmt.Sprintf("%s runs on %d of %s", phrase.Object(w.Ref), len(w.RunningOn()), phrase.Count(len(e.finder.Nodes.All), "node"))
	switch {
	case len(skips) == 0:
		d.lead(reach + ", and leaves none out")
	case len(skips) == 1 && len(skips[0].reasons) == 1:
		d.lead(reach + ": " + skips[0].clause(skips[0].reasons))
	default:
		d.lead(reach+", and leaves out the others", skipClauses(skips)...)
	}
	blockers := map[string][]Blocker{}
	for _, s := range skips {
		var shared []Blocker
		for _, r := range s.reasons {
			shared = append(shared, Blocker{Rule: r.rule, Detail: r.predicate})
		}
		for _, name := range s.nodes {
			blockers[name] = shared
		}
	}
	own := lists.Filter(d.Nodes, func(n Node) bool { return n.Name == d.Node })
	d.Nodes, d.Groups = d.Nodes[:0], nil
	for _, node := range e.finder.Nodes.All {
		if node.Name == d.Node && len(own) > 0 {
			d.Nodes = append(d.Nodes, own[0])
		} else {
			d.Nodes = append(d.Nodes, Node{Name: node.Name, Fits: blockers[node.Name] == nil, Blockers: blockers[node.Name]})
		}
	}
	if d.Choice != nil {
		d.Choice.Ranking = nil
	}
}

// reachCandidates proposes tolerations for the nodes that the DaemonSet selects. It leaves alone the selection, which is
// on purpose, and the taints that tell of a node's state or mark a virtual one.
func reachCandidates(p *problem.Problem, skips []skip) (candidates []fix.Candidate) {
	for _, s := range skips {
		if slices.ContainsFunc(s.reasons, func(r skipReason) bool {
			return r.taint == nil || problem.IsConditionTaint(r.taint) || marksVirtualNode(r.taint)
		}) {
			continue
		}
		var names []string
		var tolerations []v1.Toleration
		for _, r := range s.reasons {
			toleration := v1.Toleration{Key: r.taint.Key, Operator: v1.TolerationOpEqual, Value: r.taint.Value, Effect: r.taint.Effect}
			if toleration.Value == "" {
				toleration.Operator = v1.TolerationOpExists
			}
			names, tolerations = append(names, r.taint.ToString()), append(tolerations, toleration)
		}
		nodes := phrase.Some(s.short)
		candidates = append(candidates, fix.EditPod(p, ReachNodes.On(names...), fix.CostRefine,
			fmt.Sprintf("if it should run on %s too, tolerate %s", nodes, phrase.Series(names, "and")),
			fix.Loses("room on %s, and the running pods are replaced by the new template's", nodes),
			func(spec *v1.PodSpec) { spec.Tolerations = append(spec.Tolerations, tolerations...) }))
	}
	return candidates
}

// marksVirtualNode reports whether a taint is that of a node with no machine behind it, where no daemon can run.
func marksVirtualNode(taint *v1.Taint) bool {
	return taint.Key == "eks.amazonaws.com/compute-type" && taint.Value == "fargate" || taint.Key == "virtual-kubelet.io/provider"
}
