package conformance

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/defaultpreemption"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/kubernetes/pkg/scheduler/profile"
)

// evictions records the victims that upstream's preemption finds on each node.
type evictions struct {
	mu        sync.Mutex
	byNode    map[string]*extenderv1.Victims
	evaluator *preemption.Evaluator
}

type watchedPreemption struct {
	*defaultpreemption.DefaultPreemption
	seen      *evictions
	everyNode bool
}

func watchEvictions(profiles profile.Map, everyNode bool) *evictions {
	seen := &evictions{byNode: map[string]*extenderv1.Victims{}}
	for _, p := range profiles {
		for _, plugin := range p.EnqueueExtensions() {
			if plugin, ok := plugin.(*defaultpreemption.DefaultPreemption); ok {
				plugin.Evaluator.Interface = watchedPreemption{plugin, seen, everyNode}
				// The test removes victims itself.
				plugin.Executor.PreemptPod = func(context.Context, preemption.Candidate, preemption.ExecutorPreemptor, *corev1.Pod, string) (bool, error) {
					return false, nil
				}
				seen.evaluator = plugin.Evaluator
			}
		}
	}
	return seen
}

// GetOffsetAndNumCandidates can do what minCandidateNodesPercentage: 100 does.
func (w watchedPreemption) GetOffsetAndNumCandidates(nodes int32) (offset, count int32) {
	if w.everyNode {
		return 0, nodes
	}
	return w.DefaultPreemption.GetOffsetAndNumCandidates(nodes)
}

func (w watchedPreemption) SelectVictimsOnNode(ctx context.Context, state fwk.CycleState, pod *corev1.Pod, node fwk.NodeInfo,
	possible []*preemption.DomainVictim, budgets []*policyv1.PodDisruptionBudget,
) ([]*corev1.Pod, int, *fwk.Status) {
	victims, broken, status := w.DefaultPreemption.SelectVictimsOnNode(ctx, state, pod, node, possible, budgets)
	if status.IsSuccess() {
		w.seen.mu.Lock()
		defer w.seen.mu.Unlock()
		w.seen.byNode[node.Node().Name] = &extenderv1.Victims{Pods: victims, NumPDBViolations: int64(broken)}
	}
	return victims, broken, status
}

func (e *evictions) reset() { clear(e.byNode) }

type candidate struct {
	preemption.Candidate
	node    string
	victims *extenderv1.Victims
}

func (c candidate) Name() string                 { return c.node }
func (c candidate) Victims() *extenderv1.Victims { return c.victims }

// asGood reports whether upstream would ever choose the node over its own choice. It settles
// a tie by map order, so a node that ties comes up within a few tries, and a worse one never.
func (e *evictions) asGood(ctx context.Context, node, chosen string) bool {
	if e.byNode[node] == nil {
		return false
	}
	pair := []preemption.Candidate{candidate{node: node, victims: e.byNode[node]}, candidate{node: chosen, victims: e.byNode[chosen]}}
	for range 500 {
		if e.evaluator.SelectCandidate(ctx, pair).Name() == node {
			return true
		}
	}
	return false
}
