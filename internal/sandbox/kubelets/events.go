package kubelets

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	eventnames "k8s.io/client-go/tools/record/util"
)

// eventBacklog holds the events of 50,000 pods that start at once. client-go's recorder, made for one node, keeps 1,000.
const eventBacklog = 150_000

func (s *simulator) recordStart(pod *v1.Pod) {
	started := func(list string, containers []v1.Container) {
		for i := range containers {
			name, image := containers[i].Name, containers[i].Image
			path := fmt.Sprintf("spec.%s{%s}", list, name)
			s.record(pod, path, v1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine", image))
			s.record(pod, path, v1.EventTypeNormal, "Created", "Created container: "+name)
			s.record(pod, path, v1.EventTypeNormal, "Started", "Started container "+name)
		}
	}
	started("initContainers", pod.Spec.InitContainers)
	started("containers", pod.Spec.Containers)
}

func (s *simulator) recordStop(pod *v1.Pod) {
	for i := range pod.Spec.Containers {
		name := pod.Spec.Containers[i].Name
		s.record(pod, "spec.containers{"+name+"}", v1.EventTypeNormal, "Killing", "Stopping container "+name)
	}
}

// record queues an event about a pod, so that no pod waits for another's events.
func (s *simulator) record(pod *v1.Pod, fieldPath, kind, reason, message string) {
	now := metav1.Now()
	event := &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: eventnames.GenerateEventName(pod.Name, now.UnixNano())},
		InvolvedObject: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, FieldPath: fieldPath},
		Type:           kind, Reason: reason, Message: message,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
		Source:              v1.EventSource{Component: "kubelet", Host: pod.Spec.NodeName},
		ReportingController: "kubelet", ReportingInstance: pod.Spec.NodeName,
	}
	select {
	case s.events <- event:
	default:
		s.Logger.Warn("too many events are waiting: dropped one", "pod", pod.Namespace+"/"+pod.Name, "reason", reason)
	}
}

func (s *simulator) sendEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-s.events:
			_, err := s.client.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
			if ignoreGone(err) != nil && !apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) && ctx.Err() == nil {
				s.Logger.Warn("cannot write an event", "event", event.Namespace+"/"+event.Name, "error", err)
			}
		}
	}
}
