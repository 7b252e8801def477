package kubelets

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim/store"
)

// sharedConditions are those of every pod that is scheduled or started at one instant.
type sharedConditions struct {
	at                 metav1.Time
	scheduled, running []v1.PodCondition
}

func (k *Kubelets) conditions() *sharedConditions {
	if now := k.store.Now(); k.shared == nil || !k.shared.at.Equal(&now) {
		k.shared = &sharedConditions{at: now}
		for _, kind := range []v1.PodConditionType{v1.PodScheduled, v1.PodInitialized, v1.ContainersReady, v1.PodReady} {
			k.shared.running = append(k.shared.running, v1.PodCondition{Type: kind, Status: v1.ConditionTrue, LastTransitionTime: now})
		}
		k.shared.scheduled = k.shared.running[:1:1]
	}
	return k.shared
}

// StartPods offers each kubelet the pods that name its node and have not started.
func (k *Kubelets) StartPods() {
	for _, p := range k.starting.Take() {
		if !p.Is(store.Unstarted) || !p.Node.Exists() || p.Unreachable || k.store.Err() != nil {
			continue
		}
		// A start time says that the pod's kubelet has admitted it, which it does once.
		admitted := p.Object.Status.StartTime != nil
		if !admitted && (!k.admit(p) || k.lacksClaim(p.Object)) {
			continue
		}
		if !admitted && kube.PodCondition(p.Object, v1.PodScheduled) == nil {
			k.store.Record(p, store.Decision{Outcome: store.Scheduled, Reason: ReasonNodeName})
		}
		if state := withCopy(p.PodState); k.WaitOf(p) == nil {
			k.start(p, state)
		} else if !admitted {
			state.Object.Status.StartTime = new(k.store.Now())
			k.store.SetPodState(p, state)
		}
	}
}

// lacksClaim is true of a pod that must not get a start time, since that would say that the input merely leaves its claim out.
func (k *Kubelets) lacksClaim(obj *v1.Pod) bool {
	for name := range kube.ClaimNames(obj) {
		if store.Lookup[*v1.PersistentVolumeClaim](k.store, obj.Namespace, name) == nil {
			return true
		}
	}
	return false
}

// Offer queues a pod for its kubelet, if that could start it at once and has not yet admitted it.
func (k *Kubelets) Offer(p *store.Pod) (queued bool) {
	queued = p.Is(store.Unstarted) && !p.Node.Down && p.Object.Status.StartTime == nil && k.WaitOf(p) == nil
	if queued {
		k.starting.Add(p)
	}
	return queued
}

// Bind puts a pod on the node that the scheduler chose. If the scheduler has made all the checks that
// the kubelet would, the pod starts in the same change. Otherwise it waits for StartPods.
func (k *Kubelets) Bind(p *store.Pod, n *store.Node, checked bool) {
	obj := store.Copy(p.Object)
	obj.Spec.NodeName = n.Name
	resetStatus(&obj.Status, v1.PodPending, k.conditions().scheduled)
	state := store.PodState{Object: obj, Unreachable: n.Down}
	if n.Down || !checked {
		k.store.SetPodState(p, state)
	} else if rejection := kubelet.AdmitScheduled(n.Object, obj); rejection != nil {
		k.reject(p, state, rejection)
	} else if k.volumeWait(obj, n) != nil || k.deviceWait(p, n) != nil {
		k.store.SetPodState(p, state)
	} else {
		k.start(p, state)
	}
}

// resetStatus keeps only what others than a kubelet write.
func resetStatus(status *v1.PodStatus, phase v1.PodPhase, conditions []v1.PodCondition) {
	*status = v1.PodStatus{
		Phase: phase, Conditions: conditions, QOSClass: status.QOSClass,
		ResourceClaimStatuses: status.ResourceClaimStatuses, ExtendedResourceClaimStatus: status.ExtendedResourceClaimStatus,
	}
}

// withCopy returns a state whose object may be changed.
func withCopy(state store.PodState) store.PodState {
	state.Object = store.Copy(state.Object)
	return state
}

// start writes into the state's object, which must be a copy.
func (k *Kubelets) start(p *store.Pod, state store.PodState) {
	shared := k.conditions()
	resetStatus(&state.Object.Status, v1.PodRunning, shared.running)
	state.Object.Status.StartTime = &shared.at
	if k.Predict != nil {
		k.Predict(p, state.Object)
	}
	if p.Owner != nil && kube.IsReady(state.Object) {
		if wait := store.Seconds(p.Owner.Spec().MinReadySeconds); wait > 0 {
			state.TooNew = true
			k.minReady.Set(p, wait)
		}
	}
	k.store.SetPodState(p, state)
}

func (k *Kubelets) markAvailable(p *store.Pod) {
	state := p.PodState
	state.TooNew = false
	k.store.SetPodState(p, state)
}
