package writer

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/live/extender"
)

// lateBindingTimeouts is for how many more of its time-outs an extender that has not answered is expected to bind after all.
const lateBindingTimeouts = 2

// BindThrough is Bind by an extender. Its binding names no version of the pod, so one that it sends very late cannot be ruled out.
func (w *Writer) BindThrough(ctx, wanted context.Context, binder *extender.Client, pod *v1.Pod, node string) error {
	// This read stands in for the version, and fails if the Lease is lost.
	latest, err := w.reread(ctx, pod)
	switch {
	case err != nil:
		return err
	case latest.Spec.NodeName != "" || !SameForScheduling(pod, latest):
		return w.settle(ctx, pod, node, ErrPodChanged, false)
	case wanted.Err() != nil:
		return ErrWithdrawn
	}
	failure := binder.Bind(ctx, pod, node)
	if failure == nil {
		return nil
	}
	doubtUntil := time.Now()
	if extender.Unanswered(failure) {
		doubtUntil = doubtUntil.Add(lateBindingTimeouts * binder.Timeout())
	}
	if binder.Ignores(pod, failure) {
		if failure = w.Bind(ctx, wanted, latest, node); failure == nil {
			return nil
		}
	}
	for pauses := retryPauses(); ; {
		err := w.settle(ctx, pod, node, failure, false)
		unbound := errors.Is(err, failure) || errors.Is(err, ErrPodChanged)
		if left := time.Until(doubtUntil); !unbound || left <= 0 || !sleep(ctx, min(left, pauses.Step())) {
			return err
		}
	}
}
