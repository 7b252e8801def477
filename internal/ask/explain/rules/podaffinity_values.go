package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
)

// otherValues returns what pods have for a label whose value none has: the related values, or failing
// that the few that there are. Those of a key that names the application would name another one.
func otherValues(p *problem.Problem, key, value string) (values []string, related bool) {
	const few = 3
	index := p.PodLabels()
	ofOthers := func(known string) bool { return known != p.Pod.Labels[key] }
	if values = lists.Filter(index.Related(key, value), ofOthers); len(values) > 0 {
		return values, true
	}
	namesApplication := slices.Contains([]string{"app", "name", "run", "k8s-app", "component"}, strings.TrimPrefix(key, "app.kubernetes.io/"))
	if values = index.Of(key); namesApplication || len(values) > few || slices.Contains(values, value) {
		return nil, false
	}
	return values, false
}

// selectOtherValues proposes each value that otherValues finds for a label that a term asks for.
func selectOtherValues(p *problem.Problem, term v1.PodAffinityTerm) (candidates []fix.Candidate) {
	if term.LabelSelector == nil {
		return nil
	}
	wanted := maps.Collect(maps.All(term.LabelSelector.MatchLabels))
	for _, r := range term.LabelSelector.MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 {
			wanted[r.Key] = r.Values[0]
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		values, related := otherValues(p, key, wanted[key])
		cost := fix.CostNodes
		if related {
			cost = fix.CostRefine
		}
		for _, value := range values[:min(len(values), 2)] {
			does := fmt.Sprintf("change %[1]s=%[2]s to %[1]s=%[3]s in the affinity term", key, wanted[key], value)
			candidates = append(candidates, fix.EditPod(p, SelectOtherValue.On(key, value), cost, does, fix.IfMeant("label"),
				onTerms(false, sameTerm(term), func(own *v1.PodAffinityTerm) { replaceValue(own.LabelSelector, key, wanted[key], value) })))
		}
	}
	return candidates
}

func replaceValue(s *metav1.LabelSelector, key, old, value string) {
	if own, has := s.MatchLabels[key]; has && own == old {
		s.MatchLabels[key] = value
	}
	for i, r := range s.MatchExpressions {
		if r.Key == key && slices.Equal(r.Values, []string{old}) {
			s.MatchExpressions[i].Values = []string{value}
		}
	}
}
