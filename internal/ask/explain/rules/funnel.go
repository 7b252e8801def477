package rules

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Funnel is the obstacles of a pod, which narrow the nodes down until none is left.
type Funnel struct {
	Obstacles []Obstacle
	// Lead is the one that decides: it stops the nodes that come furthest. It is nil if there is no obstacle.
	Lead *Obstacle
}

// FunnelOf returns the funnel of a pod that no node takes.
func FunnelOf(fit *problem.Fit) Funnel {
	f := Funnel{Obstacles: Obstacles(fit)}
	// That the control plane takes no ordinary pod is no news, unless the pod is meant for it. Nor is
	// that some nodes are too small, if one that is large enough has something else in the way.
	depth := func(o *Obstacle) int {
		switch {
		case o.isSystemTaint():
			return 3*slices.Index(all, &cordons) - 2
		case o.rule == &resources && !slices.ContainsFunc(o.samples, func(m *problem.Miss) bool { return !m.Has(engine.NodeTooSmall) }):
			return 3*slices.Index(all, &cordons) - 1
		case o.narrows() && len(fit.NodesWithout(o.rule.kinds...)) == 0:
			return 3 * len(all)
		}
		return 3 * slices.Index(all, o.rule)
	}
	for i := range f.Obstacles {
		if o := &f.Obstacles[i]; f.Lead == nil || cmp.Or(cmp.Compare(depth(o), depth(f.Lead)), cmp.Compare(len(o.Nodes), len(f.Lead.Nodes))) > 0 {
			f.Lead = o
		}
	}
	return f
}

// narrows reports whether the obstacle is one of the pod's own rules about where it may go.
func (o Obstacle) narrows() bool { return o.rule.place <= placeAffinity }

func (o Obstacle) isSystemTaint() bool { return o.Taint != nil && kube.IsSystemTaint(o.Taint) }

// Clauses words the funnel: first the short clause that leads, and then each other fact once.
func (f Funnel) Clauses(p *problem.Problem) []string {
	const mostOthers = 3
	if f.Lead == nil {
		return nil
	}
	lead, others := *f.Lead, lists.Filter(f.Obstacles, func(o Obstacle) bool { return o.Blocker != f.Lead.Blocker })
	var clauses []string
	tell := func(more ...string) {
		for _, clause := range more {
			if !slices.Contains(clauses, clause) {
				clauses = append(clauses, clause)
			}
		}
	}
	if lead.narrows() {
		tell(conflictClause(p, lead, others)...)
	} else {
		lead.only = leftBy(others, lead)
	}
	tell(lead.Clause(p))
	tell(lead.details(p)...)
	untold := 0
	for i, o := range others {
		if i < mostOthers {
			tell(o.Clause(p))
		} else {
			untold += len(o.Nodes)
		}
	}
	if untold > 0 {
		tell(phrase.Count(untold, "other node") + phrase.Agree(untold, " has", " have") + " other blockers")
	}
	return clauses
}

// conflictClause is for rules that each leave some nodes, but none that the others do.
func conflictClause(p *problem.Problem, lead Obstacle, others []Obstacle) []string {
	if len(p.Fit.NodesWithout(lead.rule.kinds...)) == 0 {
		return nil
	}
	var names []string
	for _, o := range append(others, lead) {
		if name := narrowingNames[o.rule.place]; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) < 2 {
		return nil
	}
	return []string{"the pod's " + phrase.Series(names, "and its") + " each allow some nodes, but none in common"}
}

var narrowingNames = map[place]string{placeVolumes: "volume", placeDevices: "devices", placeSelection: "node selection", placeAffinity: "pod affinity"}

// leftBy describes the lead's nodes as those that the other obstacles leave, or is "" if that would be untrue or no news.
func leftBy(others []Obstacle, lead Obstacle) string {
	if !slices.ContainsFunc(others, func(o Obstacle) bool { return !o.isSystemTaint() }) ||
		slices.ContainsFunc(others, func(o Obstacle) bool { return o.rule == lead.rule }) {
		return ""
	}
	if r := others[0].rule; r.leaves != "" && !slices.ContainsFunc(others, func(o Obstacle) bool { return o.rule != r }) {
		return cmp.Or(withLabel(others), r.leaves)
	}
	return "left"
}

// withLabel names the one label that all the nodes of some obstacles lack, if it is as simple as that.
func withLabel(obstacles []Obstacle) string {
	first := obstacles[0]
	r := first.Requirement
	if len(obstacles) > 1 || first.Kind != engine.NodeSelectorLabel || r.Key == v1.LabelHostname ||
		slices.ContainsFunc(first.samples, func(m *problem.Miss) bool { return m.Like(first.Blocker) == nil }) {
		return ""
	}
	return "with " + engine.DescribeRequirement(r)
}
