package report

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// writePods lists the pods as `kubectl get pods -A -o wide` does, less the columns that only a
// running container can fill.
func (t planText) writePods() {
	pods := t.Cluster.List(kinds.Pod, "")
	if len(pods) == 0 {
		return
	}
	rows := [][]cell{header("NAMESPACE", "NAME", "READY", "STATUS", "NODE", "NOMINATED NODE")}
	for _, obj := range pods {
		pod := obj.(*v1.Pod)
		rows = append(rows, []cell{
			{text: pod.Namespace}, {text: pod.Name}, {text: readyContainers(pod)}, podStatus(pod),
			{text: cmp.Or(pod.Spec.NodeName, "<none>")}, {text: cmp.Or(pod.Status.NominatedNodeName, "<none>")},
		})
	}
	t.gap()
	t.table(0, rows)
}

func readyContainers(pod *v1.Pod) string {
	total := len(pod.Spec.Containers)
	for i := range pod.Spec.InitContainers {
		if kube.IsSidecar(&pod.Spec.InitContainers[i]) {
			total++
		}
	}
	ready := total
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodReady && condition.Status != v1.ConditionTrue {
			ready = 0
		}
	}
	if pod.Status.Phase != v1.PodRunning {
		ready = 0
	}
	return fmt.Sprintf("%d/%d", ready, total)
}

func podStatus(pod *v1.Pod) cell {
	switch phase := pod.Status.Phase; {
	case phase == v1.PodSucceeded:
		return cell{"Completed", faint}
	case phase == v1.PodFailed:
		return cell{cmp.Or(pod.Status.Reason, "Error"), red}
	case pod.DeletionTimestamp != nil:
		return cell{"Terminating", yellow}
	case phase == v1.PodRunning:
		return cell{"Running", green}
	case len(pod.Spec.SchedulingGates) > 0:
		return cell{v1.PodReasonSchedulingGated, yellow}
	default:
		return cell{string(cmp.Or(phase, v1.PodPending)), red}
	}
}
