package writer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// bindTries is how often a binding is sent before its node is given up. It is worth several, because other pods
	// may have been placed for their affinity to this one.
	bindTries         = 6
	longestRetryAfter = 10 * time.Second
	// longestRequest is twice the time after which an API server abandons any request.
	longestRequest = 2 * time.Minute
)

// These errors of Bind mean that the binding is no longer wanted, not that something went wrong.
var (
	ErrWithdrawn      = errors.New("the binding was withdrawn")
	ErrPodChanged     = errors.New("the pod changed after its node was chosen")
	ErrBoundElsewhere = errors.New("the pod was bound to another node")
)

// SameForScheduling reports whether two versions of a pending pod would be scheduled alike.
func SameForScheduling(a, b *v1.Pod) bool {
	return (a.DeletionTimestamp == nil) == (b.DeletionTimestamp == nil) &&
		maps.Equal(a.Labels, b.Labels) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec) &&
		equality.Semantic.DeepEqual(a.Status.ResourceClaimStatuses, b.Status.ResourceClaimStatuses)
}

// Bind binds pod to node. Unless ctx ends, it returns only when the result is certain: after nil the pod is on that
// node, and after an error no request of this call can put it there any more.
// Once wanted has ended no further binding is sent, but Bind still finds out what became of those already sent.
func (w *Writer) Bind(ctx, wanted context.Context, pod *v1.Pod, node string) error {
	err, inDoubt := ErrWithdrawn, false
	pauses := retryPauses()
	for try := 1; w.awaitTurn(wanted); try++ {
		if err = w.sendBinding(ctx, pod, node); err == nil {
			return nil
		}
		inDoubt = inDoubt || !refused(err)
		if try == bindTries {
			break
		}
		if newer := w.newerVersion(ctx, pod, err); newer != nil {
			pod, inDoubt = newer, false
		} else if !transient(err) || !sleep(wanted, max(pauses.Step(), retryAfter(err))) {
			break
		}
	}
	if errors.Is(err, ErrWithdrawn) {
		return err
	}
	err = fmt.Errorf("running Bind plugin %q: %w", "DefaultBinder", err)
	if inDoubt || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return w.settle(ctx, pod, node, err, inDoubt)
	}
	return err
}

// awaitTurn applies the client's rate limit ahead of the request, so that a binding can be withdrawn while it waits.
func (w *Writer) awaitTurn(wanted context.Context) bool {
	if limiter := w.core.RESTClient().GetRateLimiter(); limiter != nil {
		return limiter.Wait(wanted) == nil
	}
	return wanted.Err() == nil
}

// sendBinding makes exactly one request: a retry inside the client would hide an error after which the binding may still apply.
func (w *Writer) sendBinding(ctx context.Context, pod *v1.Pod, node string) error {
	binding := &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}
	return w.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("binding").
		Throttle(nil).MaxRetries(0).Body(binding).Do(ctx).Error()
}

// newerVersion returns the pod as it is now, if its binding failed only for a change that does not bear on scheduling.
func (w *Writer) newerVersion(ctx context.Context, pod *v1.Pod, failure error) *v1.Pod {
	if !apierrors.IsConflict(failure) {
		return nil
	}
	latest, err := w.reread(ctx, pod)
	if err != nil || latest.ResourceVersion == pod.ResourceVersion || !SameForScheduling(pod, latest) {
		return nil
	}
	return latest
}

func retryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, longestRetryAfter)
}

// settle finds out what became of the bindings that were sent for this version of the pod. Seeing the pod unbound proves
// nothing while one may still be on its way. But each names the version, so none can land once the version has moved,
// and writing the failure into the pod's status moves it.
func (w *Writer) settle(ctx context.Context, pod *v1.Pod, node string, failure error, inDoubt bool) error {
	lastSent := time.Now()
	for pauses := retryPauses(); ; {
		latest, err := w.reread(ctx, pod)
		if err == nil && inDoubt && latest.ResourceVersion == pod.ResourceVersion && time.Since(lastSent) < longestRequest {
			latest, err = w.fence(ctx, latest, failure)
		}
		switch {
		case errors.Is(err, ErrPodGone):
			return err
		case err != nil:
			if !sleep(ctx, pauses.Step()) {
				return ctx.Err()
			}
		case latest.Spec.NodeName == node:
			return nil
		case latest.Spec.NodeName != "":
			return ErrBoundElsewhere
		case !SameForScheduling(pod, latest):
			return ErrPodChanged
		default:
			return failure
		}
	}
}

// fence moves the pod's version. The probe time makes the patch a change even if the last failure read the same.
func (w *Writer) fence(ctx context.Context, pod *v1.Pod, failure error) (*v1.Pod, error) {
	patch := Status{Reason: v1.PodReasonSchedulerError, Message: failure.Error(), Generation: pod.Generation}.patch(pod)
	patch.Status.Conditions[0].LastProbeTime = metav1.Now()
	latest, err := w.patchStatus(ctx, pod, patch)
	if err == nil && latest.ResourceVersion == pod.ResourceVersion {
		return nil, errors.New("the pod's version has not moved")
	}
	return latest, err
}
