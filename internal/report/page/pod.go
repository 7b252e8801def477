package page

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/sim"
)

type shownPod struct {
	pod      *v1.Pod
	workload kube.Ref
	view     *podView
}

type podView struct {
	ID       string   `json:"id"` // namespace/name
	Workload string   `json:"workload"`
	Node     string   `json:"node,omitempty"`
	State    podState `json:"state,omitempty"`
	// Status is the state in words.
	Status string `json:"status,omitempty"`
	// Since numbers the first picture that had the pod, which tells it from an earlier one of its name.
	Since int `json:"since,omitempty"`
}

type podState string

const (
	podReady       podState = ""
	podUnready     podState = "unready"
	podWaiting     podState = "waiting"
	podFailing     podState = "failing"
	podTerminating podState = "terminating"
	podUnreachable podState = "unreachable"
	podFailed      podState = "failed"
	podCompleted   podState = "completed"
)

func (s podState) isFinished() bool { return s == podFailed || s == podCompleted }

func stateOf(c sim.State, pod *v1.Pod) (state podState, status string) {
	if pod.DeletionTimestamp != nil { // as kubectl has it, even once its containers have stopped
		return podTerminating, "Terminating"
	}
	switch digest.StatusOf(pod) {
	case digest.PodCompleted:
		return podCompleted, "completed"
	case digest.PodFailed:
		if pod.Status.Reason != "" {
			return podFailed, "failed (" + pod.Status.Reason + ")"
		}
		return podFailed, "failed"
	case digest.PodGated:
		return podWaiting, "gated"
	case digest.PodWaiting:
		if failure := kube.FailingContainer(pod); failure != nil {
			return podFailing, failure.Status()
		} else if pod.Spec.NodeName != "" {
			return podWaiting, "not started"
		}
		return podWaiting, "Pending"
	}
	switch {
	case !c.IsReachable(pod):
		return podUnreachable, "unreachable"
	case !kube.IsReady(pod):
		return podUnready, "not ready"
	}
	return podReady, ""
}
