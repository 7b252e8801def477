package survive

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A scope is the workloads whose harm counts. Nil stands for all.
type scope map[kube.Ref]bool

func (s scope) has(ref kube.Ref) bool { return s == nil || s[ref] }

// scopeOf refuses a selector that leaves nothing to judge, since every domain would pass.
func scopeOf(c *sim.Cluster, selector labels.Selector, nodes []*v1.Node) (scope, error) {
	if selector == nil || selector.Empty() {
		return nil, nil
	}
	selected, nodeBound := scope{}, false
	for _, w := range c.Workloads() {
		switch {
		case !matches(selector, labelsOf(w)):
		case w.Kind == kinds.DaemonSet.Name || slices.ContainsFunc(w.Pods(), kube.IsMirror):
			nodeBound = true
		default:
			selected[w.Ref] = true
		}
	}
	switch {
	case len(selected) > 0:
		return selected, nil
	case nodeBound:
		return nil, fmt.Errorf("the selector %q matches only DaemonSets or static pods, which go with their nodes and are not judged", selector)
	case slices.ContainsFunc(nodes, func(n *v1.Node) bool { return matchesByPresence(selector, n.Labels) }):
		return nil, fmt.Errorf("the selector %q matches nodes and no workload; it picks the workloads to judge, and --by the nodes to take away", selector)
	}
	return nil, fmt.Errorf("the selector %q matches no workload, by its own labels or its pods'", selector)
}

func labelsOf(w sim.Workload) (sets []labels.Set) {
	if w.Object != nil {
		sets = append(sets, w.Object.GetLabels())
		if template := kinds.PodTemplate(w.Object); template != nil {
			sets = append(sets, template.Labels)
		}
	}
	for _, pod := range w.Pods() {
		sets = append(sets, pod.Labels)
	}
	return sets
}

// matches takes a workload to have every label of the sets. So tier!=batch leaves out a Deployment that has no
// labels itself, if its pods have tier=batch.
func matches(selector labels.Selector, sets []labels.Set) bool {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if isNegative(r) && slices.ContainsFunc(sets, func(set labels.Set) bool { return !r.Matches(set) }) ||
			!isNegative(r) && !slices.ContainsFunc(sets, func(set labels.Set) bool { return r.Matches(set) }) {
			return false
		}
	}
	return true
}

// matchesByPresence leaves out a match that rests only on labels which the set lacks.
func matchesByPresence(selector labels.Selector, set labels.Set) bool {
	requirements, _ := selector.Requirements()
	return selector.Matches(set) && slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return set.Has(r.Key()) })
}

func isNegative(r labels.Requirement) bool {
	return r.Operator() == selection.NotEquals || r.Operator() == selection.NotIn || r.Operator() == selection.DoesNotExist
}
