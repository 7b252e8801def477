package engine

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/validation"
)

type budgets struct {
	byNamespace map[string][]*budget // each list by name
	// selectorsVersion counts the changes that alter which label sets a budget covers.
	selectorsVersion uint64
}

type budget struct {
	obj      *policyv1.PodDisruptionBudget
	selector labels.Selector
	// allowed and disrupted are from its status, and kept here so that weighing a pod need not fetch the object.
	allowed   int32
	disrupted map[string]metav1.Time
	left      int32 // within splitByBudget

	// weighed are the label sets whose pods preemption has counted against it, as of this selectorsVersion.
	weighed   []*labelSet
	weighedAt uint64
}

func (e *Engine) setBudget(obj *policyv1.PodDisruptionBudget, exists bool) {
	b, k := &e.budgets, keyOf(obj)
	list := b.byNamespace[k.namespace]
	at, known := slices.BinarySearchFunc(list, k.name, func(b *budget, name string) int { return cmp.Compare(b.obj.Name, name) })
	e.version++
	if known && exists && sameSelector(list[at].obj.Spec.Selector, obj.Spec.Selector) {
		e.updateBudget(list[at], obj)
		return
	}
	if known {
		list = slices.Delete(list, at, at+1)
	}
	if exists {
		// To preemption, unlike eviction, an empty selector covers no pod.
		selector, err := validation.ParseSelector(obj.Spec.Selector)
		if err != nil || selector.Empty() {
			selector = labels.Nothing()
		}
		list = slices.Insert(list, at, &budget{obj: obj, selector: selector, allowed: obj.Status.DisruptionsAllowed, disrupted: obj.Status.DisruptedPods})
	}
	if b.byNamespace[k.namespace] = list; len(list) == 0 {
		delete(b.byNamespace, k.namespace)
	}
	b.selectorsVersion++
}

func sameSelector(a, b *metav1.LabelSelector) bool {
	return a == b || equality.Semantic.DeepEqual(a, b)
}

// updateBudget outdates what preemption has found on the nodes of the budget's pods, and on no others.
func (e *Engine) updateBudget(budget *budget, obj *policyv1.PodDisruptionBudget) {
	same := budget.allowed == obj.Status.DisruptionsAllowed && len(budget.disrupted)+len(obj.Status.DisruptedPods) == 0
	budget.obj, budget.allowed, budget.disrupted = obj, obj.Status.DisruptionsAllowed, obj.Status.DisruptedPods
	if same || budget.weighedAt != e.budgets.selectorsVersion {
		return
	}
	for _, set := range budget.weighed {
		for _, p := range set.pods {
			e.renew(p.node)
		}
	}
}

func (b *budgets) covering(set *labelSet) []*budget {
	if set.budgetsVersion != b.selectorsVersion {
		set.budgets, set.budgetsVersion = nil, b.selectorsVersion
		for _, candidate := range b.byNamespace[set.namespace.name] {
			if len(set.labels) > 0 && candidate.selector.Matches(set.labels) {
				if candidate.weighedAt != b.selectorsVersion {
					candidate.weighed, candidate.weighedAt = nil, b.selectorsVersion
				}
				set.budgets, candidate.weighed = append(set.budgets, candidate), append(candidate.weighed, set)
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
			budget.left, covered = budget.allowed, true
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
		if len(budget.disrupted) > 0 {
			if _, alreadyCounted := budget.disrupted[p.obj.Name]; alreadyCounted {
				continue
			}
		}
		if budget.left--; budget.left < 0 {
			return true
		}
	}
	return false
}
