package survive

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A scope is the workloads whose harm counts. Nil stands for all.
type scope struct {
	picked map[kube.Ref]bool
	// undecided are left out by their pods' labels, and might be picked by their own, which the input lacks.
	undecided map[kube.Ref]bool
}

func (s *scope) has(ref kube.Ref) bool { return s == nil || s.picked[ref] }

func (s *scope) mayHave(ref kube.Ref) bool { return s != nil && s.undecided[ref] }

// undecidedHarm is the entry for harm that counts only if the selector would pick the workload.
func undecidedHarm(ref kube.Ref) trial.Unjudged {
	return trial.NotJudged(sim.Unjudged{Ref: ref, Reason: "it does not survive, and -l may pick it: its pods do not match, but its own labels are not in the input; give its manifest with -f, or select it by its pods' labels"})
}

// scopeOf refuses a selector that leaves nothing to judge, since every domain would pass.
func scopeOf(c *sim.Cluster, options Options, nodes []*v1.Node) (*scope, error) {
	selector := options.Selector
	if selector == nil || selector.Empty() {
		return nil, nil
	}
	s, custom := &scope{picked: map[kube.Ref]bool{}, undecided: map[kube.Ref]bool{}}, customLabels(options.Skipped)
	var idle, undecided []string
	nodeBound := false
	for _, w := range c.Workloads() {
		sets, complete := labelsOf(w, custom)
		goesWithNode := w.Kind == kinds.DaemonSet.Name || slices.ContainsFunc(w.Pods(), kube.IsMirror)
		switch matched := matches(selector, sets); {
		case goesWithNode:
			nodeBound = nodeBound || matched
		case matched:
			if s.picked[w.Ref] = true; w.Wanted+w.Running+w.Waiting == 0 {
				idle = append(idle, w.String())
			}
		case !complete && !excludes(selector, sets):
			s.undecided[w.Ref], undecided = true, append(undecided, w.String())
		}
	}
	unknown := ""
	if len(undecided) > 0 {
		unknown = "; the input lacks the own labels of " + phrase.Some(undecided)
	}
	switch {
	case len(s.picked) > len(idle):
		return s, nil
	case len(idle) > 0:
		return nil, fmt.Errorf("the selector %q leaves nothing to judge: %s %s no pods to lose%s", selector, phrase.Some(idle), phrase.Agree(len(idle), "has", "have"), unknown)
	case nodeBound:
		return nil, fmt.Errorf("the selector %q matches only DaemonSets or static pods, which go with their nodes and are not judged%s", selector, unknown)
	case slices.ContainsFunc(nodes, func(n *v1.Node) bool { return matchesByPresence(selector, n.Labels) }):
		return nil, fmt.Errorf("the selector %q matches nodes and no workload; it picks the workloads to judge, and --by the nodes to take away", selector)
	}
	return nil, fmt.Errorf("the selector %q matches no workload, by its own labels or its pods'%s", selector, unknown)
}

// customLabels returns the own labels of the custom resources. A manifest's replace those in a dump.
func customLabels(skipped []manifest.Skipped) map[kube.Ref]labels.Set {
	known := map[kube.Ref]labels.Set{}
	for _, s := range skipped {
		ref := kube.Ref{Kind: s.GroupKind.Kind, Namespace: s.Namespace, Name: s.Name}
		if s.Labels != nil && (!s.Fact || known[ref] == nil) {
			known[ref] = s.Labels
		}
	}
	return known
}

// labelsOf returns the labels of a workload, its template and its pods, and whether its own are among them.
func labelsOf(w sim.Workload, custom map[kube.Ref]labels.Set) (sets []labels.Set, complete bool) {
	own, complete := custom[w.Ref]
	templated := w.Scalable()
	if w.Object != nil {
		own, complete, templated = w.Object.GetLabels(), true, w.Object
	}
	sets = append(sets, own)
	if templated != nil {
		if template := kinds.PodTemplate(templated); template != nil {
			sets = append(sets, template.Labels)
		}
	}
	for _, pod := range w.Pods() {
		sets = append(sets, pod.Labels)
	}
	return sets, complete
}

// matches takes a workload to have every label of the sets. So tier!=batch leaves out a Deployment that has no
// labels itself, if its pods have tier=batch.
func matches(selector labels.Selector, sets []labels.Set) bool {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if !isNegative(r) && !slices.ContainsFunc(sets, func(set labels.Set) bool { return r.Matches(set) }) {
			return false
		}
	}
	return !excludes(selector, sets)
}

// excludes reports whether a set has a label that the selector rules out, so that no further label could make it match.
func excludes(selector labels.Selector, sets []labels.Set) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return isNegative(r) && slices.ContainsFunc(sets, func(set labels.Set) bool { return !r.Matches(set) })
	})
}

// matchesByPresence leaves out a match that rests only on labels which the set lacks.
func matchesByPresence(selector labels.Selector, set labels.Set) bool {
	requirements, _ := selector.Requirements()
	return selector.Matches(set) && slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return set.Has(r.Key()) })
}

func isNegative(r labels.Requirement) bool {
	return r.Operator() == selection.NotEquals || r.Operator() == selection.NotIn || r.Operator() == selection.DoesNotExist
}
