package engine

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budgets struct {
	byNamespace map[string][]*budget // each list by name
	// version counts all changes; selectorsVersion those that alter which pods a budget covers.
	version, selectorsVersion uint64
}

type budget struct {
	obj      *policyv1.PodDisruptionBudget
	selector labels.Selector
	left     int32 // within splitByBudget
}

func (e *Engine) setBudget(obj *policyv1.PodDisruptionBudget, exists bool) {
	b, k := &e.budgets, keyOf(obj)
	list := b.byNamespace[k.namespace]
	at, known := slices.BinarySearchFunc(list, k.name, func(b *budget, name string) int { return cmp.Compare(b.obj.Name, name) })
	b.version++
	e.version++
	if known && exists && equality.Semantic.DeepEqual(list[at].obj.Spec.Selector, obj.Spec.Selector) {
		list[at].obj = obj
		return
	}
	if known {
		list = slices.Delete(list, at, at+1)
	}
	if exists {
		// To preemption, unlike eviction, an empty selector covers no pod.
		selector, err := metav1.LabelSelectorAsSelector(obj.Spec.Selector)
		if err != nil || selector.Empty() {
			selector = labels.Nothing()
		}
		list = slices.Insert(list, at, &budget{obj: obj, selector: selector})
	}
	if b.byNamespace[k.namespace] = list; len(list) == 0 {
		delete(b.byNamespace, k.namespace)
	}
	b.selectorsVersion++
}

func (b *budgets) covering(set *labelSet) []*budget {
	if set.budgetsVersion != b.selectorsVersion {
		set.budgets, set.budgetsVersion = nil, b.selectorsVersion
		for _, candidate := range b.byNamespace[set.namespace.name] {
			if len(set.labels) > 0 && candidate.selector.Matches(set.labels) {
				set.budgets = append(set.budgets, candidate)
			}
		}
	}
	return set.budgets
}

// splitByBudget counts the pods against their budgets in order, and sets apart those whose eviction would break one.
func (b *budgets) splitByBudget(pods []*Pod) (protected, others []*Pod) {
	covered := false
	for _, p := range pods {
		for _, budget := range b.covering(p.labelSet) {
			budget.left, covered = budget.obj.Status.DisruptionsAllowed, true
		}
	}
	if !covered {
		return nil, pods
	}
	for _, p := range pods {
		if breaksBudget(p) {
			protected = append(protected, p)
		} else {
			others = append(others, p)
		}
	}
	return protected, others
}

func breaksBudget(p *Pod) bool {
	for _, budget := range p.labelSet.budgets {
		if _, alreadyCounted := budget.obj.Status.DisruptedPods[p.obj.Name]; alreadyCounted {
			continue
		}
		if budget.left--; budget.left < 0 {
			return true
		}
	}
	return false
}
