// Package garbage plays the garbage collector and the namespace controller.
package garbage

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// Start has the dependents of each removed object deleted, and the contents of each deleted namespace.
// It needs no turn, since both happen at once.
func Start(s *store.Store) {
	s.AfterRemoval(func(obj kinds.Object) {
		// A node's pods, its CSINode and its ResourceSlices go with it in package nodes. Nothing else that it owns is collected.
		if kinds.Of(obj) != kinds.Node {
			collect(s, obj.GetUID())
		}
	})
	store.OnDelete(s, func(namespace *v1.Namespace) {
		empty(s, namespace.Name)
		s.Remove(namespace)
	})
}

func collect(s *store.Store, owner types.UID) {
	for _, ref := range dependentsOf(s, owner) {
		switch obj := s.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); {
		case obj == nil:
		case len(obj.GetOwnerReferences()) > 1:
			s.Disown(obj, owner)
		default:
			s.Delete(obj)
		}
	}
}

// OrphanDependents keeps what an object owns from being deleted with it.
func OrphanDependents(s *store.Store, owner types.UID) {
	for _, ref := range dependentsOf(s, owner) {
		s.Disown(s.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name), owner)
	}
}

// dependentsOf lists the objects that have an owner, in a fixed order.
func dependentsOf(s *store.Store, owner types.UID) []kube.Ref {
	refs := s.Dependents(owner).Sorted(kube.Ref.Compare)
	if o := s.Owner(owner); o != nil {
		for _, p := range o.SortedPods() {
			refs = append(refs, kube.RefOf(p.Object))
		}
	}
	return refs
}

func empty(s *store.Store, namespace string) {
	// The owners that the input lacks go too, so that nothing replaces their pods.
	for o := range s.Owners() {
		if o.Ref.Namespace == namespace {
			s.MarkSeen(o)
		}
	}
	for _, kind := range kinds.All {
		for _, obj := range s.List(kind, namespace) {
			// It may have been deleted with its owner already.
			if current := s.Get(kind, namespace, obj.GetName()); current != nil {
				s.Delete(current)
			}
		}
	}
}
