package kubelets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/attach"
	"github.com/berth-sched/berth/internal/kube/kubelet"
)

// A write is what the API server answered to a change, kept until the cache has caught up with it. Without it a node
// would forget the pod that it has just admitted, and admit too many.
type write struct {
	pod     *v1.Pod
	deleted bool
}

// syncPods ends the pods that are due, and then admits new ones into the room that is left. It returns the time until
// the next pod ends by itself.
func (k *nodeKubelet) syncPods(ctx context.Context, node *v1.Node) (time.Duration, error) {
	var failures []error
	var next time.Duration
	var arrived []*v1.Pod
	k.awaitsClaims = false
	for _, pod := range k.podsOn(node) {
		var err error
		switch {
		case pod.DeletionTimestamp != nil:
			err = k.remove(ctx, pod)
		case isAdmitted(pod):
			var remaining time.Duration
			if remaining, err = k.syncAdmitted(ctx, node, pod); remaining > 0 {
				next = min(cmp.Or(next, remaining), remaining)
			}
		case !kube.IsFinished(pod):
			arrived = append(arrived, pod)
		}
		failures = append(failures, ignoreGone(err))
	}
	if len(arrived) > 0 {
		failures = append(failures, k.admitAll(ctx, node, arrived))
	}
	if k.awaitsClaims {
		next = min(cmp.Or(next, claimRetry), claimRetry)
	}
	return next, errors.Join(failures...)
}

// podsOn returns a node's pods with this kubelet's own writes applied.
func (k *nodeKubelet) podsOn(node *v1.Node) []*v1.Pod {
	cached, _ := k.pods.ByIndex(byNode, node.Name) // the index exists
	pods := make([]*v1.Pod, 0, len(cached))
	uncached := map[types.UID]write{}
	for _, obj := range cached {
		pod := obj.(*v1.Pod)
		if last, ok := k.written[pod.UID]; ok && (last.deleted || isNewer(last.pod, pod)) {
			uncached[pod.UID] = last
			if pod = last.pod; last.deleted {
				continue
			}
		}
		pods = append(pods, pod)
	}
	k.written = uncached
	return pods
}

func isNewer(pod, than *v1.Pod) bool {
	order, _ := resourceversion.CompareResourceVersion(pod.ResourceVersion, than.ResourceVersion)
	return order > 0
}

// isAdmitted reports whether a pod holds room on its node, which it does also while it waits to run.
func isAdmitted(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodRunning || pod.Status.StartTime != nil && !kube.IsFinished(pod)
}

// admitAll takes pods in the order of their creation, as a kubelet does with those that reach it together.
func (k *nodeKubelet) admitAll(ctx context.Context, node *v1.Node, arrived []*v1.Pod) error {
	slices.SortFunc(arrived, func(p, q *v1.Pod) int {
		return cmp.Or(p.CreationTimestamp.Compare(q.CreationTimestamp.Time),
			cmp.Compare(len(p.ResourceVersion), len(q.ResourceVersion)), cmp.Compare(p.ResourceVersion, q.ResourceVersion))
	})
	var failures []error
	for _, pod := range arrived {
		failures = append(failures, ignoreGone(k.admit(ctx, node, pod)))
	}
	return errors.Join(failures...)
}

func (k *nodeKubelet) admit(ctx context.Context, node *v1.Node, pod *v1.Pod) error {
	admitted := slices.DeleteFunc(k.podsOn(node), func(pod *v1.Pod) bool { return !isAdmitted(pod) })
	victims, rejection := kubelet.Admit(node, admitted, pod)
	if rejection != nil {
		// The scheduler may have seen a new label before this cache did, and a rejection is final.
		fresh, err := k.client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		victims, rejection = kubelet.Admit(fresh, admitted, pod)
	}
	if rejection != nil {
		if err := k.setStatus(ctx, pod, rejectedStatus(pod, rejection, metav1.Now())); err != nil {
			return err
		}
		k.record(pod, "", v1.EventTypeWarning, rejection.Reason, rejection.Detail)
		return nil
	}
	for _, victim := range victims {
		if err := k.end(ctx, victim, termination{exitCode: exitOnSIGTERM, reason: kubelet.PreemptedReason, message: kubelet.PreemptedMessage}); err != nil {
			return err
		}
	}
	if err := k.start(ctx, node, pod); err != nil {
		return err
	}
	if _, err := k.runTime(pod); err != nil {
		k.record(pod, "", v1.EventTypeWarning, "InvalidRunTime", err.Error())
	}
	if _, err := waitingReason(pod); err != nil {
		k.record(pod, "", v1.EventTypeWarning, "InvalidWaitingReason", err.Error())
	}
	return nil
}

// start takes an admitted pod as far as it can get.
func (k *nodeKubelet) start(ctx context.Context, node *v1.Node, pod *v1.Pod) error {
	reason, _ := waitingReason(pod) // reported when the pod was admitted
	unprepared, err := k.whyUnprepared(ctx, node, pod)
	switch {
	case err != nil:
		return err
	case !attach.Mounted(pod) && (reason == containerCreating || unprepared != "" || !k.canMount(node, pod)):
		if len(pod.Status.ContainerStatuses) > 0 && isAdmitted(pod) {
			return nil
		}
		if unprepared != "" {
			k.record(pod, "", v1.EventTypeWarning, kubelet.UnpreparedReason, unprepared)
		}
		return k.setStatus(ctx, pod, creatingStatus(pod, internalIP(node), metav1.Now()))
	case reason == containerCreating || reason != "" && reason == FailureOf(pod):
		return nil
	case reason != "":
		return k.setStatus(ctx, pod, failingStatus(pod, k.startedStatus(node, pod), reason, metav1.Now()))
	}
	err = k.setStatus(ctx, pod, k.startedStatus(node, pod))
	if err == nil {
		k.recordStart(pod)
	}
	return err
}

