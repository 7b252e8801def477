package judge

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// A Verb is what a Request asks for.
type Verb string

// The verbs. All but Create go on with the scheduler that the last Start made.
const (
	Start   Verb = "start"
	Set     Verb = "set"
	Remove  Verb = "remove"
	Decide  Verb = "decide"
	Reserve Verb = "reserve"
	Release Verb = "release"
	Create  Verb = "create"
)

// A Request is one step of a session.
type Request struct {
	Verb Verb
	// Configuration is the KubeSchedulerConfiguration to Start with.
	Configuration string `json:",omitempty"`
	// Object, with its apiVersion and kind, is for Set, Remove and Create.
	Object json.RawMessage `json:",omitempty"`
	// Pod is the uid of a pod that was Set, for the other verbs. Reserve and Release take a Node too.
	Pod, Node string `json:",omitempty"`
}

// A Response answers a Request. Only Decide, Reserve and Create have more to say than an error.
type Response struct {
	Error   string   `json:",omitempty"`
	Verdict *Verdict `json:",omitempty"`
	Devices *Devices `json:",omitempty"`
	Created *Created `json:",omitempty"`
}

// A Session answers requests.
type Session struct {
	scheduler *Scheduler
	pods      map[string]*corev1.Pod
}

// Answer carries out a request.
func (s *Session) Answer(ctx context.Context, request Request) (r Response) {
	var err error
	switch pod := s.pods[request.Pod]; request.Verb {
	case Start:
		s.Close()
		s.pods = map[string]*corev1.Pod{}
		s.scheduler, err = NewScheduler(ctx, []byte(request.Configuration), true)
	case Set, Remove:
		err = s.change(request)
	case Decide:
		r.Verdict = new(Verdict)
		*r.Verdict, err = s.scheduler.Decide(pod)
	case Reserve:
		if err = s.scheduler.Reserve(pod, request.Node); err == nil {
			r.Devices, err = s.scheduler.chosenDevices(request.Node)
		}
	case Release:
		s.scheduler.Release(pod, request.Node)
	case Create:
		r.Created, err = create(ctx, request.Object)
	default:
		err = fmt.Errorf("there is no verb %q", request.Verb)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// Close stops the session's scheduler.
func (s *Session) Close() {
	if s.scheduler != nil {
		s.scheduler.Stop()
	}
}

// change loses the fields that this release does not know, as its scheduler would on reading them.
func (s *Session) change(request Request) error {
	obj, err := runtime.Decode(clientscheme.Codecs.UniversalDeserializer(), request.Object)
	if err != nil {
		return err
	}
	if s.outdatesSnapshot(obj) {
		*s.scheduler.Snapshot = *cache.NewEmptySnapshot()
	}
	if request.Verb == Remove {
		return s.scheduler.Remove(obj)
	}
	if pod, isPod := obj.(*corev1.Pod); isPod {
		s.pods[string(pod.UID)] = pod
	}
	return s.scheduler.Set(obj)
}

// outdatesSnapshot reports whether the next decision is to take a new one. An old one depends on history in two
// ways that berth does not: it remembers how common an image was when each node last changed, and it counts
// the claims of pods that arrived on a missing node, until any node comes or goes.
func (s *Session) outdatesSnapshot(changed runtime.Object) bool {
	if pod, isPod := changed.(*corev1.Pod); isPod && len(pod.Spec.Volumes) > 0 && pod.Spec.NodeName != "" {
		_, err := s.scheduler.Snapshot.Get(pod.Spec.NodeName)
		return err != nil
	}
	_, isNode := changed.(*corev1.Node)
	return isNode
}
