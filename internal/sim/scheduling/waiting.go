package scheduling

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// WhyWaiting says why a pod has not started, as things stand.
func (s *Scheduler) WhyWaiting(p *store.Pod) store.Decision {
	if p.Node != nil {
		wait := cmp.Or(s.kubelets.WaitOf(p), &kubelets.Wait{})
		d := store.Decision{Outcome: store.NotStarted, Reason: wait.Reason, Message: wait.Message, Cause: wait.Cause}
		if !p.Node.Exists() {
			d.Outcome = store.Pending // It has only a name, and no kubelet.
		}
		return s.store.Describe(p, d)
	}
	verdict := s.store.Engine.Schedule(p.Handle)
	d := store.Decision{Outcome: store.WaitingOutcome(verdict), Reason: v1.PodReasonUnschedulable, Message: verdict.Message()}
	switch verdict.Outcome {
	case engine.Fits, engine.Preempts:
		if d.Message = cmp.Or(s.held[p], d.Message); s.refused[p] != nil {
			d.Reason, d.Cause = v1.PodReasonSchedulerError, s.refused[p]
		}
	case engine.NotEnqueued:
		d.Reason = store.ReasonResourceClaimMissing
		if refusal := s.store.ClaimRefusal(p); refusal != nil {
			d.Message, d.Cause = refusal.Error(), refusal
		}
	case engine.Gated:
		d.Reason = v1.PodReasonSchedulingGated
	case engine.Unsupported:
		d.Reason = ""
	case engine.Failed:
		d.Reason = v1.PodReasonSchedulerError
	}
	return s.store.Describe(p, d)
}

// WithStatus returns a pod with the PodScheduled condition that a scheduler would have written.
func (s *Scheduler) WithStatus(p *store.Pod) *v1.Pod {
	if !p.Unscheduled() || s.held[p] != "" {
		return p.Object
	}
	obj := store.Copy(p.Object)
	obj.Status.Phase = v1.PodPending
	condition := v1.PodCondition{Type: v1.PodScheduled, Status: v1.ConditionFalse, LastTransitionTime: obj.CreationTimestamp}
	switch d := s.WhyWaiting(p); {
	case len(obj.Spec.SchedulingGates) > 0:
		condition.Reason, condition.Message = v1.PodReasonSchedulingGated, "Scheduling is blocked due to non-empty scheduling gates"
	case !s.store.Engine.Serves(obj.Spec.SchedulerName):
		return obj // Only its own scheduler would write the condition.
	case d.Reason == store.ReasonResourceClaimMissing:
		return obj // No scheduler tries it, so none says why.
	default:
		condition.Reason, condition.Message = cmp.Or(d.Reason, v1.PodReasonUnschedulable), d.Message
	}
	return store.WithCondition(obj, condition)
}
