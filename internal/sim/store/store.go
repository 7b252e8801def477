package store

import (
	"cmp"
	"context"
	"iter"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/sim/index"
)

// A Store is not safe for concurrent use.
type Store struct {
	// Engine and Admission are told of every change. Callers may ask them questions, and must leave
	// them as they found them.
	Engine    *engine.Engine
	Admission *admission.Chain
	// IDs hands out uids and names.
	IDs IDs
	// Total counts all pods.
	Total PodCounts

	objects map[*kinds.Kind]table[kinds.Object] // all but pods
	pods    table[*Pod]

	nodes      map[string]*Node
	owners     map[types.UID]*Owner
	dependents index.Sets[types.UID, kube.Ref] // all but the pods of a controller, which its Owner lists
	labelled   labelIndex
	claimUsers index.Sets[Key, *Pod]
	unstarted  PodList
	previous   Pod // see SetPodState

	claimRefusals map[*Pod]*ClaimError // changed through the journal

	subscriptions
	limits
	journal journal
	clock   clock
	timers  index.Ordered[*timer]
	history history
}

// New returns an empty store.
func New(e *engine.Engine, l Limits) *Store {
	s := &Store{
		Engine:        e,
		IDs:           IDs{position: notLoading},
		objects:       map[*kinds.Kind]table[kinds.Object]{},
		pods:          table[*Pod]{},
		nodes:         map[string]*Node{},
		owners:        map[types.UID]*Owner{},
		dependents:    index.Sets[types.UID, kube.Ref]{},
		labelled:      labelIndex{},
		claimUsers:    index.Sets[Key, *Pod]{},
		claimRefusals: map[*Pod]*ClaimError{},
		subscriptions: subscriptions{byKind: map[*kinds.Kind]*kindSubscriptions{}},
		limits:        limits{Limits: l, ctx: context.Background()},
		clock:         clock{epoch: defaultEpoch},
		timers:        index.NewOrdered(compareTimers),
	}
	s.Admission = admission.New(s.Engine.Kubernetes(), s.chargeable)
	for _, kind := range kinds.All {
		s.objects[kind], s.byKind[kind] = table[kinds.Object]{}, &kindSubscriptions{}
	}
	return s
}

// Get returns an object as it is stored, or nil.
func (s *Store) Get(kind *kinds.Kind, namespace, name string) kinds.Object {
	k := Key{namespace, name}
	if kind != kinds.Pod {
		return s.objects[kind].get(k)
	}
	if p := s.pods.get(k); p != nil {
		return p.Object
	}
	return nil
}

// Lookup is Get for a kind that is known from the type.
func Lookup[T kinds.Object](s *Store, namespace, name string) T {
	var none T
	obj, _ := s.Get(kinds.Of(none), namespace, name).(T)
	return obj
}

// List returns the objects of a kind in one namespace, or in all if it is "", by name.
func (s *Store) List(kind *kinds.Kind, namespace string) []kinds.Object {
	if kind != kinds.Pod {
		return s.objects[kind].sorted(namespace)
	}
	var objects []kinds.Object
	for _, p := range s.pods.sorted(namespace) {
		objects = append(objects, p.Object)
	}
	return objects
}

// All is List in no order, which is quicker.
func (s *Store) All(kind *kinds.Kind, namespace string) iter.Seq[kinds.Object] {
	if kind != kinds.Pod {
		return s.objects[kind].in(namespace)
	}
	return func(yield func(kinds.Object) bool) {
		for p := range s.pods.in(namespace) {
			if !yield(p.Object) {
				return
			}
		}
	}
}

// Put stores a new object, or a new version of one, as it is.
func (s *Store) Put(obj kinds.Object) {
	if updated, ok := obj.(*v1.Pod); ok {
		if p := s.PodOf(updated); p != nil {
			s.UpdatePod(p, updated)
		} else {
			s.AddPod(updated)
		}
		return
	}
	kind := kinds.Of(obj)
	if kind.IsWorkload() {
		s.recordOwners(obj)
	}
	s.change(s.objects[kind].get(KeyOf(obj)), obj, dropCaches)
}

// PutScaled is Put for a workload of which only the size has changed, so that its caches stay.
func (s *Store) PutScaled(obj kinds.Object) {
	s.change(s.objects[kinds.Of(obj)].get(KeyOf(obj)), obj, keepCaches)
}

// Remove takes an object that is not a pod out of the store at once.
func (s *Store) Remove(obj kinds.Object) {
	s.change(obj, nil, dropCaches)
	s.removed(obj)
}

func (s *Store) change(old, updated kinds.Object, caches cachePolicy) {
	s.countEvent()
	if s.journal.open {
		s.journal.add(func() { s.index(updated, old, dropCaches) })
	}
	s.index(old, updated, caches)
	obj := cmp.Or(updated, old)
	kind := kinds.Of(obj)
	if kind.IsWorkload() {
		s.MarkSeen(s.OwnerOf(obj))
	}
	for _, watch := range s.byKind[kind].watches {
		watch(old, updated)
	}
}

// index replaces one version of an object by another. Either may be nil.
func (s *Store) index(old, updated kinds.Object, caches cachePolicy) {
	obj := cmp.Or(updated, old)
	kind := kinds.Of(obj)
	if updated == nil {
		s.objects[kind].remove(KeyOf(old))
		s.Engine.Remove(old)
		s.Admission.Remove(old)
	} else {
		s.objects[kind].put(KeyOf(updated), updated)
		s.Engine.Set(updated)
		s.Admission.Set(updated)
	}
	if old != nil {
		s.link(old, false)
	}
	if updated != nil {
		s.link(updated, true)
	}
	if kind.IsWorkload() && caches == dropCaches {
		for _, drop := range s.caches {
			drop(s.OwnerOf(obj))
		}
	}
	for _, update := range s.byKind[kind].indexes {
		update(old, updated)
	}
}

// link enters one version of an object in the store's own indexes, or takes it out.
func (s *Store) link(obj kinds.Object, in bool) {
	for _, ref := range obj.GetOwnerReferences() {
		s.dependents.Include(ref.UID, kube.RefOf(obj), in)
	}
	if node, ok := obj.(*v1.Node); ok {
		s.linkNode(node, in)
	} else if kinds.Of(obj).IsWorkload() {
		s.linkWorkload(obj, in)
	}
}

// HasQuota reports whether a namespace has a ResourceQuota.
func (s *Store) HasQuota(namespace string) bool {
	return len(s.objects[kinds.ResourceQuota][namespace]) > 0
}

// chargeable yields the objects of a namespace that a quota could count.
func (s *Store) chargeable(namespace string) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for _, kind := range kinds.All {
			for _, obj := range s.objects[kind][namespace] {
				if !yield(obj) {
					return
				}
			}
		}
		for _, p := range s.pods[namespace] {
			if !p.Overdue && !yield(p.Object) {
				return
			}
		}
	}
}
