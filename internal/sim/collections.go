package sim

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/google/btree"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// key names an object within its kind.
type key struct{ namespace, name string }

func keyOf(obj metav1.Object) key { return key{obj.GetNamespace(), obj.GetName()} }

func (k key) String() string { return k.namespace + "/" + k.name }

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// A table holds values by namespace and name.
type table[T any] map[string]map[string]T

func (t table[T]) get(k key) T { return t[k.namespace][k.name] }

func (t table[T]) put(k key, value T) {
	names := t[k.namespace]
	if names == nil {
		names = map[string]T{}
		t[k.namespace] = names
	}
	names[k.name] = value
}

func (t table[T]) remove(k key) { delete(t[k.namespace], k.name) }

// in yields the values of one namespace, or of all if it is "", in no order.
func (t table[T]) in(namespace string) iter.Seq[T] {
	if namespace != "" {
		return maps.Values(t[namespace])
	}
	return func(yield func(T) bool) {
		for _, names := range t {
			for _, value := range names {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// sorted is like in, by namespace and name.
func (t table[T]) sorted(namespace string) []T {
	namespaces := []string{namespace}
	if namespace == "" {
		namespaces = slices.Sorted(maps.Keys(t))
	}
	var values []T
	for _, ns := range namespaces {
		for _, name := range slices.Sorted(maps.Keys(t[ns])) {
			values = append(values, t[ns][name])
		}
	}
	return values
}

type set[T comparable] map[T]struct{}

func (s set[T]) has(member T) bool {
	_, ok := s[member]
	return ok
}

func (s set[T]) include(member T, in bool) {
	if in {
		s[member] = struct{}{}
	} else {
		delete(s, member)
	}
}

func (s set[T]) sorted(compare func(a, b T) int) []T { return slices.SortedFunc(maps.Keys(s), compare) }

// includeIn adds a member to the set under k or takes it out. Empty sets are dropped.
func includeIn[K, T comparable](sets map[K]set[T], k K, member T, in bool) {
	s := sets[k]
	if s == nil {
		if !in {
			return
		}
		s = set[T]{}
		sets[k] = s
	}
	if s.include(member, in); len(s) == 0 {
		delete(sets, k)
	}
}

// An orderedSet finds its least and greatest members in logarithmic time.
type orderedSet[T any] struct{ *btree.BTreeG[T] }

func newOrderedSet[T any](compare func(a, b T) int) orderedSet[T] {
	const degree = 8
	less := func(a, b T) bool { return compare(a, b) < 0 }
	return orderedSet[T]{btree.NewWithFreeListG(degree, less, btree.NewFreeListG[T](1))}
}

func (s orderedSet[T]) include(member T, in bool) {
	if in {
		s.ReplaceOrInsert(member)
	} else {
		s.Delete(member)
	}
}

// members returns a copy, so that the caller may change the set while it goes through them.
func (s orderedSet[T]) members() []T {
	members := make([]T, 0, s.Len())
	s.Ascend(func(member T) bool {
		members = append(members, member)
		return true
	})
	return members
}

// A worklist holds what an actor should look at, each thing once.
type worklist[T comparable] struct{ marked set[T] }

func (w *worklist[T]) add(item T) {
	if w.marked == nil {
		w.marked = set[T]{}
	}
	w.marked[item] = struct{}{}
}

// take empties the list. The order of the result does not depend on the order of marking.
func (w *worklist[T]) take(compare func(a, b T) int) []T {
	if len(w.marked) == 0 {
		return nil
	}
	items := w.marked.sorted(compare)
	w.marked = nil
	return items
}

// sameLabels is quick for the copies of one pod, which share their map.
func sameLabels(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

// with returns a copy of labels or annotations with more keys and values, given in turn.
func with(base map[string]string, pairs ...string) map[string]string {
	out := make(map[string]string, len(base)+len(pairs)/2)
	maps.Copy(out, base)
	for pair := range slices.Chunk(pairs, 2) {
		out[pair[0]] = pair[1]
	}
	return out
}

// without returns a copy of labels or annotations that lacks some keys.
func without(base map[string]string, keys ...string) map[string]string {
	out := maps.Clone(base)
	for _, k := range keys {
		delete(out, k)
	}
	return out
}

// shallowCopy is how an immutable object is changed: the copy shares every map and slice, so
// those are replaced and never written to.
func shallowCopy[T any](obj *T) *T {
	out := *obj
	return &out
}

func sign(in bool) int {
	if in {
		return 1
	}
	return -1
}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}
