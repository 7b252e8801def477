package writer

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API server's limits on an event's fields.
const (
	longestNote     = 1024
	longestInstance = 128
)

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // An event is valid without it.
	return name
})

// Event is one of kube-scheduler's three events. It is small, and holds no pod, since thousands may wait to be written.
type Event struct {
	at                   time.Time
	scheduler            string
	kind, reason, action string
	note                 string
	pod                  v1.ObjectReference
	related              *v1.ObjectReference
}

// Scheduled says that a pod was bound.
func Scheduled(pod *v1.Pod, node string) *Event {
	return &Event{
		at: time.Now(), scheduler: pod.Spec.SchedulerName, pod: reference(pod),
		kind: v1.EventTypeNormal, reason: "Scheduled", action: "Binding",
		note: fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, node),
	}
}

// FailedScheduling says why a pod stays Pending.
func FailedScheduling(pod *v1.Pod, message string) *Event {
	return &Event{
		at: time.Now(), scheduler: pod.Spec.SchedulerName, pod: reference(pod),
		kind: v1.EventTypeWarning, reason: "FailedScheduling", action: "Scheduling", note: shorten(message, longestNote),
	}
}

// Preempted says that a victim was evicted for a preemptor.
func Preempted(victim, preemptor *v1.Pod, node string) *Event {
	return &Event{
		at: time.Now(), scheduler: preemptor.Spec.SchedulerName, pod: reference(victim), related: new(reference(preemptor)),
		kind: v1.EventTypeNormal, reason: "Preempted", action: "Preempting",
		note: fmt.Sprintf("Preempted by pod %s on node %s", preemptor.UID, node),
	}
}

// Key is shared by the events of one reason for one pod, of which only the latest need wait in an Outbox.
func (e *Event) Key() Key { return Key{Pod: e.pod.UID, Topic: e.reason} }

// Record writes an event. Its name is fixed, so that a retry cannot write it twice.
func (w *Writer) Record(ctx context.Context, e *Event) error {
	_, err := w.events.Events(e.pod.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: e.pod.Namespace, Name: e.name()},
		EventTime:           metav1.NewMicroTime(e.at),
		ReportingController: e.scheduler,
		ReportingInstance:   shorten(e.scheduler+"-"+hostname(), longestInstance),
		Type:                e.kind, Reason: e.reason, Action: e.action, Note: e.note,
		Regarding: e.pod, Related: e.related,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

func (e *Event) name() string {
	const longestPrefix = 253 - len(".0123456789abcdef")
	prefix := strings.TrimRight(e.pod.Name[:min(len(e.pod.Name), longestPrefix)], ".-")
	return fmt.Sprintf("%s.%x", prefix, e.at.UnixNano())
}

func reference(pod *v1.Pod) v1.ObjectReference {
	return v1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
	}
}

func shorten(text string, limit int) string {
	const ellipsis = " ..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
