package labelindex

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube/validation"
)

// Pods finds pods by their labels, in every namespace.
type Pods struct {
	Values
	all      []*v1.Pod
	labelled map[[2]string][]*v1.Pod
}

// OfPods indexes pods.
func OfPods(pods []*v1.Pod) *Pods {
	x := &Pods{Values: Values{}, all: pods, labelled: map[[2]string][]*v1.Pod{}}
	for _, pod := range pods {
		for key, value := range pod.Labels {
			x.Add(key, value)
			x.labelled[[2]string{key, value}] = append(x.labelled[[2]string{key, value}], pod)
		}
	}
	return x
}

// Matching returns the pods that a selector picks, in the order in which they were given.
func (x *Pods) Matching(selector labels.Selector) []*v1.Pod {
	candidates := x.all
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if values := r.ValuesUnsorted(); len(values) == 1 && (r.Operator() == selection.Equals || r.Operator() == selection.In) {
			if pods := x.labelled[[2]string{r.Key(), values[0]}]; len(pods) < len(candidates) {
				candidates = pods
			}
		}
	}
	return lists.Filter(candidates, func(pod *v1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
}

// Selector converts a label selector. One that is nil or malformed matches nothing.
func Selector(s *metav1.LabelSelector) labels.Selector {
	selector, err := validation.ParseSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
