package store

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/index"
)

// A Pod is the record of one pod, from its creation to its removal.
type Pod struct {
	PodState
	Traits Traits
	Order  int // its place in the order of creation

	Handle *engine.Pod
	Owner  *Owner // its controller
	Node   *Node  // the one that it names

	ownerSlot, nodeSlot, unstartedSlot int32 // where it is in those lists of pods
}

// A PodState is all that a rollback restores of a pod. The rest of the record is derived from it.
type PodState struct {
	Object      *v1.Pod // nil while the pod does not exist
	TooNew      bool    // ready, but not yet for minReadySeconds
	Unreachable bool    // its node does not answer
	Overdue     bool    // terminating past its grace period, so that quotas no longer count it
	Rejected    bool    // by a kubelet, during the simulation
}

// Traits are the ways in which controllers count a pod.
type Traits uint8

// The traits.
const (
	Exists      Traits = 1 << iota
	Active             // neither finished nor terminating
	Unstarted          // active, and not yet running or with a container that fails
	Running            // active and started, on a node that answers
	Ready              // running, with the Ready condition
	Available          // ready for minReadySeconds
	Terminating        // deleted, and not finished
	Finished
)

// Derive returns the traits of a pod in this state.
func (s PodState) Derive() Traits {
	switch {
	case s.Object == nil:
		return 0
	case kube.IsFinished(s.Object):
		return Exists | Finished
	case s.Object.DeletionTimestamp != nil:
		return Exists | Terminating
	case kube.IsWaiting(s.Object):
		return Exists | Active | Unstarted
	case s.Unreachable:
		return Exists | Active
	}
	t := Exists | Active | Running
	if kube.IsReady(s.Object) {
		t |= Ready
		if !s.TooNew {
			t |= Available
		}
	}
	return t
}

// HasStarted reports whether a kubelet has started a pod, which may have ended since.
func HasStarted(obj *v1.Pod) bool {
	return obj.Spec.NodeName != "" && obj.Status.Phase != v1.PodPending && obj.Status.Phase != ""
}

// Is reports whether the pod has any of the traits.
func (p *Pod) Is(t Traits) bool { return p.Traits&t != 0 }

// Unscheduled reports whether the pod waits for a scheduler.
func (p *Pod) Unscheduled() bool { return p.Is(Active) && p.Node == nil }

// Lost reports whether a change deleted or failed a pod that was active.
func Lost(p, was *Pod) bool { return was.Is(Active) && !p.Is(Active) }

// ByOrder orders pods as they were made.
func ByOrder(a, b *Pod) int { return cmp.Compare(a.Order, b.Order) }

// Filter returns the pods that are wanted, in a new slice.
func Filter(pods []*Pod, wanted func(*Pod) bool) []*Pod {
	var kept []*Pod
	for _, p := range pods {
		if wanted(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

// Objects returns the pods' objects.
func Objects(pods []*Pod) []*v1.Pod {
	objects := make([]*v1.Pod, len(pods))
	for i, p := range pods {
		objects[i] = p.Object
	}
	return objects
}

// PodCounts count pods by their traits.
type PodCounts struct{ All, Active, Unstarted, Running, Ready, Available, Terminating, Finished int }

// Add counts so many more pods with these traits.
func (n *PodCounts) Add(t Traits, by int) {
	n.All += by * index.One(t&Exists != 0)
	n.Active += by * index.One(t&Active != 0)
	n.Unstarted += by * index.One(t&Unstarted != 0)
	n.Running += by * index.One(t&Running != 0)
	n.Ready += by * index.One(t&Ready != 0)
	n.Available += by * index.One(t&Available != 0)
	n.Terminating += by * index.One(t&Terminating != 0)
	n.Finished += by * index.One(t&Finished != 0)
}

func (n *PodCounts) merge(m *PodCounts) {
	*n = PodCounts{
		n.All + m.All, n.Active + m.Active, n.Unstarted + m.Unstarted, n.Running + m.Running,
		n.Ready + m.Ready, n.Available + m.Available, n.Terminating + m.Terminating, n.Finished + m.Finished,
	}
}
