package cause

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

func ofBoundPod(p *problem.Problem) Cause {
	node := p.Pod.Spec.NodeName
	switch {
	case p.Pod.Status.Phase == v1.PodFailed:
		return ofFailedPod(p)
	case p.Outcome == problem.NotStarted:
		return Cause{Kind: Kubelet, Clause: "the pod is bound to " + p.Nodes.Short(node) + " and does not start: " + p.Message}
	}
	return Cause{Kind: Kubelet, Clause: fmt.Sprintf("the pod's nodeName is %s, which does not exist, and a pod that names its node never reaches the scheduler", node)}
}

// ofFailedPod gives today's blockers if they are still what the kubelet met, and otherwise the kubelet's own words.
func ofFailedPod(p *problem.Problem) Cause {
	c := OfEndedPod(p.Pod)
	if rejection := kubelet.RejectionOf(p.Pod); rejection != nil {
		rejected := rejectedClause(p.Pod, p.Nodes.Short(p.Pod.Spec.NodeName))
		c.Clause = withReason(rejected, rejection.Detail)
		if blockers, clauses := nodeClauses(p); len(clauses) > 0 && isRejectedAgain(p) && hasOneRule(p.Fit) {
			c.Blockers, c.Clause, c.Details = blockers, rejected+" because "+clauses[0], clauses[1:]
		}
		if p.NamesItsNode(p.Workload, p.Pod) {
			c.Details = append(c.Details, "the pod's nodeName sends it past the scheduler, which would have looked for a node that fits")
		}
	}
	if p.Outcome == problem.Loop {
		c.Details = append(c.Details, "each replacement goes there again")
	}
	return c
}

// hasOneRule reports whether all that is in the way comes from one rule. Of several, the kubelet may have met another first than a sentence leads with.
func hasOneRule(fit *problem.Fit) bool {
	return !slices.ContainsFunc(fit.Eligible(), func(m *problem.Miss) bool {
		return slices.ContainsFunc(m.Blockers, func(b engine.Blocker) bool { return b.Rule != m.Blockers[0].Rule })
	})
}

func isRejectedAgain(p *problem.Problem) bool {
	node := p.Nodes.Get(p.Pod.Spec.NodeName)
	if node == nil {
		return false
	}
	_, again := kubelet.Admit(node, lists.Filter(p.Cluster.PodsOn(node.Name), kube.IsActive), p.Pod)
	return again != nil && again.Reason == p.Pod.Status.Reason
}

// OfEndedPod words why a kubelet failed a pod, from the pod's status alone.
func OfEndedPod(pod *v1.Pod) Cause {
	c, node := Cause{Kind: Kubelet}, pod.Spec.NodeName
	if rejection := kubelet.RejectionOf(pod); rejection != nil {
		c.Clause = withReason(rejectedClause(pod, node), rejection.Detail)
		return c
	}
	eviction := kubelet.EvictionOf(pod)
	if eviction == nil {
		c.Clause = withReason(fmt.Sprintf("the pod has failed on %s (%s)", node, pod.Status.Reason), pod.Status.Message)
		return c
	}
	evicted := "the kubelet of " + node + " evicted the pod"
	switch eviction.Kind {
	case kubelet.NodePressure:
		c.Clause, c.Details = fmt.Sprintf("%s because the node was low on %s", evicted, eviction.Resource), pressureClauses(pod, eviction)
	case kubelet.StorageLimit:
		c.Clause = evicted + " because it used more local storage than its own limit allows"
	case kubelet.Preemption:
		c.Clause = evicted + " to make room for a critical pod"
	case kubelet.Shutdown:
		c.Clause = "the kubelet of " + node + " ended the pod because the node was shutting down"
	case kubelet.Unspecified:
		c.Clause = evicted + ", as it does when the node runs low on memory or disk, or a pod exceeds its storage limit"
	}
	if message := strings.TrimSpace(pod.Status.Message); message != "" {
		c.Details = append(c.Details, "the kubelet said: "+message)
	}
	return c
}

func rejectedClause(pod *v1.Pod, node string) string {
	return fmt.Sprintf("the kubelet of %s rejected the pod (%s)", node, pod.Status.Reason)
}

func withReason(clause, reason string) string {
	if reason = strings.TrimSpace(reason); reason == "" {
		return clause
	}
	return clause + ": " + reason
}

// pressureClauses tell why the kubelet chose this pod.
func pressureClauses(pod *v1.Pod, eviction *kubelet.Eviction) (clauses []string) {
	name := eviction.Resource
	for _, usage := range eviction.Excess {
		for c := range kube.Containers(&pod.Spec) {
			if c.Name != usage.Container {
				continue
			}
			request, requests := c.Resources.Requests[name], "none"
			if !request.IsZero() {
				requests = request.String()
			}
			clauses = append(clauses, fmt.Sprintf("container %s was using %s and requests %s", c.Name, engine.Rounded(name, usage.Amount, request), requests))
		}
	}
	if len(clauses) == 0 || !slices.Contains(kube.ComputeResources, name) {
		return nil
	}
	return []string{phrase.Series(clauses, "and") + ", and a kubelet first evicts the pods that use more than they request"}
}
