package index

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Selects evaluates a selector without compiling it. A nil one selects nothing.
func Selects(selector *metav1.LabelSelector, labels map[string]string) bool {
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

// Selectors finds the selectors that could match a set of labels. In each namespace, a selector is
// filed under one label that it requires, or under the zero label if it requires none.
type Selectors[T comparable] map[string]Sets[label, T]

// Include enters the selector of a holder, such as a workload or a budget, or takes it out.
func (x Selectors[T]) Include(namespace string, selector *metav1.LabelSelector, holder T, in bool) {
	if selector == nil {
		return
	}
	byLabel := x[namespace]
	if byLabel == nil {
		byLabel = Sets[label, T]{}
		x[namespace] = byLabel
	}
	var rarest label
	if !in {
		byLabel.Include(rarest, holder, false)
	}
	for k, value := range selector.MatchLabels {
		switch l := (label{k, value}); {
		case !in:
			byLabel.Include(l, holder, false)
		case rarest == label{} || len(byLabel[l]) < len(byLabel[rarest]):
			rarest = l
		}
	}
	if in {
		byLabel.Include(rarest, holder, true)
	}
}

// Candidates returns, in no order, a superset of the holders whose selectors match.
func (x Selectors[T]) Candidates(namespace string, labels map[string]string) []T {
	byLabel := x[namespace]
	if len(byLabel) == 0 {
		return nil
	}
	var holders []T
	for holder := range byLabel[label{}] {
		holders = append(holders, holder)
	}
	for k, value := range labels {
		for holder := range byLabel[label{k, value}] {
			holders = append(holders, holder)
		}
	}
	return holders
}
