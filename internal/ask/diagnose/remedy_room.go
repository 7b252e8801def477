package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// mostMoved bounds the running pods that a fix deletes.
const mostMoved = 10

// roomRemedies clear the way on a node by having other pods made again elsewhere.
func (t *trouble) roomRemedies(b *engine.Blocker, nearest *miss) (remedies []remedy) {
	if b.Kind == engine.NodeTooSmall || t.pod.Spec.NodeName != "" {
		return nil
	}
	if t.isDaemon() && t.pod.Spec.PriorityClassName != systemNodeCritical {
		remedies = append(remedies, t.editPod(costDisrupt, "set priorityClassName to "+systemNodeCritical,
			"the DaemonSet's pods preempt others, whatever their disruption budgets", func(spec *v1.PodSpec) {
				spec.PriorityClassName, spec.Priority = systemNodeCritical, nil
			}))
	}
	moved := objectsOf(b.Pods)
	if b.Kind == engine.TooLittleFree {
		moved = t.enoughToFree(b, nearest.node)
		// Each of a DaemonSet's pods needs room on its own node.
		for _, sibling := range t.workload.Pods() {
			if t.isDaemon() && sibling != t.pod && isWaiting(sibling) && len(moved) <= mostMoved {
				if open := t.surveyOf(sibling).open(); len(open) > 0 && open[0].like(b) != nil {
					moved = append(moved, t.enoughToFree(open[0].like(b), open[0].node)...)
				}
			}
		}
	}
	if len(moved) == 0 || len(moved) > mostMoved || slices.ContainsFunc(moved, func(p *v1.Pod) bool { return !t.canMove(p) }) {
		return remedies
	}
	n := len(moved)
	c := change{
		does:    fmt.Sprintf("delete %s so that %s elsewhere", some(podNames(moved)), agree(n, "it is made again", "they are made again")),
		givesUp: fmt.Sprintf("%s, and a delete does not ask a disruption budget", agree(n, "a running pod restarts", count(n, "running pod")+" restart")),
	}
	for _, pods := range groupBy(moved, (*v1.Pod).GetNamespace) {
		c.finish = append(c.finish, t.deletePods(pods))
	}
	return append(remedies, single("move other pods out of the way", costDisrupt, c))
}

const systemNodeCritical = "system-node-critical"

// canMove reports whether a pod is another workload's, and is replaced at once by one just as good.
func (t *trouble) canMove(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == kinds.ReplicaSet.Name || owner.Kind == kinds.ReplicationController.Name) &&
		isRunning(pod) && t.workloadOf(pod).Ref != t.workload.Ref
}

// enoughToFree picks few and small pods on a node that hold what the blocker lacks, or none.
func (t *trouble) enoughToFree(b *engine.Blocker, node string) (chosen []*v1.Pod) {
	holds := func(pod *v1.Pod) int64 {
		if b.Resource == v1.ResourcePods {
			return 1
		}
		return amountOf(b.Resource, requestsOf(&pod.Spec)[b.Resource])
	}
	pods := filter(t.cluster.PodsOn(node), t.canMove)
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(holds(a), holds(b)), kube.RefOf(a).Compare(kube.RefOf(b)))
	})
	for lacking := amountOf(b.Resource, b.Needs) - amountOf(b.Resource, b.Free); lacking > 0; {
		if len(pods) == 0 {
			return nil
		}
		i := slices.IndexFunc(pods, func(p *v1.Pod) bool { return holds(p) >= lacking })
		if i < 0 {
			i = len(pods) - 1
		}
		chosen, lacking = append(chosen, pods[i]), lacking-holds(pods[i])
		pods = slices.Delete(pods, i, i+1)
	}
	return chosen
}

// deletePods takes pods of one namespace.
func (d *Doctor) deletePods(pods []*v1.Pod, flags ...string) string {
	return d.kubectl(pods[0].Namespace, slices.Concat([]string{"delete", "pod"}, podNames(pods), flags)...)
}
