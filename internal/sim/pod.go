package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A pod is the record of one pod, from its creation to its removal.
type pod struct {
	podState
	born    int
	arrival uint64 // its place in the scheduling queue, once it has one
	// Pending timers, of which a settled cluster has none.
	eviction, warmUp *timer

	// Derived from podState by indexPod.
	traits              traits
	handle              *engine.Pod
	owner               *owner // its controller
	node                *node
	ownerSlot, nodeSlot int
	budgets             []*budget
}

// podState is all that a rollback restores of a pod.
type podState struct {
	obj         *v1.Pod // nil while the pod does not exist
	warming     bool    // ready, but not yet for minReadySeconds
	unreachable bool    // its node does not answer
	overdue     bool    // terminating past its grace period, so that quotas no longer count it
	metTaint    bool    // its node had a NoExecute taint when it came
	vetoed      bool    // a kubelet rejected it during the simulation
}

// traits are the ways in which controllers count a pod.
type traits uint8

const (
	exists      traits = 1 << iota
	active             // neither finished nor terminating
	unstarted          // active, and not yet running
	running            // active and started, on a node that answers
	ready              // active, with the Ready condition
	available          // ready for minReadySeconds
	terminating        // deleted, and not finished
	finished
)

func (s podState) derive() traits {
	switch {
	case s.obj == nil:
		return 0
	case kube.IsFinished(s.obj):
		return exists | finished
	case s.obj.DeletionTimestamp != nil:
		return exists | terminating
	case !hasStarted(s.obj):
		return exists | active | unstarted
	case s.unreachable:
		return exists | active
	}
	t := exists | active | running
	// A dump that was written by hand often has a phase and no conditions.
	if condition := kube.PodCondition(s.obj, v1.PodReady); condition == nil || condition.Status == v1.ConditionTrue {
		t |= ready
		if !s.warming {
			t |= available
		}
	}
	return t
}

func (p *pod) is(t traits) bool { return p.traits&t != 0 }

// unscheduled reports whether the pod belongs in the scheduling queue.
func (p *pod) unscheduled() bool { return p.is(active) && p.node == nil }

func byBirth(a, b *pod) int { return cmp.Compare(a.born, b.born) }

func hasStarted(obj *v1.Pod) bool {
	return obj.Spec.NodeName != "" && obj.Status.Phase != v1.PodPending && obj.Status.Phase != ""
}

// setCondition sets a condition on a shallow copy of a pod.
func setCondition(obj *v1.Pod, condition v1.PodCondition) {
	obj.Status.Conditions = slices.Clone(obj.Status.Conditions)
	if old := kube.PodCondition(obj, condition.Type); old != nil {
		*old = condition
	} else {
		obj.Status.Conditions = append(obj.Status.Conditions, condition)
	}
}

// A tally counts pods by their traits.
type tally struct{ all, active, unstarted, running, ready, available, terminating, finished int }

func (n *tally) count(t traits, by int) {
	n.all += by * one(t&exists != 0)
	n.active += by * one(t&active != 0)
	n.unstarted += by * one(t&unstarted != 0)
	n.running += by * one(t&running != 0)
	n.ready += by * one(t&ready != 0)
	n.available += by * one(t&available != 0)
	n.terminating += by * one(t&terminating != 0)
	n.finished += by * one(t&finished != 0)
}
