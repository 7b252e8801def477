package rules

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// An Obstacle is one reason, and the nodes that are put down to it.
type Obstacle struct {
	*engine.Blocker // that of the nearest of the nodes
	Nodes           []*problem.Miss
	// Everywhere means that these are all the nodes, and that there are several.
	Everywhere bool
	// samples has one of the nodes for each class.
	samples []*problem.Miss
	rule    *rule

	// For the wording: the cluster's nodes, and what sets these apart if they are all that other obstacles leave.
	cluster *lookup.Nodes
	only    string
}

// Obstacles accounts for every eligible node, in the order in which a sentence should tell of them.
func Obstacles(fit *problem.Fit) (obstacles []Obstacle) {
	eligible := fit.Eligible()
	left := problem.OnePerClass(eligible)
	stopsAll := func(r *rule) bool { return !slices.ContainsFunc(left, r.passes) }
	obstacleOf := map[*problem.Class]int{}
	for i, r := range all {
		// That a few nodes are closed is beside the point if something else rules out all of them.
		if r.place == placeClosedNodes && !stopsAll(r) && slices.ContainsFunc(all[i+1:], stopsAll) {
			continue
		}
		key := func(m *problem.Miss) string {
			if b := r.blockerOn(m); b.Devices != nil && !r.together {
				return problem.Identity(b)
			} else if !r.together {
				return cmp.Or(string(b.Resource), problem.Identity(b))
			}
			return ""
		}
		for _, samples := range lists.GroupBy(lists.Filter(left, func(m *problem.Miss) bool { return !r.passes(m) }), key) {
			for _, m := range samples {
				obstacleOf[m.Class] = len(obstacles)
			}
			obstacles = append(obstacles, Obstacle{Blocker: r.blockerOn(samples[0]), samples: samples, rule: r})
		}
		left = lists.Filter(left, r.passes)
	}
	for _, m := range eligible {
		if at, stopped := obstacleOf[m.Class]; stopped {
			o := &obstacles[at]
			o.Nodes = append(o.Nodes, m)
			o.Everywhere = len(o.Nodes) == len(fit.Verdicts) && len(o.Nodes) > 1
		}
	}
	slices.SortStableFunc(obstacles, func(a, b Obstacle) int { return cmp.Compare(a.rule.place, b.rule.place) })
	return obstacles
}

// blockerOn returns the first of a node's blockers that is the rule's, or nil.
func (r *rule) blockerOn(m *problem.Miss) *engine.Blocker {
	if r != &unlisted {
		return m.First(r.kinds...)
	}
	if i := slices.IndexFunc(m.Blockers, func(b engine.Blocker) bool { return ruleOf(b.Kind) == r }); i >= 0 {
		return &m.Blockers[i]
	}
	return nil
}

func (r *rule) passes(m *problem.Miss) bool { return r.blockerOn(m) == nil }

// Clause words the obstacle.
func (o Obstacle) Clause(p *problem.Problem) string {
	o.cluster = p.Nodes
	switch aboutNode := slices.Contains(nodeIsSubject, o.Kind); {
	case o.rule.clause != nil:
		return o.rule.clause(p, o)
	case aboutNode && len(o.Nodes) > 1:
		return fmt.Sprintf("%s, like %s, %s", o.nearest(), phrase.Count(len(o.Nodes)-1, "other node"), o.Detail)
	case aboutNode:
		return o.nearest() + " " + o.Detail
	case o.Everywhere:
		return o.Detail
	}
	return "on " + o.whereWithin() + " " + o.Detail
}

// details words what the clause leaves out.
func (o Obstacle) details(p *problem.Problem) []string {
	if o.cluster = p.Nodes; o.rule.details == nil {
		return nil
	}
	return o.rule.details(p, o)
}

func (o Obstacle) nearest() string { return o.cluster.Short(o.Nodes[0].Node) }

// who names the nodes as the subject of a verb, which it gives in the form that agrees.
func (o Obstacle) who(singular, plural string) string {
	if o.Everywhere {
		return o.where() + " " + singular
	}
	return o.whereWithin() + " " + phrase.Agree(len(o.Nodes), singular, plural)
}

// whereWithin is where for a sentence that goes on, and so closes an aside with a comma.
func (o Obstacle) whereWithin() string {
	if !o.Everywhere && o.only != "" && len(o.Nodes) <= phrase.MostNamed {
		return o.where() + ","
	}
	return o.where()
}

func (o Obstacle) where() string {
	switch names := nameNodes(o.cluster, problem.NodeNames(o.Nodes)); {
	case o.Everywhere:
		return "every node"
	case o.only == "":
		return names
	case len(o.Nodes) > phrase.MostNamed:
		return "the " + names + " " + o.only
	default:
		return names + ", the only " + phrase.Agree(len(o.Nodes), "node ", "nodes ") + o.only
	}
}

// nameNodes names a few nodes by their short names, and counts many.
func nameNodes(cluster *lookup.Nodes, names []string) string {
	if len(names) > phrase.MostNamed {
		return phrase.Nodes(names)
	}
	return phrase.Nodes(cluster.Shortened(names))
}

// pods returns those that stand in the way, on all of the nodes.
func (o Obstacle) pods() (pods []*v1.Pod) {
	seen := map[*engine.Pod]bool{}
	for _, m := range o.samples {
		// The nodes of one domain share one list of pods, which is taken once.
		if b := m.Like(o.Blocker); b != nil && len(b.Pods) > 0 && !seen[b.Pods[0]] {
			seen[b.Pods[0]], pods = true, append(pods, problem.Objects(b.Pods)...)
		}
	}
	return pods
}

// domains returns the nodes' values of a topology key.
func (o Obstacle) domains(key string) []string {
	values := sets.New[string]()
	for _, m := range o.samples { // A blocker about a topology has the node's domain, so a class is within one.
		values.Insert(m.Labels[key])
	}
	return sets.List(values)
}

// namePods calls pods by their workloads, as people do: "a pod of web or pod db".
func namePods(p *problem.Problem, pods []*v1.Pod) string {
	if len(pods) == 0 {
		return "a nominated pod"
	}
	var names []string
	for _, group := range lists.GroupBy(pods, func(pod *v1.Pod) kube.Ref { return p.WorkloadOf(pod).Ref }) {
		w := p.WorkloadOf(group[0])
		name := "a pod of " + w.Name
		switch {
		case w.Kind == kinds.Pod.Name:
			name = "pod " + w.Name
		case w.Ref == p.Workload.Ref && !slices.ContainsFunc(group, func(pod *v1.Pod) bool { return !p.IsOutdated(pod) }):
			name = "an old " + w.Name + " pod"
		case w.Ref == p.Workload.Ref:
			name = "another " + w.Name + " pod"
		}
		if w.Namespace != p.Pod.Namespace {
			name += " in namespace " + w.Namespace
		}
		names = append(names, name)
	}
	return phrase.AnyOf(names)
}
