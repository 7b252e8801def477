package kubelets

import (
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Rejected is the finding of a workload, or a bare pod, with pods that a kubelet failed and nobody has deleted.
const Rejected store.FindingKind = "Rejected"

// Admit asks a node's kubelet about a pod, and changes nothing. It returns the pods that must make room, or a rejection.
func Admit(n *store.Node, obj *v1.Pod) ([]*v1.Pod, *kubelet.Rejection) {
	var admitted []*v1.Pod
	for _, p := range n.SortedPods() {
		if p.Object != obj && !p.Is(store.Finished) && (store.HasStarted(p.Object) || p.Object.Status.StartTime != nil) {
			admitted = append(admitted, p.Object)
		}
	}
	return kubelet.Admit(n.Object, admitted, obj)
}

// admit puts a pod through its kubelet's checks, and fails it or those that must make room for it.
func (k *Kubelets) admit(p *store.Pod) bool {
	victims, rejection := Admit(p.Node, p.Object)
	if rejection != nil {
		k.reject(p, withCopy(p.PodState), rejection)
		return false
	}
	why := store.Disruption{Reason: kubelet.PreemptedReason, Message: kubelet.PreemptedMessage}
	for _, obj := range victims {
		victim := k.store.PodOf(obj)
		obj = store.Copy(k.store.Disrupt(victim, why))
		fail(obj, why.Reason, why.Message)
		k.store.UpdatePod(victim, obj)
	}
	return true
}

// reject writes into the state's object, which must be a copy.
func (k *Kubelets) reject(p *store.Pod, state store.PodState, rejection *kubelet.Rejection) {
	k.store.Record(p, store.Decision{Outcome: store.Rejected, Node: state.Object.Spec.NodeName, Reason: rejection.Reason, Message: rejection.Message})
	fail(state.Object, rejection.Reason, rejection.Message)
	state.Rejected = true
	k.store.SetPodState(p, state)
}

func fail(obj *v1.Pod, reason, message string) {
	obj.Status.Phase, obj.Status.Reason, obj.Status.Message = v1.PodFailed, reason, message
	obj.Status.Conditions = slices.DeleteFunc(slices.Clone(obj.Status.Conditions), func(condition v1.PodCondition) bool {
		return condition.Type == v1.PodReady || condition.Type == v1.ContainersReady
	})
}

// Candidates yields the workloads that have rejected pods.
func (k *Kubelets) Candidates() iter.Seq[store.Root] { return store.RootsOf(k.rejected) }

// Findings tells of a workload's rejected pods.
func (k *Kubelets) Findings(root store.Root) []store.Finding {
	if len(k.rejected) == 0 || !root.HasEndedPods() {
		return nil
	}
	rejected := store.Filter(root.Pods(), k.rejected.Has)
	if len(rejected) == 0 {
		return nil
	}
	obj := rejected[0].Object
	return []store.Finding{{Kind: Rejected, Pod: obj, Count: len(rejected), Message: fmt.Sprintf(
		"%s on node %s: %s", obj.Status.Reason, obj.Spec.NodeName, obj.Status.Message)}}
}
