package store

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Delete deletes any stored object, with the consequences that its kind has.
func (s *Store) Delete(obj kinds.Object) {
	if pod, ok := obj.(*v1.Pod); ok {
		s.DeletePod(s.PodOf(pod), nil)
	} else if finalize := s.byKind[kinds.Of(obj)].delete; finalize != nil {
		finalize(obj)
	} else {
		s.Remove(obj)
	}
}

// DeletePod deletes a pod gracefully: one that a kubelet may be running stays until that kubelet
// has stopped it. A nil grace period means the pod's own.
func (s *Store) DeletePod(p *Pod, gracePeriod *int64) { s.deletePod(p, p.Object, gracePeriod) }

// deletePod also stores obj as the pod's last version.
func (s *Store) deletePod(p *Pod, obj *v1.Pod, gracePeriod *int64) {
	if kube.IsMirror(obj) && (p.Owner == nil || p.Owner.Object == nil) && p.Node.Exists() && !p.Unreachable {
		return // The static pod runs on, and its kubelet puts the mirror back.
	}
	grace := ptr.Deref(cmp.Or(gracePeriod, obj.Spec.TerminationGracePeriodSeconds), v1.DefaultTerminationGracePeriodSeconds)
	switch {
	case grace == 0 || p.Node == nil || p.Is(Finished):
		s.removePodAs(p, obj)
	case obj.DeletionTimestamp == nil:
		obj = Copy(obj)
		obj.DeletionTimestamp = &metav1.Time{Time: s.Now().Add(Seconds(grace))}
		obj.DeletionGracePeriodSeconds = &grace
		s.UpdatePod(p, obj)
	}
}

// removePodAs stores a last version before it removes the pod, since the pod's controller may read it.
func (s *Store) removePodAs(p *Pod, obj *v1.Pod) {
	if obj != p.Object {
		s.UpdatePod(p, obj)
	}
	s.RemovePod(p)
}

// A Disruption is why a pod is ended by something other than its own workload.
type Disruption struct {
	Reason, Message string
	// ConditionReason is for the pod's DisruptionTarget condition, where that has another word than Reason.
	ConditionReason string
}

// Evict is DeletePod for a disruption.
func (s *Store) Evict(p *Pod, why Disruption, gracePeriod *int64) {
	s.deletePod(p, s.Disrupt(p, why), gracePeriod)
}

// EvictAtOnce is RemovePod for a disruption.
func (s *Store) EvictAtOnce(p *Pod, why Disruption) { s.removePodAs(p, s.Disrupt(p, why)) }

// Disrupt records the eviction of an active pod, and returns the version that tells of it, for the caller to store.
func (s *Store) Disrupt(p *Pod, why Disruption) *v1.Pod {
	if !p.Is(Active) {
		return p.Object
	}
	s.Record(p, Decision{Outcome: Evicted, Reason: why.Reason, Message: why.Message})
	return WithCondition(p.Object, v1.PodCondition{
		Type: v1.DisruptionTarget, Status: v1.ConditionTrue, LastTransitionTime: s.Now(),
		Reason: cmp.Or(why.ConditionReason, why.Reason), Message: why.Message,
	})
}
