package rules

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/suggest"
)

var (
	cordons = rule{
		kinds: []engine.BlockerKind{engine.Cordoned}, place: placeClosedNodes,
		clause: cordonClause, leaves: "not cordoned", candidates: cordonCandidates,
	}
	taints = rule{
		kinds: []engine.BlockerKind{engine.UntoleratedTaint}, place: placeClosedNodes,
		clause: taintClause, details: conditionDetails, leaves: "whose taints the pod tolerates", candidates: taintCandidates,
	}
)

// The actions for cordons and taints.
const (
	Uncordon    fix.Action = "Uncordon"
	RemoveTaint fix.Action = "RemoveTaint"
	Tolerate    fix.Action = "Tolerate"
)

const otherPlatform = "on another architecture or operating system, the pods start only if their images are built for it"

func cordonClause(_ *problem.Problem, o Obstacle) string { return o.who("is", "are") + " cordoned" }

func cordonCandidates(p *problem.Problem, _ *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	return onNodes(p, group, Uncordon.On(), fix.CostUndo, fix.Command{Verb: "uncordon"}, func(nodes string) (string, fix.Loss) {
		return "uncordon " + nodes, fix.Loses("new pods go to %s again, so any maintenance there must be over", nodes)
	})
}

func taintClause(p *problem.Problem, o Obstacle) string {
	if problem.IsConditionTaint(o.Taint) {
		return o.who("is", "are") + " " + conditionOf(o.Taint).state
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
	group = problem.Where(group, func(c *problem.Class) bool {
		return slices.ContainsFunc(c.Blockers, func(own engine.Blocker) bool { return own.Taint != nil && own.Taint.ToString() == text })
	})
	command := fix.Command{Verb: "taint node", Args: []string{taint.Key + ":" + string(taint.Effect) + "-"}}
	remove := onNodes(p, group, RemoveTaint.On(text), fix.CostRelax+5, command, func(nodes string) (string, fix.Loss) {
		return "remove the taint " + text + " from " + nodes, fix.Loses("every pod may then run on %s", nodes)
	})
	addToleration := adderOfToleration(taint)
	tolerate := func(cost fix.Cost, givesUp fix.Loss) fix.Candidate {
		return fix.EditPod(p, Tolerate.On(text), cost, "tolerate the taint "+text, givesUp, addToleration)
	}
	system := kube.IsSystemTaint(taint)
	if system || tellsPlatform(taint) {
		remove = fix.AsLastResort(remove...)
	}
	switch {
	case slices.ContainsFunc(p.Pod.Spec.Tolerations, func(own v1.Toleration) bool { return nearlyTolerates(own, taint) }):
		return append(remove, tolerate(fix.CostTypo+5, fix.IfMeant("taint")))
	case selectsTainted(p, b):
		return append(remove, tolerate(fix.CostUndo, fix.LosesNothing("if the pod is meant for the nodes that it selects")))
	case tellsPlatform(taint):
		risky := fix.EditSpec(p.Target(), "tolerate the taint "+text, fix.Loses("the pods may run on another platform"), addToleration)
		risky.Warning = otherPlatform
		return fix.AsLastResort(fix.Single(Tolerate.On(text), fix.CostRelax, risky))
	case system:
		return append(remove, fix.AsLastResort(tolerate(fix.CostRelax, fix.Loses("the pods compete with the components that the cluster itself runs on")))...)
	}
	// Where there are nodes for everybody, one more of those is better than a place in somebody else's pool.
	// So is any new node where the pool is that of a device, which the pod would keep from those that need it.
	cost := fix.CostTune
	if guardsDevice(p, taint, group) || slices.ContainsFunc(problem.OnePerClass(p.Fit.Misses), func(m *problem.Miss) bool {
		return !slices.ContainsFunc(m.Blockers, func(own engine.Blocker) bool { return own.Taint != nil && !problem.IsConditionTaint(own.Taint) })
	}) {
		cost = fix.CostNodes + 7
	}
	return append(remove, tolerate(cost, fix.Loses("the pods may run on nodes that the taint keeps for others")))
}

// guardsDevice reports whether a taint is named after a resource of its nodes, as nvidia.com/gpu is.
func guardsDevice(p *problem.Problem, taint *v1.Taint, group []*problem.Miss) bool {
	return slices.ContainsFunc(problem.OnePerClass(group), func(m *problem.Miss) bool {
		node := p.Nodes.Get(m.Node)
		return node != nil && node.Status.Allocatable.Name(v1.ResourceName(taint.Key), resource.DecimalSI).Sign() > 0
	})
}

// tellsPlatform reports whether a taint keeps pods from a node that cannot run most images.
func tellsPlatform(taint *v1.Taint) bool {
	return slices.ContainsFunc(suggest.Words(taint.Key+" "+taint.Value), func(word string) bool {
		return slices.Contains([]string{"windows", "arm64", "arm", "aarch64", "s390x", "ppc64le"}, word)
	})
}

// nearlyTolerates reports whether a toleration misses a taint only by a typo, or by its effect.
func nearlyTolerates(own v1.Toleration, taint *v1.Taint) bool {
	sameValue := own.Operator == v1.TolerationOpExists || own.Value == taint.Value
	if own.Key == taint.Key {
		return sameValue || own.Value == "" || suggest.IsTypo(own.Value, taint.Value)
	}
	return sameValue && suggest.IsTypo(own.Key, taint.Key)
}

// selectsTainted reports whether the pod's own needs pick out nodes with the taint of a blocker: they
// rule out some nodes and leave some, and each that they leave has the taint or is the system's.
func selectsTainted(p *problem.Problem, b *engine.Blocker) bool {
	system, rulesOut, leaves := kube.IsSystemTaint(b.Taint), false, false
	for _, m := range problem.OnePerClass(p.Fit.Misses) {
		switch {
		case m.Ineligible || slices.ContainsFunc(m.Blockers, func(own engine.Blocker) bool { return picksOut(own, system) }):
			rulesOut = true
		case m.Like(b) != nil:
			leaves = true
		case system || !hasSystemTaint(m.Class):
			return false
		}
	}
	return leaves && (rulesOut || selectsByLabel(p, b.Taint))
}

func hasSystemTaint(c *problem.Class) bool {
	return slices.ContainsFunc(c.Blockers, func(b engine.Blocker) bool { return b.Taint != nil && kube.IsSystemTaint(b.Taint) })
}

// picksOut reports whether a blocker comes from what the pod asks of a node. To ask for a zone or
// a platform is not to ask for the control plane, even if only that has it.
func picksOut(b engine.Blocker, system bool) bool {
	switch b.Kind {
	case engine.NodeSelectorLabel, engine.NodeAffinityLabel:
		level := kube.TopologyLevel(b.Requirement.Key)
		return !system || !slices.Contains([]string{"zone", "region", v1.LabelOSStable, v1.LabelArchStable}, level)
	case engine.NodeAffinityName, engine.AffinityUnmet:
		return true
	case engine.VolumeElsewhere:
		return !system
	}
	return b.Kind == engine.NodeTooSmall && b.Allocatable.IsZero()
}

// selectsByLabel reports whether the pod's nodeSelector has the taint's own key, as people label and taint a pool alike.
func selectsByLabel(p *problem.Problem, taint *v1.Taint) bool {
	value, has := p.Pod.Spec.NodeSelector[taint.Key]
	return has && (value == taint.Value || taint.Value == "")
}

// ToleratePool proposes to tolerate the taint of a pool, which may have no node yet. Such a pool is kept for somebody.
func ToleratePool(p *problem.Problem, taint *v1.Taint) []fix.Candidate {
	if kube.IsSystemTaint(taint) || tellsPlatform(taint) {
		return nil
	}
	text := taint.ToString()
	return []fix.Candidate{fix.EditPod(p, Tolerate.On(text), fix.CostRelax, "tolerate the taint "+text,
		fix.Loses("the pods may run on nodes that the taint keeps for others"), adderOfToleration(taint))}
}

func adderOfToleration(taint *v1.Taint) func(*v1.PodSpec) {
	toleration := v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		toleration.Operator = v1.TolerationOpExists
	}
	return func(spec *v1.PodSpec) { spec.Tolerations = append(spec.Tolerations, toleration) }
}
