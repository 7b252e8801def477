package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
)

// An Owner is the record of a workload of the cluster, or of a controller that is known only from
// the references to it.
type Owner struct {
	Ref kube.Ref
	UID types.UID
	// Custom means that its kind is not built in, even if it has the name of one that is.
	Custom bool
	Order  int // its place in the order of creation

	Object   kinds.Object // nil if the cluster does not hold it
	Parent   *Owner       // the controller of a ReplicaSet
	Children []*Owner
	Pods     []*Pod // in no order
	PodCounts

	// Seen means that the cluster holds its object, or did. One that is not seen is absent: the input
	// lacks it, but it is taken to exist.
	Seen bool
}

// Owner returns the record of a uid, or nil.
func (s *Store) Owner(uid types.UID) *Owner { return s.owners[uid] }

// OwnerOf returns the record of a workload, or nil for another object.
func (s *Store) OwnerOf(obj kinds.Object) *Owner { return s.owners[obj.GetUID()] }

// Owners yields every record, in no order.
func (s *Store) Owners() iter.Seq[*Owner] { return maps.Values(s.owners) }

// MarkSeen ends an owner's being absent.
func (s *Store) MarkSeen(o *Owner) {
	if !o.Seen {
		Assign(s, &o.Seen, true)
	}
}

// Deleted reports whether the cluster held the owner's object, and no longer does.
func (o *Owner) Deleted() bool { return o.Seen && o.Object == nil }

// Root returns the workload that people know the owner's pods by.
func (o *Owner) Root() *Owner { return cmp.Or(o.Parent, o) }

// Spec returns what the owner's spec has in common with other workloads'. It is zero without an object.
func (o *Owner) Spec() kinds.WorkloadSpec { return kinds.SpecOf(o.Object) }

// Replicas returns the owner's spec.replicas, or 0 if it has none.
func (o *Owner) Replicas() int { return Replicas(o.Object) }

// Replicas returns a workload's spec.replicas, or 0 if it has none.
func Replicas(obj kinds.Object) int {
	if field := kinds.SpecOf(obj).Replicas; field != nil && *field != nil {
		return max(int(**field), 0)
	}
	return 0
}

// SortedPods returns the owner's pods, oldest first.
func (o *Owner) SortedPods() []*Pod { return slices.SortedFunc(slices.Values(o.Pods), ByOrder) }

// OwnersByOrder orders owners as their roots were made, and then as they were.
func OwnersByOrder(a, b *Owner) int {
	if order := cmp.Or(cmp.Compare(a.Root().Order, b.Root().Order), cmp.Compare(a.Order, b.Order)); order != 0 {
		return order
	}
	return cmp.Compare(a.UID, b.UID)
}

// Sum adds up a count over owners.
func Sum(owners []*Owner, count func(*Owner) int) int {
	sum := 0
	for _, o := range owners {
		sum += count(o)
	}
	return sum
}

// ControllerRef returns the reference by which an object controls another.
func ControllerRef(obj kinds.Object) metav1.OwnerReference {
	return *metav1.NewControllerRef(obj, kinds.Of(obj).GroupVersionKind())
}

// ParentRef returns the reference to a ReplicaSet's controller, or nil. Other workloads have no parent.
func ParentRef(obj kinds.Object) *metav1.OwnerReference {
	if kinds.Of(obj) == kinds.ReplicaSet {
		if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && ref.UID != obj.GetUID() {
			return ref
		}
	}
	return nil
}

// recordOwner makes the record that a reference points to, if there is none. It is called before
// the object that needs it is stored, so that a rollback drops the two in the right order.
func (s *Store) recordOwner(namespace string, ref *metav1.OwnerReference) {
	if s.owners[ref.UID] == nil {
		o := &Owner{Ref: kube.Ref{Kind: ref.Kind, Namespace: namespace, Name: ref.Name}, UID: ref.UID, Order: s.IDs.order()}
		// A custom resource's group must have a dot, and those of the built-in workloads have none.
		o.Custom = strings.Contains(ref.APIVersion, ".")
		AssignKey(s, s.owners, ref.UID, o)
	}
}

func (s *Store) recordOwners(workload kinds.Object) {
	if s.OwnerOf(workload) == nil {
		s.recordOwner(workload.GetNamespace(), new(ControllerRef(workload)))
	}
	if ref := ParentRef(workload); ref != nil {
		s.recordOwner(workload.GetNamespace(), ref)
	}
}

func (s *Store) linkWorkload(obj kinds.Object, in bool) {
	o := s.OwnerOf(obj)
	if o.Object = nil; in {
		o.Object = obj
	}
	switch ref := ParentRef(obj); {
	case ref == nil:
	case in:
		o.Parent = s.owners[ref.UID]
		o.Parent.Children = append(o.Parent.Children, o)
	default:
		o.Parent.Children = slices.DeleteFunc(o.Parent.Children, func(child *Owner) bool { return child == o })
		o.Parent = nil
	}
}

func (o *Owner) addPod(p *Pod) { o.Pods, p.Owner = ofOwner.add(o.Pods, p), o }

func (o *Owner) removePod(p *Pod) { o.Pods, p.Owner = ofOwner.remove(o.Pods, p), nil }

// Dependents returns the objects that name an owner, but for the pods that it controls.
// The caller must not change the set.
func (s *Store) Dependents(uid types.UID) index.Set[kube.Ref] { return s.dependents[uid] }

// Adopt makes an owner the controller of an object, unless that has one or is being deleted.
func (s *Store) Adopt(o *Owner, orphan kinds.Object) {
	if orphan.GetDeletionTimestamp() == nil && metav1.GetControllerOfNoCopy(orphan) == nil {
		s.SetOwners(orphan, append(slices.Clone(orphan.GetOwnerReferences()), ControllerRef(o.Object)))
	}
}

// Disown takes an owner out of an object's references.
func (s *Store) Disown(obj kinds.Object, uid types.UID) {
	s.SetOwners(obj, slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.UID == uid
	}))
}

// SetOwners replaces an object's references.
func (s *Store) SetOwners(obj kinds.Object, refs []metav1.OwnerReference) {
	var changed kinds.Object
	if p, ok := obj.(*v1.Pod); ok {
		changed = Copy(p)
	} else {
		changed = obj.DeepCopyObject().(kinds.Object)
	}
	changed.SetOwnerReferences(refs)
	s.Put(changed)
}
