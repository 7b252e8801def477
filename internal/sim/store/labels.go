package store

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/sim/index"
)

// A labelIndex lists pods by namespace, label key and value. It covers only the keys that have
// been asked about.
type labelIndex map[string]map[string]index.Sets[string, *Pod]

func (x labelIndex) link(p *Pod, in bool) {
	for k, values := range x[p.Object.Namespace] {
		if value, ok := p.Object.Labels[k]; ok {
			values.Include(value, p, in)
		}
	}
}

func (s *Store) podsLabelled(namespace, key, value string) index.Set[*Pod] {
	if s.labelled[namespace] == nil {
		s.labelled[namespace] = map[string]index.Sets[string, *Pod]{}
	}
	values := s.labelled[namespace][key]
	if values == nil {
		values = index.Sets[string, *Pod]{}
		s.labelled[namespace][key] = values
		for _, p := range s.pods[namespace] {
			if its, ok := p.Object.Labels[key]; ok {
				values.Include(its, p, true)
			}
		}
	}
	return values[value]
}

// SelectPods returns the pods of a namespace that a selector matches, oldest first.
func (s *Store) SelectPods(namespace string, selector *metav1.LabelSelector) []*Pod {
	if selector == nil || len(s.pods[namespace]) == 0 {
		return nil
	}
	candidates := maps.Values(s.pods[namespace])
	fewest := len(s.pods[namespace])
	for key, value := range selector.MatchLabels {
		if labelled := s.podsLabelled(namespace, key, value); len(labelled) < fewest {
			candidates, fewest = maps.Keys(labelled), len(labelled)
		}
	}
	var pods []*Pod
	for p := range candidates {
		if index.Selects(selector, p.Object.Labels) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, ByOrder)
	return pods
}
