package validation

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ParseSelector is [metav1.LabelSelectorAsSelector], but far quicker for the usual selector, which only matches labels.
func ParseSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector != nil && len(selector.MatchLabels) > 0 && isPlainSelector(selector) {
		return labels.SelectorFromValidatedSet(selector.MatchLabels), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// isPlainSelector reports whether a selector is valid, and has nothing that only apimachinery can judge.
func isPlainSelector(selector *metav1.LabelSelector) bool {
	return len(selector.MatchExpressions) == 0 && areLabels(selector.MatchLabels)
}
