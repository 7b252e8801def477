package store

import (
	"cmp"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
)

// Pod returns the record of a pod, or nil.
func (s *Store) Pod(namespace, name string) *Pod { return s.pods.get(Key{namespace, name}) }

// PodOf returns the record of the pod that has this one's name, or nil.
func (s *Store) PodOf(obj *v1.Pod) *Pod { return s.Pod(obj.Namespace, obj.Name) }

// Pods yields every pod, in no order.
func (s *Store) Pods() iter.Seq[*Pod] { return s.pods.in("") }

// Unstarted returns the pods with that trait. The caller must not change the list.
func (s *Store) Unstarted() PodList { return s.unstarted }

// ClaimUsers returns the pods that mount a claim. The caller must not change the set.
func (s *Store) ClaimUsers(claim Key) index.Set[*Pod] { return s.claimUsers[claim] }

// IsInput reports whether a pod was among the inputs, and so was not made by the simulation.
func (s *Store) IsInput(p *Pod) bool { return p.Order < s.IDs.inputs }

// AddPod stores a new pod as it is.
func (s *Store) AddPod(obj *v1.Pod) {
	if s.Total.All >= MaxPods {
		s.Stop(&LimitError{"pods", MaxPods})
	}
	n := s.nodes[obj.Spec.NodeName]
	s.SetPodState(&Pod{Order: s.IDs.order()}, PodState{Object: obj, Unreachable: n != nil && n.Down})
}

// UpdatePod stores a new version of a pod.
func (s *Store) UpdatePod(p *Pod, obj *v1.Pod) {
	state := p.PodState
	state.Object = obj
	s.SetPodState(p, state)
}

// RemovePod takes a pod out of the store at once.
func (s *Store) RemovePod(p *Pod) {
	obj := p.Object
	s.SetPodState(p, PodState{})
	s.removed(obj)
}

// SetPodState is UpdatePod for a change that the object alone does not show.
func (s *Store) SetPodState(p *Pod, state PodState) {
	s.countEvent()
	// The copy is kept in the store so that it need not be allocated. Watches change no pod, so they do not nest.
	s.previous = *p
	if state.Object != nil {
		if ref := metav1.GetControllerOfNoCopy(state.Object); ref != nil && (p.Owner == nil || p.Owner.UID != ref.UID) {
			s.recordOwner(state.Object.Namespace, ref)
		}
	}
	if s.journal.open {
		old := p.PodState
		s.journal.add(func() { s.indexPod(p, old) })
	}
	s.indexPod(p, state)
	for _, watch := range s.podWatches {
		watch(p, &s.previous)
	}
}

// indexPod gives a pod a state, and brings everything that is derived from it up to date.
func (s *Store) indexPod(p *Pod, state PodState) {
	old, obj := p.Object, state.Object
	// Most changes leave alone what the indexes are keyed by.
	rekeyed := old == nil || obj == nil || !SameLabels(old.Labels, obj.Labels) || !slices.Equal(old.OwnerReferences, obj.OwnerReferences)

	if old != nil {
		s.linkState(p, false)
		if rekeyed {
			s.linkKeys(p, false)
		}
	}
	p.PodState, p.Traits = state, state.Derive()
	s.moveToNode(p)
	switch {
	case obj == nil:
		s.pods.remove(KeyOf(old))
		s.Engine.RemovePod(p.Handle)
		p.Handle = nil
	case old == nil:
		s.pods.put(KeyOf(obj), p)
		p.Handle = s.Engine.AddPod(obj)
	case old != obj:
		s.Engine.UpdatePod(p.Handle, obj)
	}
	if obj == nil || p.Overdue {
		s.Admission.Remove(cmp.Or(old, obj))
	} else {
		s.Admission.Set(obj)
	}
	if obj != nil {
		if rekeyed {
			s.linkKeys(p, true)
		}
		s.linkState(p, true)
	}
}

// linkKeys enters a pod in the indexes that go by its labels, owners and claims, or takes it out.
func (s *Store) linkKeys(p *Pod, in bool) {
	controller := metav1.GetControllerOfNoCopy(p.Object)
	if controller != nil && in {
		s.owners[controller.UID].addPod(p)
	}
	for _, ref := range p.Object.OwnerReferences {
		if controller == nil || ref.UID != controller.UID {
			s.dependents.Include(ref.UID, kube.RefOf(p.Object), in)
		}
	}
	s.labelled.link(p, in)
	for name := range kube.ClaimNames(p.Object) {
		s.claimUsers.Include(Key{p.Object.Namespace, name}, p, in)
	}
	for _, link := range s.podKeys {
		link(p, in)
	}
	if controller != nil && !in {
		p.Owner.removePod(p)
	}
}

// linkState enters a pod in the counts and indexes that go by its state, or takes it out.
func (s *Store) linkState(p *Pod, in bool) {
	s.Total.Add(p.Traits, index.Sign(in))
	if p.Owner != nil {
		p.Owner.Add(p.Traits, index.Sign(in))
	}
	switch {
	case !p.Is(Unstarted):
	case in:
		s.unstarted = ofUnstarted.add(s.unstarted, p)
	default:
		s.unstarted = ofUnstarted.remove(s.unstarted, p)
	}
	for _, link := range s.podIndexes {
		link(p, in)
	}
}
