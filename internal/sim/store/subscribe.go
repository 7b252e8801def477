package store

import (
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
)

// subscriptions are called in the order in which they were made.
type subscriptions struct {
	byKind     map[*kinds.Kind]*kindSubscriptions
	podIndexes []func(p *Pod, in bool)
	podKeys    []func(p *Pod, in bool)
	podWatches []func(p, was *Pod)
	removals   []func(obj kinds.Object)
	rollbacks  []func()
	caches     []func(o *Owner)
	finders    []Finder
}

type kindSubscriptions struct {
	indexes, watches []func(old, updated kinds.Object)
	delete           func(obj kinds.Object)
}

// WatchKind calls watch after each change to an object of a kind other than Pod. Old is nil
// for a new object, and updated for a removed one.
func (s *Store) WatchKind(kind *kinds.Kind, watch func(old, updated kinds.Object)) {
	s.byKind[kind].watches = append(s.byKind[kind].watches, watch)
}

// Watch is WatchKind for a kind that is known from the type. It gives the object's last version.
func Watch[T kinds.Object](s *Store, watch func(obj T, removed bool)) {
	var none T
	s.WatchKind(kinds.Of(none), func(old, updated kinds.Object) {
		if updated == nil {
			watch(old.(T), true)
		} else {
			watch(updated.(T), false)
		}
	})
}

// WatchPods calls watch after each change to a pod, with a copy of its record from before.
func (s *Store) WatchPods(watch func(p, was *Pod)) { s.podWatches = append(s.podWatches, watch) }

// IndexChanges is WatchKind for an index: a rollback calls it too.
func (s *Store) IndexChanges(kind *kinds.Kind, update func(old, updated kinds.Object)) {
	s.byKind[kind].indexes = append(s.byKind[kind].indexes, update)
}

// IndexKind keeps an index up to date. On each change it calls link with the old version and in false,
// and then with the new version and in true.
func (s *Store) IndexKind(kind *kinds.Kind, link func(obj kinds.Object, in bool)) {
	s.IndexChanges(kind, func(old, updated kinds.Object) {
		if old != nil {
			link(old, false)
		}
		if updated != nil {
			link(updated, true)
		}
	})
}

// Index is IndexKind for a kind that is known from the type.
func Index[T kinds.Object](s *Store, link func(obj T, in bool)) {
	var none T
	s.IndexKind(kinds.Of(none), func(obj kinds.Object, in bool) { link(obj.(T), in) })
}

// IndexPods calls link with in false before each change to a pod, and with in true after it.
func (s *Store) IndexPods(link func(p *Pod, in bool)) { s.podIndexes = append(s.podIndexes, link) }

// IndexPodKeys is IndexPods for an index that goes by labels and owners alone, and so can skip most
// changes. A pod is in such an index whenever IndexPods tells of it.
func (s *Store) IndexPodKeys(link func(p *Pod, in bool)) { s.podKeys = append(s.podKeys, link) }

// OnDelete lets an actor decide what deleting an object of a kind does, as a finalizer would.
func OnDelete[T kinds.Object](s *Store, finalize func(obj T)) {
	var none T
	s.byKind[kinds.Of(none)].delete = func(obj kinds.Object) { finalize(obj.(T)) }
}

// AfterRemoval calls react whenever an object has gone. Unlike a watch, it may change the cluster.
func (s *Store) AfterRemoval(react func(obj kinds.Object)) { s.removals = append(s.removals, react) }

func (s *Store) removed(obj kinds.Object) {
	for _, react := range s.removals {
		react(obj)
	}
}

// AfterRollback lets an actor forget the work that it had noted outside a Queue.
func (s *Store) AfterRollback(forget func()) { s.rollbacks = append(s.rollbacks, forget) }

// A Queue holds what an actor should look at, each thing once.
type Queue[T comparable] struct {
	items   index.Set[T]
	last    T // spares a look-up when one thing is added again and again, as an owner is by each of its pods
	compare func(a, b T) int
}

// NewQueue returns a queue that a rollback empties.
func NewQueue[T comparable](s *Store, compare func(a, b T) int) *Queue[T] {
	q := &Queue[T]{compare: compare}
	s.AfterRollback(func() { q.items = nil })
	return q
}

// Add notes an item.
func (q *Queue[T]) Add(item T) {
	if len(q.items) > 0 && item == q.last {
		return
	}
	if q.items == nil {
		q.items = index.Set[T]{}
	}
	q.items[item], q.last = struct{}{}, item
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) }

// Take empties the queue, and returns its items sorted, whatever the order in which they were added.
func (q *Queue[T]) Take() []T {
	if len(q.items) == 0 {
		return nil
	}
	items := q.items.Sorted(q.compare)
	// A small map is worth reusing. A large one would stay slow to go through, however few items it next held.
	const small = 8
	if len(items) <= small {
		clear(q.items)
	} else {
		q.items = nil
	}
	return items
}

// An OwnerCache holds what a controller has worked out about each owner. An entry is dropped when
// that owner's object changes.
type OwnerCache[T any] map[*Owner]T

// NewOwnerCache returns an empty cache.
func NewOwnerCache[T any](s *Store) OwnerCache[T] {
	cache := OwnerCache[T]{}
	s.caches = append(s.caches, func(o *Owner) { delete(cache, o) })
	return cache
}

type cachePolicy bool

const dropCaches, keepCaches cachePolicy = false, true
