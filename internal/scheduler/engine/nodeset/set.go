// Package nodeset holds sets of nodes, and numbers by node, as bits, so that one
// machine word answers a question for 64 nodes.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// WordSize is the number of nodes in one word of a Set.
const WordSize = 64

// A Set holds node indexes. Sets that meet in one operation have the same length,
// and no bit past the last node is ever set.
type Set []uint64

// New returns an empty set with room for the given number of nodes.
func New(nodes int) Set {
	return make(Set, (nodes+WordSize-1)/WordSize)
}

// Full returns the set of all the given number of nodes.
func Full(nodes int) Set {
	s := New(nodes)
	for w := range s {
		s[w] = ^uint64(0)
	}
	if rest := nodes % WordSize; rest != 0 {
		s[len(s)-1] = 1<<rest - 1
	}
	return s
}

// Clone returns a set that can change without changing s.
func (s Set) Clone() Set { return slices.Clone(s) }

// Has reports whether the node is in s.
func (s Set) Has(node int) bool { return s[uint(node)/WordSize]&(1<<(uint(node)%WordSize)) != 0 }

// Add puts the node in s.
func (s Set) Add(node int) { s[uint(node)/WordSize] |= 1 << (uint(node) % WordSize) }

// Remove takes the node out of s.
func (s Set) Remove(node int) { s[uint(node)/WordSize] &^= 1 << (uint(node) % WordSize) }

// And keeps the nodes that are also in other.
func (s Set) And(other Set) {
	other = other[:len(s)]
	for w := range s {
		s[w] &= other[w]
	}
}

// AndNot drops the nodes that are in other.
func (s Set) AndNot(other Set) {
	other = other[:len(s)]
	for w := range s {
		s[w] &^= other[w]
	}
}

// Or adds the nodes of other.
func (s Set) Or(other Set) {
	other = other[:len(s)]
	for w := range s {
		s[w] |= other[w]
	}
}

// Intersects reports whether a node is in both sets.
func (s Set) Intersects(other Set) bool {
	other = other[:len(s)]
	for w := range s {
		if s[w]&other[w] != 0 {
			return true
		}
	}
	return false
}

// Within reports whether every node of s is in other.
func (s Set) Within(other Set) bool {
	other = other[:len(s)]
	for w := range s {
		if s[w]&^other[w] != 0 {
			return false
		}
	}
	return true
}

// Move takes the nodes that are in which out of s, and makes them the whole of to.
func (s Set) Move(which, to Set) {
	which, to = which[:len(s)], to[:len(s)]
	for w, word := range s {
		to[w] = word & which[w]
		s[w] = word &^ which[w]
	}
}

// Count returns the number of nodes in s.
func (s Set) Count() int {
	count := 0
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// CountBelow returns the number of nodes in s that are lower than the given one.
func (s Set) CountBelow(node int) int {
	w, bit := node/WordSize, node%WordSize
	if bit == 0 {
		return s[:w].Count()
	}
	return s[:w].Count() + bits.OnesCount64(s[w]&(1<<bit-1))
}

// Include puts the node in s, or takes it out.
func (s Set) Include(node int, in bool) {
	if in {
		s.Add(node)
	} else {
		s.Remove(node)
	}
}

// First returns the lowest node, or -1 if s is empty.
func (s Set) First() int {
	for w, word := range s {
		if word != 0 {
			return w*WordSize + bits.TrailingZeros64(word)
		}
	}
	return -1
}

// Nth returns the node with n lower ones in s, or -1 if s is too small.
func (s Set) Nth(n int) int {
	for w, word := range s {
		if count := bits.OnesCount64(word); n >= count {
			n -= count
			continue
		}
		for range n {
			word &= word - 1
		}
		return w*WordSize + bits.TrailingZeros64(word)
	}
	return -1
}

// All yields the nodes in order. The loop may remove the node that it is given.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(w*WordSize + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
