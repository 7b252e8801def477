// Package index has the sets from which the store and the actors build their indexes.
//
// An index is kept by one function that enters a version of an object (in is true) or takes it out,
// so the sets here take that same flag.
package index

import (
	"maps"
	"slices"

	"github.com/google/btree"
)

// A Set has no order. A nil one can be read.
type Set[T comparable] map[T]struct{}

// Has reports whether the set holds a member.
func (s Set[T]) Has(member T) bool {
	_, ok := s[member]
	return ok
}

// Include adds a member or takes it out.
func (s Set[T]) Include(member T, in bool) {
	if in {
		s[member] = struct{}{}
	} else {
		delete(s, member)
	}
}

// Sorted returns the members in order.
func (s Set[T]) Sorted(compare func(a, b T) int) []T {
	members := slices.AppendSeq(make([]T, 0, len(s)), maps.Keys(s))
	slices.SortFunc(members, compare)
	return members
}

// Sets holds a set for each key, and no empty one.
type Sets[K, T comparable] map[K]Set[T]

// Include adds a member to the set under k or takes it out.
func (sets Sets[K, T]) Include(k K, member T, in bool) {
	s := sets[k]
	if s == nil {
		if !in {
			return
		}
		s = Set[T]{}
		sets[k] = s
	}
	if s.Include(member, in); len(s) == 0 {
		delete(sets, k)
	}
}

// An Ordered set finds its least and greatest members in logarithmic time.
type Ordered[T any] struct{ *btree.BTreeG[T] }

// NewOrdered returns an empty set.
func NewOrdered[T any](compare func(a, b T) int) Ordered[T] {
	const degree = 8
	less := func(a, b T) bool { return compare(a, b) < 0 }
	return Ordered[T]{btree.NewWithFreeListG(degree, less, btree.NewFreeListG[T](1))}
}

// Include adds a member or takes it out.
func (s Ordered[T]) Include(member T, in bool) {
	if in {
		s.ReplaceOrInsert(member)
	} else {
		s.Delete(member)
	}
}

// Members returns a copy, so that the caller may change the set while it goes through them.
func (s Ordered[T]) Members() []T {
	members := make([]T, 0, s.Len())
	s.Ascend(func(member T) bool {
		members = append(members, member)
		return true
	})
	return members
}

// Sign is what a count changes by when something is entered or taken out.
func Sign(in bool) int {
	if in {
		return 1
	}
	return -1
}

// One is 1 for something that counts, and 0 otherwise.
func One(counts bool) int {
	if counts {
		return 1
	}
	return 0
}
