package reported

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim"
)

const failedScheduling = "FailedScheduling"

func (c *Cluster) ofPod(pod *v1.Pod) account {
	of := func(outcome problem.Outcome, reason cause.Cause) account {
		return account{outcome, reason.Clause, reason.Details, pod.Status.Message}
	}
	switch resize := podspec.PendingResize(pod); {
	case kubelet.RejectionOf(pod) != nil:
		return of(problem.Outcome(sim.PodRejected), cause.OfEndedPod(pod))
	case kubelet.EvictionOf(pod) != nil:
		return of(problem.Evicted, cause.OfEndedPod(pod))
	case kube.IsFinished(pod):
		return of(problem.Finished, cause.Cause{Clause: fmt.Sprintf("the pod has ended (%s), and holds no room", cmp.Or(pod.Status.Reason, string(pod.Status.Phase)))})
	case !kube.IsActive(pod):
		return account{outcome: problem.Evicted, clause: "the pod has been deleted, and is still Terminating"}
	case pod.Spec.NodeName == "":
		return c.ofUnscheduled(pod)
	case kube.IsWaiting(pod):
		return c.ofUnstarted(pod)
	case !kube.IsReady(pod):
		a := quoting("the pod runs on "+pod.Spec.NodeName+" and is not ready", kube.PodCondition(pod, v1.PodReady).Message)
		a.outcome, a.details = problem.NotReady, append(a.details, c.eventClauses(pod, isKubeletWarning)...)
		return a
	case resize != nil:
		return of(problem.Scheduled, cause.OfResize(pod, resize))
	}
	return account{outcome: problem.Scheduled, clause: "the pod runs on " + pod.Spec.NodeName + ", and berth may not read enough to tell why there"}
}

func (c *Cluster) ofUnscheduled(pod *v1.Pod) account {
	if gates := pod.Spec.SchedulingGates; len(gates) > 0 {
		var names []string
		for _, gate := range gates {
			names = append(names, gate.Name)
		}
		return account{outcome: problem.Outcome(sim.Gated), clause: "no scheduler looks at the pod until its scheduling " +
			phrase.Agree(len(names), "gate ", "gates ") + phrase.Some(names) + phrase.Agree(len(names), " is", " are") + " removed"}
	}
	var message string
	if condition := kube.PodCondition(pod, v1.PodScheduled); condition != nil && condition.Message != "" {
		message = condition.Message
	} else if event := c.latestEvent(pod, failedScheduling); event != nil {
		message = event.Message
	}
	a := schedulerAccount(pod, message)
	if claim, stuck := c.stuckClaimOf(pod); stuck {
		claim.details = slices.Concat(claim.details, []string{a.clause}, a.details)
		a = claim
	} else if message != "" {
		a.details = append(a.details, demandClauses(&pod.Spec)...)
	}
	if node := pod.Status.NominatedNodeName; node != "" {
		a.details = append(a.details, "it is nominated for "+node+", where the scheduler expects it to fit soon")
	}
	a.details = append(a.details, c.eventClauses(pod, func(e v1.Event) bool { return e.Reason != failedScheduling })...)
	a.outcome, a.message = problem.Pending, message
	return a
}

func schedulerAccount(pod *v1.Pod, message string) account {
	const mostWords = 16
	f, parsed := parseFunnel(message)
	switch {
	case message == "":
		return account{clause: "no scheduler has reported on the pod, which asks for the one named " + cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName)}
	case !parsed:
		return quoting("the scheduler has not placed the pod", message)
	}
	told := 1
	for told < len(f.reasons) && len(strings.Fields(strings.Join(f.reasons[:told+1], " "))) <= mostWords {
		told++
	}
	a := account{clause: fmt.Sprintf("the scheduler reports that no node of %d takes the pod: %s", f.nodes, strings.Join(f.reasons[:told], ", "))}
	for _, reason := range f.reasons[told:] {
		a.details = append(a.details, "also: "+reason)
	}
	return a
}

// demandClauses say what a pod asks of a node, which the scheduler's message leaves out.
func demandClauses(spec *v1.PodSpec) (clauses []string) {
	requests := podspec.Requests(spec)
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amounts = append(amounts, fmt.Sprintf("%s %s", requests.Name(name, ""), name))
	}
	if len(amounts) > 0 {
		clauses = append(clauses, "the pod requests "+phrase.Series(amounts, "and"))
	}
	if len(spec.NodeSelector) > 0 {
		clauses = append(clauses, "its nodeSelector is "+labels.Set(spec.NodeSelector).String())
	}
	return clauses
}

// stuckClaimOf tells of the first claim that holds a pod up. One that only waits for the pod to be placed does not.
func (c *Cluster) stuckClaimOf(pod *v1.Pod) (account, bool) {
	for name := range kube.ClaimNames(pod) {
		claim, exists := c.objects[kube.Ref{Kind: kinds.PersistentVolumeClaim.Name, Namespace: pod.Namespace, Name: name}].(*v1.PersistentVolumeClaim)
		waits := "the pod waits for its claim " + name
		switch {
		case slices.Contains(c.input.Unlisted, kinds.PersistentVolumeClaim):
		case !exists:
			return account{clause: waits + ", which does not exist in namespace " + pod.Namespace}, true
		case claim.DeletionTimestamp != nil:
			return account{clause: waits + ", which is being deleted"}, true
		case claim.Status.Phase == v1.ClaimLost:
			return account{clause: waits + ", which has lost its volume"}, true
		case claim.Status.Phase != v1.ClaimBound:
			if event := c.tellingEventOf(claim); event != nil {
				return quoting(waits+", which is not bound", event.Message), true
			}
		}
	}
	return account{}, false
}

// tellingEventOf returns the event that says why a claim is not bound, or nil if it may only be waiting for its pod.
func (c *Cluster) tellingEventOf(claim *v1.PersistentVolumeClaim) *v1.Event {
	events := c.eventsOf(claim)
	if len(events) == 0 || events[0].Reason == "WaitForFirstConsumer" || events[0].Reason == "WaitForPodScheduled" {
		return nil
	}
	// A provisioner's failure is followed by notices that it tries again.
	return &events[max(0, slices.IndexFunc(events, func(e v1.Event) bool { return e.Type == v1.EventTypeWarning }))]
}

func (c *Cluster) ofUnstarted(pod *v1.Pod) account {
	a := account{clause: fmt.Sprintf("the pod is bound to %s and has not started (%s)", pod.Spec.NodeName, kube.StartingStatus(pod))}
	if failure := kube.FailingContainer(pod); failure != nil {
		a.clause = fmt.Sprintf("the pod is bound to %s, and its container %s does not run (%s)", pod.Spec.NodeName, failure.Container, failure.Status())
	} else if claim, stuck := c.stuckClaimOf(pod); stuck {
		a = claim
	}
	a.outcome, a.details = problem.NotStarted, append(a.details, c.eventClauses(pod, isKubeletWarning)...)
	return a
}

func isKubeletWarning(e v1.Event) bool {
	return e.Type == v1.EventTypeWarning && e.Reason != failedScheduling
}

// eventClauses quotes the latest event of each of the last few reasons.
func (c *Cluster) eventClauses(pod *v1.Pod, wanted func(v1.Event) bool) (clauses []string) {
	const mostEvents = 3
	told := map[string]bool{}
	for _, event := range c.eventsOf(pod) {
		if wanted(event) && !told[event.Reason] && len(told) < mostEvents {
			told[event.Reason], clauses = true, append(clauses, fmt.Sprintf("its event %s says: %s", event.Reason, event.Message))
		}
	}
	return clauses
}
