package rules

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// The actions that clear other pods out of the way.
const (
	MakeNodeCritical fix.Action = "MakeNodeCritical"
	MovePods         fix.Action = "MovePods"
)

const (
	// mostMoved bounds the running pods that a fix deletes.
	mostMoved          = 10
	systemNodeCritical = "system-node-critical"
)

// makeRoom proposes to have the pods that are in the way on a node preempted, or recreated elsewhere.
func makeRoom(p *problem.Problem, b *engine.Blocker, nearest *problem.Miss) (candidates []fix.Candidate) {
	if b.Kind == engine.NodeTooSmall || p.Pod.Spec.NodeName != "" {
		return nil
	}
	if p.IsDaemon() && p.Pod.Spec.PriorityClassName != systemNodeCritical {
		candidates = append(candidates, fix.EditPod(p, MakeNodeCritical.On(), fix.CostDisrupt, "set priorityClassName to "+systemNodeCritical,
			fix.Loses("the DaemonSet's pods preempt others, whatever their disruption budgets"),
			func(spec *v1.PodSpec) { spec.PriorityClassName, spec.Priority = systemNodeCritical, nil }))
	}
	moved := problem.Objects(b.Pods)
	if b.Kind == engine.TooLittleFree {
		moved = enoughToFree(p, b, nearest.Node)
		// Each of a DaemonSet's pods needs room on its own node.
		for _, sibling := range p.Workload.Pods() {
			if p.IsDaemon() && sibling != p.Pod && kube.IsWaiting(sibling) && len(moved) <= mostMoved {
				if own := problem.FitOf(p.Cluster, sibling).Eligible(); len(own) > 0 && own[0].Like(b) != nil {
					moved = append(moved, enoughToFree(p, own[0].Like(b), own[0].Node)...)
				}
			}
		}
	}
	n := len(moved)
	if n == 0 || n > mostMoved || slices.ContainsFunc(moved, func(pod *v1.Pod) bool { return !canMove(p, pod) }) {
		return candidates
	}
	c := fix.Change{
		Does:    fmt.Sprintf("delete %s so that %s made again elsewhere", phrase.Some(podspec.Names(moved)), phrase.Agree(n, "it is", "they are")),
		GivesUp: fix.Loses("%s, and a delete does not ask a disruption budget", phrase.Agree(n, "a running pod restarts", phrase.Count(n, "running pod")+" restart")),
	}
	for _, pods := range lists.GroupBy(moved, (*v1.Pod).GetNamespace) {
		c.Finish = append(c.Finish, fix.OnPods("delete", pods))
	}
	return append(candidates, fix.Single(MovePods.On(), fix.CostDisrupt, c))
}

// canMove reports whether a pod belongs to another workload, whose controller replaces it at once with an equal one,
// and has no data that goes with it.
func canMove(p *problem.Problem, pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == kinds.ReplicaSet.Name || owner.Kind == kinds.ReplicationController.Name) &&
		kube.IsRunning(pod) && p.WorkloadOf(pod).Ref != p.Workload.Ref &&
		!podspec.KeepsDataInPod(&pod.Spec)
}

// enoughToFree picks as few and as small pods on a node as together hold what the blocker lacks, or none if they cannot.
func enoughToFree(p *problem.Problem, b *engine.Blocker, node string) (chosen []*v1.Pod) {
	holds := func(pod *v1.Pod) int64 {
		if b.Resource == v1.ResourcePods {
			return 1
		}
		return podspec.Amount(b.Resource, podspec.Held(pod)[b.Resource])
	}
	pods := lists.Filter(p.Cluster.PodsOn(node), func(pod *v1.Pod) bool { return canMove(p, pod) })
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(holds(a), holds(b)), kube.RefOf(a).Compare(kube.RefOf(b)))
	})
	for lacking := podspec.Amount(b.Resource, b.Needs) - podspec.Amount(b.Resource, b.Free); lacking > 0; {
		if len(pods) == 0 {
			return nil
		}
		i := slices.IndexFunc(pods, func(other *v1.Pod) bool { return holds(other) >= lacking })
		if i < 0 {
			i = len(pods) - 1
		}
		chosen, lacking = append(chosen, pods[i]), lacking-holds(pods[i])
		pods = slices.Delete(pods, i, i+1)
	}
	return chosen
}