func (k *nodeKubelet) startedStatus(node *v1.Node, pod *v1.Pod) v1.PodStatus {
	podIP := pod.Status.PodIP
	if pod.Spec.HostNetwork {
		podIP = internalIP(node)
	} else if podIP == "" {
		podIP = k.podAddresses.take()
	}
	return runningStatus(pod, internalIP(node), podIP, metav1.Now())
}

// syncAdmitted updates a pod that runs or waits to, and returns the time until it ends by itself, if it does.
func (k *nodeKubelet) syncAdmitted(ctx context.Context, node *v1.Node, pod *v1.Pod) (time.Duration, error) {
	running := pod.Status.Phase == v1.PodRunning
	if running && (len(pod.Status.ContainerStatuses) == 0 || pod.Status.StartTime == nil) {
		// A saved plan says that the pod runs, and little else.
		return 0, k.setStatus(ctx, pod, k.startedStatus(node, pod))
	}
	var remaining time.Duration
	if after, how, ends := k.plannedEnd(pod); ends {
		if remaining = time.Until(pod.Status.StartTime.Add(after)); remaining <= 0 {
			return 0, k.end(ctx, pod, how)
		}
	}
	if reason, _ := waitingReason(pod); !running || reason != "" && reason != containerCreating || wasMadeToFail(pod) {
		return remaining, k.start(ctx, node, pod)
	}
	// The node controller marks the pods of a silent node unready, and readiness gates open and close.
	if ready := readiness(pod, &pod.Status); ready.Status != conditionStatus(&pod.Status, v1.PodReady) {
		status := *pod.Status.DeepCopy()
		setCondition(&status, ready, metav1.Now())
		return remaining, k.setStatus(ctx, pod, status)
	}
	return remaining, nil
}

// plannedEnd says when and how a pod ends by itself: with its run time, or at its deadline.
func (s *simulator) plannedEnd(pod *v1.Pod) (after time.Duration, how termination, ends bool) {
	if length, err := s.runTime(pod); err == nil && length != nil && pod.Status.Phase == v1.PodRunning && FailureOf(pod) == "" {
		after, ends = *length, true
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil && (!ends || time.Duration(*seconds)*time.Second < after) {
		how = termination{exitCode: exitOnSIGTERM, reason: "DeadlineExceeded", message: "Pod was active on the node longer than the specified deadline"}
		return time.Duration(*seconds) * time.Second, how, true
	}
	return after, how, ends
}

// runTime is nil for a pod that keeps running. A hook that names none ends at once.
func (s *simulator) runTime(pod *v1.Pod) (*time.Duration, error) {
	text, annotated := pod.Annotations[RunTimeAnnotation]
	if !annotated {
		if pod.Spec.RestartPolicy != v1.RestartPolicyAlways && s.isHook(pod) {
			return new(time.Duration(0)), nil
		}
		return nil, nil
	}
	if pod.Spec.RestartPolicy == v1.RestartPolicyAlways {
		return nil, fmt.Errorf("%s has no effect on a pod whose restartPolicy is Always", RunTimeAnnotation)
	}
	length, err := time.ParseDuration(text)
	if err != nil || length < 0 {
		return nil, fmt.Errorf("%s is %.40q, not a duration such as 30s, so the pod keeps running", RunTimeAnnotation, text)
	}
	return &length, nil
}

func (k *nodeKubelet) end(ctx context.Context, pod *v1.Pod, how termination) error {
	if err := k.setStatus(ctx, pod, endedStatus(pod, how, metav1.Now())); err != nil {
		return err
	}
	if how.reason != "" {
		k.record(pod, "", v1.EventTypeWarning, how.reason, how.message)
	}
	return nil
}

// remove finishes a deletion. Containers stop at once, whatever the grace period.
func (k *nodeKubelet) remove(ctx context.Context, pod *v1.Pod) error {
	// Only a finalizer lets anybody see the last status. The Job controller waits for it.
	if len(pod.Finalizers) > 0 && !kube.IsFinished(pod) {
		if err := k.end(ctx, pod, termination{exitCode: exitOnSIGTERM}); err != nil {
			return err
		}
	}
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace > 0 {
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options); ignoreGone(err) != nil {
			return err
		}
	}
	k.written[pod.UID] = write{deleted: true}
	if pod.Status.Phase == v1.PodRunning {
		k.recordStop(pod)
	}
	return nil
}

func (k *nodeKubelet) setStatus(ctx context.Context, pod *v1.Pod, status v1.PodStatus) error {
	updated := *pod
	updated.Status = status
	// The server keeps its own record of field owners, and need not parse a copy.
	updated.ManagedFields = nil
	stored, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, &updated, metav1.UpdateOptions{})
	if err == nil {
		k.written[pod.UID] = write{pod: stored}
	}
	return err
}
