package rules

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

var (
	cordons = rule{kinds: []engine.BlockerKind{engine.Cordoned}, place: placeClosedNodes, clause: cordonClause, candidates: cordonCandidates}
	taints  = rule{kinds: []engine.BlockerKind{engine.UntoleratedTaint}, place: placeClosedNodes, clause: taintClause, candidates: taintCandidates}
)

// The actions for cordons and taints.
const (
	Uncordon    fix.Action = "Uncordon"
	RemoveTaint fix.Action = "RemoveTaint"
	Tolerate    fix.Action = "Tolerate"
)

func cordonClause(_ *problem.Problem, o Obstacle) string { return o.who("is", "are") + " cordoned" }

func cordonCandidates(p *problem.Problem, _ *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	return onNodes(p, group, Uncordon.On(), fix.CostUndo, fix.Command{Verb: "uncordon"}, func(nodes string) (string, fix.Loss) {
		return "uncordon " + nodes, fix.Loses("new pods go to %s again, so any maintenance there must be over", nodes)
	})
}

func taintClause(p *problem.Problem, o Obstacle) string {
	switch o.Taint.Key {
	case v1.TaintNodeUnreachable:
		return o.who("is", "are") + " unreachable"
	case v1.TaintNodeNotReady:
		return o.who("is", "are") + " not ready"
	}
	taint := o.Taint.ToString()
	if slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return m.Like(o.Blocker).Taint.Value != o.Taint.Value }) {
		taint = o.Taint.Key + ":" + string(o.Taint.Effect)
	}
	clause := fmt.Sprintf("%s the untolerated taint %s", o.who("has", "have"), taint)
	for _, own := range p.Pod.Spec.Tolerations {
		switch {
		case own.Key == o.Taint.Key && own.Operator != v1.TolerationOpExists && own.Value != o.Taint.Value:
			return fmt.Sprintf("%s (the pod tolerates only %s=%s)", clause, own.Key, own.Value)
		case own.Key == o.Taint.Key:
			return fmt.Sprintf("%s (the pod tolerates only the effect %s)", clause, own.Effect)
		case suggest.IsTypo(own.Key, o.Taint.Key):
			return fmt.Sprintf("%s (the pod's toleration spells it %s)", clause, own.Key)
		}
	}
	return clause
}

func taintCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	taint, text := b.Taint, b.Taint.ToString()
	if problem.IsConditionTaint(taint) {
		return nil
	}
	toleration := v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		toleration.Operator = v1.TolerationOpExists
	}
	tolerateCost, removeCost, whose := fix.CostRefine+5, fix.CostRelax, "nodes that the taint keeps for others"
	if problem.IsControlPlaneTaint(taint) {
		tolerateCost, removeCost, whose = fix.CostDisrupt, fix.CostDisrupt+10, "the control plane's nodes"
	}
	group = problem.Where(group, func(c *problem.Class) bool {
		return slices.ContainsFunc(c.Blockers, func(own engine.Blocker) bool { return own.Taint != nil && own.Taint.ToString() == text })
	})
	remove := fix.Command{Verb: "taint node", Args: []string{taint.Key + ":" + string(taint.Effect) + "-"}}
	return append(
		onNodes(p, group, RemoveTaint.On(text), removeCost, remove, func(nodes string) (string, fix.Loss) {
			return "remove the taint " + text + " from " + nodes, fix.Loses("every pod may then run on %s", nodes)
		}),
		fix.EditPod(p, Tolerate.On(text), tolerateCost, "tolerate the taint "+text, fix.Loses("the pods may run on %s", whose), func(spec *v1.PodSpec) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}))
}
