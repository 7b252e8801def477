package sim

import (
	"fmt"
	"net/http"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A budget is the record of a PodDisruptionBudget, with counts of the pods that it selects.
type budget struct {
	key
	obj           *policyv1.PodDisruptionBudget // nil once deleted
	pods, healthy int
	owners        map[*owner]int
}

func budgetsByName(a, b *budget) int { return compareKeys(a.key, b.key) }

func (c *Cluster) indexBudget(obj *policyv1.PodDisruptionBudget, exists bool) {
	b := c.budgets[keyOf(obj)]
	if b == nil {
		b = &budget{key: keyOf(obj), owners: map[*owner]int{}}
		c.budgets[b.key] = b
	}
	if exists && b.obj != nil && (b.obj.Spec.Selector == obj.Spec.Selector || equality.Semantic.DeepEqual(b.obj.Spec.Selector, obj.Spec.Selector)) {
		b.obj = obj
		return
	}
	link := func(in bool) {
		c.guards.link(b.namespace, b.obj.Spec.Selector, b, in)
		for _, p := range c.selectPods(b.namespace, b.obj.Spec.Selector) {
			b.link(p, in)
			b.healthy += sign(in) * one(p.is(ready))
		}
	}
	if b.obj != nil {
		link(false)
	}
	if b.obj = nil; exists {
		b.obj = obj
		link(true)
	}
}

func (c *Cluster) linkBudgets(p *pod, in bool) {
	budgets := p.budgets
	if in {
		budgets = c.guards.candidates(p.obj.Namespace, p.obj.Labels)
	}
	for _, b := range budgets {
		if !in || selects(b.obj.Spec.Selector, p.obj.Labels) {
			b.link(p, in)
		}
	}
}

// link never writes into p.budgets, of which a caller may hold the earlier value.
func (b *budget) link(p *pod, in bool) {
	b.pods += sign(in)
	if p.owner != nil {
		if b.owners[p.owner] += sign(in); b.owners[p.owner] == 0 {
			delete(b.owners, p.owner)
		}
	}
	if in {
		p.budgets = append(slices.Clip(p.budgets), b)
	} else {
		p.budgets = slices.DeleteFunc(slices.Clone(p.budgets), func(other *budget) bool { return other == b })
	}
}

// syncBudgets stores the statuses that have changed, for the engine to weigh victims by.
func (c *Cluster) syncBudgets() {
	for _, b := range c.dirtyBudgets.take(budgetsByName) {
		if b.obj == nil {
			continue
		}
		old, status := b.obj.Status, c.budgetStatus(b)
		if status.CurrentHealthy < status.DesiredHealthy && status.CurrentHealthy < old.CurrentHealthy {
			c.span.budgetBroken(b)
		}
		if !sameBudgetStatus(old, status) {
			obj := shallowCopy(b.obj)
			obj.Status = status
			c.put(obj)
		}
	}
}

func sameBudgetStatus(a, b policyv1.PodDisruptionBudgetStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.DisruptionsAllowed == b.DisruptionsAllowed &&
		a.CurrentHealthy == b.CurrentHealthy && a.DesiredHealthy == b.DesiredHealthy && a.ExpectedPods == b.ExpectedPods &&
		len(a.DisruptedPods) == 0 && slices.EqualFunc(a.Conditions, b.Conditions, func(x, y metav1.Condition) bool {
		return x.Reason == y.Reason && x.Message == y.Message
	})
}

func (c *Cluster) budgetStatus(b *budget) policyv1.PodDisruptionBudgetStatus {
	expected, desired, err := b.demand()
	allowed := max(b.healthy-desired, 0) * one(expected > 0)
	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: b.obj.Generation, LastTransitionTime: c.clock.now(),
	}
	switch {
	case err != nil:
		condition.Reason, condition.Message = policyv1.SyncFailedReason, err.Error()
	case allowed > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
	}
	return policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: b.obj.Generation, Conditions: []metav1.Condition{condition},
		ExpectedPods: int32(expected), DesiredHealthy: int32(desired), CurrentHealthy: int32(b.healthy), DisruptionsAllowed: int32(allowed),
	}
}

// demand returns how many pods the budget expects, and how many of them must be healthy.
func (b *budget) demand() (expected, desired int, err error) {
	spec := &b.obj.Spec
	switch {
	case spec.MaxUnavailable == nil && spec.MinAvailable == nil:
		return 0, 0, nil
	case spec.MaxUnavailable == nil && spec.MinAvailable.Type == intstr.Int:
		return b.pods, spec.MinAvailable.IntValue(), nil
	}
	// The other forms are relative to the replica counts of the pods' workloads.
	roots := set[*owner]{}
	for o := range b.owners {
		roots.include(o.root(), true)
	}
	for _, o := range roots.sorted(ownersByBirth) {
		switch o.ref.Kind {
		case kinds.Job.Name, kinds.DaemonSet.Name, kinds.Node.Name:
			resource := kinds.Named(o.ref.Kind).GroupVersionResource().GroupResource()
			return 0, 0, fmt.Errorf("%s does not implement the scale subresource", resource)
		}
		expected += o.replicas()
	}
	if spec.MaxUnavailable != nil {
		return expected, max(expected-scaled(spec.MaxUnavailable, expected, roundUp), 0), nil
	}
	return expected, scaled(spec.MinAvailable, expected, roundUp), nil
}

// replicas is the size that an owner's scale subresource shows.
func (o *owner) replicas() int {
	switch {
	case o.obj != nil:
		return replicasOf(o.obj)
	case o.seen:
		return 0
	}
	return o.size + sumOf(o.children, setSize)
}

// checkBudgets returns the error with which the eviction API refuses a pod, if it does.
func (c *Cluster) checkBudgets(p *pod) error {
	if !p.is(active) || p.is(unstarted) || len(p.budgets) == 0 {
		return nil
	}
	if len(p.budgets) > 1 {
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonInternalError,
			Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
		}}
	}
	b := p.budgets[0]
	status := c.budgetStatus(b)
	if !p.is(ready) {
		alwaysAllowed := ptr.Deref(b.obj.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
		if alwaysAllowed || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy {
			return nil
		}
	}
	if status.DisruptionsAllowed > 0 {
		return nil
	}
	cause := fmt.Sprintf("needs %d healthy pods and has %d currently", status.DesiredHealthy, status.CurrentHealthy)
	switch failure := status.Conditions[0].Message; {
	case failure != "":
		cause = "does not allow evicting pods currently because it failed sync: " + failure
	case status.CurrentHealthy > status.DesiredHealthy:
		cause = "does not allow evicting pods currently"
	}
	err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	err.ErrStatus.Details.Name = b.name
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + b.name + " " + cause,
	}}
	return err
}

// Budgets returns the disruption budgets that select a pod, by name.
func (c *Cluster) Budgets(obj *v1.Pod) []*policyv1.PodDisruptionBudget {
	var budgets []*policyv1.PodDisruptionBudget
	if p := c.pods.get(keyOf(obj)); p != nil {
		for _, b := range slices.SortedFunc(slices.Values(p.budgets), budgetsByName) {
			budgets = append(budgets, b.obj)
		}
	}
	return budgets
}
