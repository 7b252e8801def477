package sim

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// selects evaluates a selector without compiling it. A nil one selects nothing.
func selects(selector *metav1.LabelSelector, labels map[string]string) bool {
	if selector == nil {
		return false
	}
	for k, wanted := range selector.MatchLabels {
		if value, ok := labels[k]; !ok || value != wanted {
			return false
		}
	}
	for _, requirement := range selector.MatchExpressions {
		value, has := labels[requirement.Key]
		var holds bool
		switch requirement.Operator {
		case metav1.LabelSelectorOpIn:
			holds = has && slices.Contains(requirement.Values, value)
		case metav1.LabelSelectorOpNotIn:
			holds = !has || !slices.Contains(requirement.Values, value)
		case metav1.LabelSelectorOpExists:
			holds = has
		case metav1.LabelSelectorOpDoesNotExist:
			holds = !has
		}
		if !holds {
			return false
		}
	}
	return true
}

type label struct{ key, value string }

// A selectorIndex finds the selectors that could match a set of labels. In each namespace, a
// selector is filed under one label that it requires, or under the zero label if it requires none.
type selectorIndex[T comparable] map[string]map[label]set[T]

func (x selectorIndex[T]) link(namespace string, selector *metav1.LabelSelector, holder T, in bool) {
	if selector == nil {
		return
	}
	files := x[namespace]
	if files == nil {
		files = map[label]set[T]{}
		x[namespace] = files
	}
	var rarest label
	if !in {
		includeIn(files, rarest, holder, false)
	}
	for k, value := range selector.MatchLabels {
		switch l := (label{k, value}); {
		case !in:
			includeIn(files, l, holder, false)
		case rarest == label{} || len(files[l]) < len(files[rarest]):
			rarest = l
		}
	}
	if in {
		includeIn(files, rarest, holder, true)
	}
}

// candidates yields, in no order, a superset of the holders whose selectors match.
func (x selectorIndex[T]) candidates(namespace string, labels map[string]string) []T {
	files := x[namespace]
	if len(files) == 0 {
		return nil
	}
	var holders []T
	for holder := range files[label{}] {
		holders = append(holders, holder)
	}
	for k, value := range labels {
		for holder := range files[label{k, value}] {
			holders = append(holders, holder)
		}
	}
	return holders
}

// A labelIndex lists pods by namespace, label key and value. It covers only the keys that have
// been asked about.
type labelIndex map[string]map[string]map[string]set[*pod]

func (x labelIndex) link(p *pod, in bool) {
	for k, values := range x[p.obj.Namespace] {
		if value, ok := p.obj.Labels[k]; ok {
			includeIn(values, value, p, in)
		}
	}
}

func (c *Cluster) podsLabelled(namespace string, l label) set[*pod] {
	if c.labelled[namespace] == nil {
		c.labelled[namespace] = map[string]map[string]set[*pod]{}
	}
	values := c.labelled[namespace][l.key]
	if values == nil {
		values = map[string]set[*pod]{}
		c.labelled[namespace][l.key] = values
		for _, p := range c.pods[namespace] {
			if value, ok := p.obj.Labels[l.key]; ok {
				includeIn(values, value, p, true)
			}
		}
	}
	return values[l.value]
}

// selectPods returns the pods of a namespace that a selector matches, oldest first.
func (c *Cluster) selectPods(namespace string, selector *metav1.LabelSelector) []*pod {
	if selector == nil || len(c.pods[namespace]) == 0 {
		return nil
	}
	candidates := maps.Values(c.pods[namespace])
	fewest := len(c.pods[namespace])
	for k, value := range selector.MatchLabels {
		if labelled := c.podsLabelled(namespace, label{k, value}); len(labelled) < fewest {
			candidates, fewest = maps.Keys(labelled), len(labelled)
		}
	}
	var pods []*pod
	for p := range candidates {
		if selects(selector, p.obj.Labels) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, byBirth)
	return pods
}
