package reported

import (
	"fmt"
	"math"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/kubelet"
)

// A workload is what pods are reported under, as in a simulation: a Deployment and not its ReplicaSets, any other controller, or a bare pod.
type workload struct {
	kube.Ref
	object kinds.Object // nil if it could not be read
	// controllers are the object and its ReplicaSets.
	controllers []kinds.Object
	pods        []*v1.Pod
}

func (c *Cluster) workloadOf(obj kinds.Object) *workload {
	ref := kube.RefOf(obj)
	// The way up ends above a ReplicaSet. A static pod's owner is its node, which is no workload.
	for _, owned := range []*kinds.Kind{kinds.Pod, kinds.ReplicaSet} {
		if held := c.objects[ref]; held != nil && ref.Kind == owned.Name {
			if owner := metav1.GetControllerOfNoCopy(held); owner != nil && owner.Kind != kinds.Node.Name {
				ref.Kind, ref.Name = owner.Kind, owner.Name
			}
		}
	}
	// A user who may list only pods still knows them by their Deployment.
	if hash := obj.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]; ref.Kind == kinds.ReplicaSet.Name && c.objects[ref] == nil {
		if name, ok := strings.CutSuffix(ref.Name, "-"+hash); ok {
			ref.Kind, ref.Name = kinds.Deployment.Name, name
		}
	}
	if c.workloads[ref] == nil {
		c.workloads[ref] = &workload{Ref: ref, object: c.objects[ref]}
	}
	return c.workloads[ref]
}

// wantedBy is how many pods a controller should have.
func wantedBy(controller kinds.Object) int {
	if controller.GetDeletionTimestamp() != nil {
		return 0
	}
	switch obj := controller.(type) {
	case *appsv1.DaemonSet:
		return int(obj.Status.DesiredNumberScheduled)
	case *batchv1.Job:
		// Any condition that holds says that it has ended, is about to, or is suspended.
		if ptr.Deref(obj.Spec.Suspend, false) || obj.Spec.Completions == nil && obj.Status.Succeeded > 0 ||
			slices.ContainsFunc(obj.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Status == v1.ConditionTrue }) {
			return 0
		}
		return int(min(ptr.Deref(obj.Spec.Parallelism, 1), ptr.Deref(obj.Spec.Completions, math.MaxInt32)-obj.Status.Succeeded))
	}
	return int(ptr.Deref(*kinds.SpecOf(controller).Replicas, 1))
}

func (w *workload) wanted() (n int) {
	if w.object != nil && w.Kind != kinds.Pod.Name {
		return wantedBy(w.object)
	}
	for _, controller := range w.controllers {
		n += wantedBy(controller)
	}
	return max(n, w.count(kube.IsActive))
}

func (w *workload) count(test func(*v1.Pod) bool) int { return len(lists.Filter(w.pods, test)) }

func (w *workload) shortfall() int {
	return max(w.wanted()-w.count(kube.IsRunning), w.count(kube.IsWaiting))
}

// troubleOf returns what holds a workload up, and the pod that shows it. The outcome is empty if nothing does.
func (c *Cluster) troubleOf(w *workload) (account, *v1.Pod) {
	newest := func(test func(*v1.Pod) bool) *v1.Pod {
		if pods := lists.Filter(w.pods, test); len(pods) > 0 {
			return slices.MaxFunc(pods, func(a, b *v1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		}
		return nil
	}
	if pod := newest(kube.IsWaiting); pod != nil {
		return c.ofPod(pod), pod
	}
	if a, refused := c.refusalOf(w); refused {
		return a, nil
	}
	if a, failed := failureOf(w); failed {
		return a, nil
	}
	short := w.count(kube.IsActive) < w.wanted()
	pod := newest(func(pod *v1.Pod) bool {
		return kube.IsRunning(pod) && !kube.IsReady(pod) && w.Kind != kinds.Job.Name || kubelet.RejectionOf(pod) != nil && (short || w.Kind == kinds.Pod.Name)
	})
	switch {
	case pod != nil:
		return c.ofPod(pod), pod
	case !short:
		return account{}, nil
	}
	a := account{outcome: problem.Stalled, clause: fmt.Sprintf("%s has %d of its %s, and nothing that berth may read says why",
		phrase.Object(w.Ref), w.count(kube.IsActive), phrase.Count(w.wanted(), "pod"))}
	if job, ok := w.object.(*batchv1.Job); ok && job.Status.Failed > 0 {
		a.details = append(a.details, fmt.Sprintf("it has had %s, and a Job waits before it tries again", phrase.Count(int(job.Status.Failed), "failed pod")))
	}
	if pod = newest(func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil }); pod != nil {
		a.details = append(a.details, fmt.Sprintf("pod %s is still Terminating on %s", pod.Name, pod.Spec.NodeName))
	}
	return a, nil
}

func failureOf(w *workload) (account, bool) {
	if job, ok := w.object.(*batchv1.Job); ok {
		for _, c := range job.Status.Conditions {
			if c.Type == batchv1.JobFailed && c.Status == v1.ConditionTrue {
				a := quoting(fmt.Sprintf("%s has failed (%s)", phrase.Object(w.Ref), c.Reason), c.Message)
				a.outcome, a.message = problem.JobFailed, c.Message
				return a, true
			}
		}
	}
	return account{}, false
}

// ofHealthy tells where a workload's pods run.
func ofHealthy(w *workload) (account, *v1.Pod) {
	running := lists.Filter(w.pods, kube.IsRunning)
	if len(running) == 0 {
		return account{outcome: problem.Idle, clause: phrase.Object(w.Ref) + " has no running pod, and none that waits"}, nil
	}
	var nodes []string
	for _, pod := range running {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	a := account{outcome: problem.Scheduled, clause: fmt.Sprintf("%s runs %s on %s, and berth may not read enough to tell why there",
		phrase.Object(w.Ref), phrase.Count(len(running), "pod"), phrase.Some(lists.Distinct(nodes)))}
	if set, ok := w.object.(*appsv1.DaemonSet); ok {
		a.details = append(a.details, "it makes no pod for a node that it does not select, or whose taints it does not tolerate")
		a.details = append(a.details, demandClauses(&set.Spec.Template.Spec)...)
	}
	return a, running[0]
}

// quoting puts Kubernetes' words in the clause if they are few, and otherwise on a line of their own.
func quoting(clause, words string) account {
	const mostWords = 30
	switch words = strings.TrimSpace(words); {
	case words == "":
		return account{clause: clause}
	case len(strings.Fields(clause+" "+words)) > mostWords:
		return account{clause: clause, details: []string{"the cluster says: " + words}}
	}
	return account{clause: clause + ": " + words}
}
