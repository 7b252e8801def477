package writer

import (
	"context"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Preempt marks a victim as disrupted by the named scheduler, then deletes it. It returns ErrPodGone if it came too late.
func (w *Writer) Preempt(ctx context.Context, victim *v1.Pod, schedulerName string) error {
	if err := w.markDisrupted(ctx, victim, schedulerName); err != nil {
		return err
	}
	err := w.core.Pods(victim.Namespace).Delete(ctx, victim.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(victim.UID)),
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		if _, gone := w.reread(ctx, victim); gone != nil {
			return gone
		}
	}
	return err
}

func (w *Writer) markDisrupted(ctx context.Context, victim *v1.Pod, schedulerName string) error {
	for try := 1; ; try++ {
		mark := v1.PodCondition{
			Type: v1.DisruptionTarget, Status: v1.ConditionTrue, ObservedGeneration: victim.Generation,
			Reason: v1.PodReasonPreemptionByScheduler, Message: schedulerName + ": preempting to accommodate a higher priority pod",
		}
		if old := condition(victim, mark.Type); old != nil && old.Status == mark.Status && old.Reason == mark.Reason {
			return nil
		}
		_, err := w.patchStatus(ctx, victim, conditionPatch(victim, mark))
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
		if victim, err = w.reread(ctx, victim); err != nil {
			return err
		}
	}
}
