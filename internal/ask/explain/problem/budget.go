package problem

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
)

// A Budget is a PodDisruptionBudget over the pod that holds up a drain.
type Budget struct {
	*policyv1.PodDisruptionBudget
	Pods []*v1.Pod // all that it selects
	// Unscalable is a pod whose workload has no replica count, if the budget needs one. It then allows no eviction at all.
	Unscalable *v1.Pod
}

// Budget returns the facts about one of the pod's budgets.
func (p *Problem) Budget(obj *policyv1.PodDisruptionBudget) Budget {
	b := Budget{PodDisruptionBudget: obj, Pods: p.Cluster.SelectPods(obj.Namespace, obj.Spec.Selector)}
	failure := p.Cluster.ScaleFailure(obj)
	if failure == nil {
		// Pods without a controller are not counted, so a budget over nothing else expects none.
		relative := obj.Spec.MaxUnavailable != nil || obj.Spec.MinAvailable != nil && obj.Spec.MinAvailable.Type == intstr.String
		if relative && len(b.Pods) > 0 && !slices.ContainsFunc(b.Pods, func(pod *v1.Pod) bool { return metav1.GetControllerOfNoCopy(pod) != nil }) {
			b.Unscalable = b.Pods[0]
		}
		return b
	}
	for _, pod := range b.Pods {
		if p.Cluster.WorkloadRef(pod) == failure.Workload {
			b.Unscalable = pod
			break
		}
	}
	return b
}

// Awaited returns the problem of a pod that the budget waits for, or nil.
func (p *Problem) Awaited(b Budget) *Problem {
	if i := slices.IndexFunc(b.Pods, kube.IsWaiting); i >= 0 {
		return p.OfPod(p.WorkloadOf(b.Pods[i]), b.Pods[i])
	}
	return nil
}
