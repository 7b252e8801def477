package engine

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A numbering gives each node its index in sets and columns, which stays the same for as long as the node is there.
// The first nodes are numbered in order of name. Those that come later take spare numbers at the end, so anything that
// depends on the order of nodes goes through byName or nth.
type numbering struct {
	nodes []*node // nil where a number is unused
	all   nodeset.Set
	count int // of all

	// names has those of the first nodes. One that goes and comes back has its old number again.
	names []string
	late  []lateNode // in order of name

	lateScratch []lateNode
}

type lateNode struct {
	*node
	// before is the number of the first nodes whose names are lower.
	before int
}

// newNumbering takes the nodes in order of name. Spare numbers make every set longer, so a cluster gets them only if it grows.
func newNumbering(sorted []*node, spare bool) numbering {
	size := len(sorted)
	if spare {
		size += 8 + len(sorted)/8
	}
	m := numbering{nodes: make([]*node, size), all: nodeset.New(size), names: make([]string, len(sorted))}
	for i, n := range sorted {
		m.names[i] = n.name
		m.put(n, i)
	}
	return m
}

func (m *numbering) put(n *node, index int) {
	n.index, m.nodes[index] = index, n
	m.all.Add(index)
	m.count++
}

// add numbers a node, and reports whether there was a number for it.
func (m *numbering) add(n *node) bool {
	before, known := slices.BinarySearch(m.names, n.name)
	if known {
		m.put(n, before)
		return true
	}
	spare := slices.Index(m.nodes[len(m.names):], nil)
	if spare < 0 {
		return false
	}
	m.put(n, len(m.names)+spare)
	at, _ := m.findLate(n.name)
	m.late = slices.Insert(m.late, at, lateNode{n, before})
	return true
}

// remove leaves the node's index as it is, so that what was kept under it can still be cleared.
func (m *numbering) remove(n *node) {
	m.nodes[n.index] = nil
	m.all.Remove(n.index)
	m.count--
	if at, late := m.findLate(n.name); late {
		m.late = slices.Delete(m.late, at, at+1)
	}
}

func (m *numbering) findLate(name string) (at int, found bool) {
	return slices.BinarySearchFunc(m.late, name, func(n lateNode, name string) int { return cmp.Compare(n.name, name) })
}

// find returns the node of that name, or nil.
func (m *numbering) find(name string) *node {
	if at, known := slices.BinarySearch(m.names, name); known {
		return m.nodes[at]
	}
	if at, late := m.findLate(name); late {
		return m.late[at].node
	}
	return nil
}

// byName yields the nodes of a set in order of name.
func (m *numbering) byName(nodes nodeset.Set) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		late := m.late
		for i := range nodes.All() {
			for ; len(late) > 0 && late[0].before <= i; late = late[1:] {
				if nodes.Has(late[0].index) && !yield(late[0].node) {
					return
				}
			}
			if i >= len(m.names) || !yield(m.nodes[i]) {
				return
			}
		}
	}
}

// nth returns the node of the set that has n others before it by name.
func (m *numbering) nth(nodes nodeset.Set, n int) *node {
	late := m.lateScratch[:0]
	for _, candidate := range m.late {
		if nodes.Has(candidate.index) {
			late = append(late, candidate)
		}
	}
	m.lateScratch = late
	earlier, found := sort.Find(len(late), func(i int) int { return n - i - nodes.CountBelow(late[i].before) })
	if found {
		return late[earlier].node
	}
	return m.nodes[nodes.Nth(n-earlier)]
}
