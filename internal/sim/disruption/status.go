package disruption

import (
	"maps"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Shortfall counts the pods of a broken budget, whichever workloads they belong to.
type Shortfall struct{ Healthy, Demanded int }

// Sync stores the statuses that have changed, for the engine to weigh victims by.
func (c *Controller) Sync() {
	for _, b := range c.queue.Take() {
		if b.obj == nil {
			continue
		}
		old, status := b.obj.Status, c.statusOf(b)
		if status.CurrentHealthy < status.DesiredHealthy && status.CurrentHealthy < old.CurrentHealthy {
			c.Broken(b.Name, Shortfall{Healthy: int(status.CurrentHealthy), Demanded: int(status.DesiredHealthy)}, maps.Keys(b.owners))
		}
		if !sameStatus(old, status) {
			obj := store.Copy(b.obj)
			obj.Status = status
			c.store.Put(obj)
		}
	}
}

func sameStatus(a, b policyv1.PodDisruptionBudgetStatus) bool {
	return a.ObservedGeneration == b.ObservedGeneration && a.DisruptionsAllowed == b.DisruptionsAllowed &&
		a.CurrentHealthy == b.CurrentHealthy && a.DesiredHealthy == b.DesiredHealthy && a.ExpectedPods == b.ExpectedPods &&
		len(a.DisruptedPods) == 0 && slices.EqualFunc(a.Conditions, b.Conditions, func(x, y metav1.Condition) bool {
		return x.Reason == y.Reason && x.Message == y.Message
	})
}

func (c *Controller) statusOf(b *budget) policyv1.PodDisruptionBudgetStatus {
	expected, desired, err := c.demand(b)
	allowed := max(b.healthy-desired, 0) * index.One(expected > 0)
	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason,
		ObservedGeneration: b.obj.Generation, LastTransitionTime: c.store.Now(),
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
func (c *Controller) demand(b *budget) (expected, desired int, err error) {
	spec := &b.obj.Spec
	switch {
	case spec.MaxUnavailable == nil && spec.MinAvailable == nil:
		return 0, 0, nil
	case !b.isRelative():
		return b.pods, spec.MinAvailable.IntValue(), nil
	}
	for _, o := range b.workloads() {
		replicas, err := c.scaleOf(o)
		if err != nil {
			return 0, 0, err
		}
		expected += replicas
	}
	if spec.MaxUnavailable != nil {
		return expected, max(expected-kube.Scaled(spec.MaxUnavailable, expected, kube.RoundUp), 0), nil
	}
	return expected, kube.Scaled(spec.MinAvailable, expected, kube.RoundUp), nil
}
