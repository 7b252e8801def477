// Package writer makes the scheduler's writes to the API server: bindings, pod statuses, evictions, volume
// bindings, allocations of devices and events. Each names the uid or version of its object, so none can apply to another object of the same name.
package writer

import (
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	resourcev1 "k8s.io/client-go/kubernetes/typed/resource/v1"
	"k8s.io/client-go/rest"
)

// requestTimeout is just above the 34 seconds that the API server gives a write, so that its answer comes first.
const requestTimeout = 35 * time.Second

// ErrPodGone says that a pod was deleted, or replaced by another of its name.
var ErrPodGone = errors.New("the pod no longer exists")

// Writer is safe for concurrent use.
type Writer struct {
	core      corev1.CoreV1Interface
	events    eventsv1.EventsV1Interface
	resources resourcev1.ResourceV1Interface
}

// New returns a Writer. As in kube-scheduler, events have a rate limit of their own, of the same size.
func New(config *rest.Config) (*Writer, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	core, err := corev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// kube-scheduler's one limit covers claims too.
	shared := rest.CopyConfig(config)
	shared.RateLimiter = core.RESTClient().GetRateLimiter()
	resources, err := resourcev1.NewForConfig(shared)
	if err != nil {
		return nil, err
	}
	events, err := eventsv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Writer{core: core, events: events, resources: resources}, nil
}

// reread returns the present state of this very pod.
func (w *Writer) reread(ctx context.Context, pod *v1.Pod) (*v1.Pod, error) {
	latest, err := w.core.Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && latest.UID != pod.UID {
		return nil, ErrPodGone
	}
	return latest, err
}

// refused reports whether the API server answered that it did not carry out a request. After any other error, such as
// a time-out or a 500, the write may have happened or may yet happen.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

// transient reports whether the same request could succeed later.
func transient(err error) bool {
	return !refused(err) || apierrors.IsTooManyRequests(err)
}

func retryPauses() *wait.Backoff {
	return &wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 3 * time.Second, Steps: math.MaxInt32}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
