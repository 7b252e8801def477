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
	"k8s.io/apimachinery/pkg/types"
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

// Event is one of kube-scheduler's events. It is small, and holds no pod, since thousands may wait to be written.
type Event struct {
	*occasion
	at              time.Time
	scheduler, note string
	pod             podVersion
	related         *v1.ObjectReference
}

// An occasion is what all events of one reason have in common.
type occasion struct{ kind, reason, action string }

var (
	scheduled        = &occasion{kind: v1.EventTypeNormal, reason: "Scheduled", action: "Binding"}
	failedScheduling = &occasion{kind: v1.EventTypeWarning, reason: "FailedScheduling", action: "Scheduling"}
	preempted        = &occasion{kind: v1.EventTypeNormal, reason: "Preempted", action: "Preempting"}
	awaitsDevices    = &occasion{kind: v1.EventTypeNormal, reason: "BindingConditionsPending", action: "Scheduling"}
)

// Scheduled says that a pod was bound.
func Scheduled(pod *v1.Pod, node string) *Event {
	return &Event{
		occasion: scheduled, at: time.Now(), scheduler: pod.Spec.SchedulerName, pod: versionOf(pod),
		note: fmt.Sprintf("Successfully assigned %s/%s to %s", pod.Namespace, pod.Name, node),
	}
}

// FailedScheduling says why a pod stays Pending.
func FailedScheduling(pod *v1.Pod, message string) *Event {
	return &Event{
		occasion: failedScheduling, at: time.Now(), scheduler: pod.Spec.SchedulerName, pod: versionOf(pod),
		note: shorten(message, longestNote),
	}
}

// BindingConditionsPending says that a pod has its devices, and waits for them to be ready.
func BindingConditionsPending(pod *v1.Pod, node string) *Event {
	return &Event{
		occasion: awaitsDevices, at: time.Now(), scheduler: pod.Spec.SchedulerName, pod: versionOf(pod),
		note: "waiting for binding conditions for device on node " + node,
	}
}

// Preempted says that a victim was evicted for a preemptor.
func Preempted(victim, preemptor *v1.Pod, node string) *Event {
	return &Event{
		occasion: preempted, at: time.Now(), scheduler: preemptor.Spec.SchedulerName, pod: versionOf(victim),
		related: new(versionOf(preemptor).reference()),
		note:    fmt.Sprintf("Preempted by pod %s on node %s", preemptor.UID, node),
	}
}

// Key is shared by the events of one reason for one pod, of which only the latest need wait in an Outbox.
func (e *Event) Key() Key {
	return Key{Pod: e.pod.uid, Topic: e.reason, Routine: e.occasion == scheduled}
}

// Record writes an event. Its name is fixed, so that a retry cannot write it twice.
func (w *Writer) Record(ctx context.Context, e *Event) error {
	_, err := w.events.Events(e.pod.namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: e.pod.namespace, Name: e.name()},
		EventTime:           metav1.NewMicroTime(e.at),
		ReportingController: e.scheduler,
		ReportingInstance:   shorten(e.scheduler+"-"+hostname(), longestInstance),
		Type:                e.kind, Reason: e.reason, Action: e.action, Note: e.note,
		Regarding: e.pod.reference(), Related: e.related,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

func (e *Event) name() string {
	const longestPrefix = 253 - len(".0123456789abcdef")
	prefix := strings.TrimRight(e.pod.name[:min(len(e.pod.name), longestPrefix)], ".-")
	return fmt.Sprintf("%s.%x", prefix, e.at.UnixNano())
}

// podVersion is the part of a reference that differs between pods.
type podVersion struct {
	namespace, name, version string
	uid                      types.UID
}

func versionOf(pod *v1.Pod) podVersion {
	return podVersion{namespace: pod.Namespace, name: pod.Name, version: pod.ResourceVersion, uid: pod.UID}
}

func (p podVersion) reference() v1.ObjectReference {
	return v1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: p.namespace, Name: p.name, UID: p.uid, ResourceVersion: p.version,
	}
}

func shorten(text string, limit int) string {
	const ellipsis = " ..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
