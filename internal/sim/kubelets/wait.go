package kubelets

import (
	"cmp"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Wait is why a pod that has a node does not run there.
type Wait struct {
	Reason, Message string
	// Cause is the same as a value, for those who propose fixes. It may be nil.
	Cause error
}

// The reasons for a wait, beside those of containers and of other actors.
const (
	ReasonNodeNotFound = "NodeNotFound"
	ReasonNodeNotReady = "NodeNotReady"
	ReasonFailedMount  = "FailedMount"
)

// AwaitVolumes has a check asked before any pod with volumes starts, and again to explain one that waits.
// The check changes nothing, and the store need not yet show the pod on the node. Nil means go on.
func (k *Kubelets) AwaitVolumes(check func(obj *v1.Pod, n *store.Node) *Wait) { k.checkVolumes = check }

// AwaitResourceClaims is AwaitVolumes for the pods that claim devices.
func (k *Kubelets) AwaitResourceClaims(check func(p *store.Pod, n *store.Node) *Wait) {
	k.checkClaims = check
}

// Retry has a pod's kubelet look again at whether it can start.
func (k *Kubelets) Retry(p *store.Pod) {
	if p.Is(store.Unstarted) && p.Node != nil {
		k.starting.Add(p)
	}
}

// WaitOf returns what keeps a pod that has a node from starting, or nil.
func (k *Kubelets) WaitOf(p *store.Pod) *Wait {
	switch {
	case p.Node.Object == nil:
		return &Wait{Reason: ReasonNodeNotFound, Message: fmt.Sprintf("node %q does not exist", p.Node.Name)}
	case p.Unreachable:
		return &Wait{Reason: ReasonNodeNotReady, Message: fmt.Sprintf("node %q is not ready, so its kubelet does not start the pod", p.Node.Name)}
	}
	if wait := k.containerWait(p); wait != nil {
		return wait
	}
	for name := range kube.ClaimNames(p.Object) {
		claim := store.Lookup[*v1.PersistentVolumeClaim](k.store, p.Object.Namespace, name)
		// A dump may lack the claims of a pod that a real kubelet has taken on.
		if claim == nil && p.Object.Status.StartTime == nil || claim != nil && !kube.IsBound(claim) {
			return &Wait{Reason: ReasonFailedMount, Message: fmt.Sprintf("persistentvolumeclaim %q is not bound, so the kubelet cannot mount it", name)}
		}
	}
	return cmp.Or(k.volumeWait(p.Object, p.Node), k.deviceWait(p, p.Node))
}

func (k *Kubelets) deviceWait(p *store.Pod, n *store.Node) *Wait {
	if k.checkClaims == nil || len(p.Object.Spec.ResourceClaims) == 0 {
		return nil
	}
	return k.checkClaims(p, n)
}

func (k *Kubelets) volumeWait(obj *v1.Pod, n *store.Node) *Wait {
	if k.checkVolumes == nil || len(obj.Spec.Volumes) == 0 {
		return nil
	}
	return k.checkVolumes(obj, n)
}

// ReasonPredicted is the reason of the Ready condition of a pod that is taken to fail as the earlier ones of its template did.
const ReasonPredicted = "FailsLikeEarlierPods"

// KeepStuck has a pod of a dump stay as it has been for so long: not started, or Terminating.
func (k *Kubelets) KeepStuck(p *store.Pod, since time.Duration) { k.stuck[p] = since }

// IsStuck reports whether a pod that has not started waits for something in itself, and not for its node or volumes.
func (k *Kubelets) IsStuck(p *store.Pod) bool { return k.containerWait(p) != nil }

// IsPredicted reports whether a pod has ReasonPredicted.
func IsPredicted(obj *v1.Pod) bool {
	condition := kube.PodCondition(obj, v1.PodReady)
	return condition != nil && condition.Reason == ReasonPredicted
}

// containerWait is a wait that the pod's own status shows, and that nothing in a simulation ends.
func (k *Kubelets) containerWait(p *store.Pod) *Wait {
	obj := p.Object
	switch failure, predicted := kube.FailingContainer(obj), IsPredicted(obj); {
	case failure != nil && predicted:
		return &Wait{Reason: failure.Status(), Message: fmt.Sprintf("container %q would be in %s, as it was in an earlier pod", failure.Container, failure.Status())}
	case failure != nil:
		return &Wait{Reason: failure.Status(), Message: fmt.Sprintf("container %q is in %s", failure.Container, failure.Status())}
	case predicted:
		return &Wait{Reason: kube.ContainerCreating, Message: "its containers would not start, as those of an earlier pod have not"}
	case k.stuck[p] > 0:
		return &Wait{Reason: kube.StartingStatus(obj), Message: fmt.Sprintf(
			"it has been in %s for %s; its events say whether a volume, the network or a container holds it up", kube.StartingStatus(obj), duration.HumanDuration(k.stuck[p]))}
	}
	return nil
}
