package engine

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A layout numbers the nodes densely, in order of name, and holds everything that is kept
// by those numbers. All of it can be rebuilt from the engine, so it is dropped whole when
// nodes come, go or are relabelled, and when it outgrows cacheBudget.
type layout struct {
	serial uint64 // tells it from the engine's earlier layouts
	nodes  []*node
	all    nodeset.Set
	// noCaches is the engine's. Such a layout serves one decision.
	noCaches bool

	topologies map[string]*topology
	byNode     *topology
	usage      usage
	attempts   map[attemptKey]*attempt
	counted    []*podSet // those that have domainCounts, which are dropped with the layout
	layoutState

	ranking ranking
	scratch nodeset.Set // for use within one function
	words   int         // roughly the memory that the caches take
}

// cacheBudget is 32 MiB in words.
const cacheBudget = 4 << 20

// currentLayout starts a decision. Nothing may drop the layout until the decision is made.
func (e *Engine) currentLayout() *layout {
	e.sweep()
	if e.layout != nil && (e.noCaches || e.layout.words > cacheBudget) {
		e.dropLayout()
	}
	if e.layout != nil {
		return e.layout
	}
	slices.SortFunc(e.present, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	for i, n := range e.present {
		if n.index = i; e.noCaches {
			n.recountUsed()
		}
	}
	e.generation++
	e.layout = &layout{
		serial:     e.generation,
		nodes:      slices.Clone(e.present),
		all:        nodeset.Full(len(e.present)),
		noCaches:   e.noCaches,
		topologies: map[string]*topology{},
		usage:      usage{tables: map[tableKey]*usageTable{}},
		attempts:   map[attemptKey]*attempt{},
		scratch:    nodeset.New(len(e.present)),
	}
	return e.layout
}

func (e *Engine) dropLayout() {
	if e.layout == nil {
		return
	}
	for _, c := range e.layout.counted {
		c.counts = nil
	}
	e.layout = nil
}

func (l *layout) none() nodeset.Set { return nodeset.New(len(l.nodes)) }

// charge counts a cache entry of so many sets, and its own overhead, against the budget.
func (l *layout) charge(sets int) { l.words += sets*len(l.all) + 64 }

// where returns the nodes that pass the test.
func (l *layout) where(test func(*node) bool) nodeset.Set {
	nodes := l.none()
	for i, n := range l.nodes {
		if test(n) {
			nodes.Add(i)
		}
	}
	return nodes
}

// named returns the node of that name, or nil if there is none.
func (e *Engine) named(name string) *node {
	if n := e.nodes[name]; n != nil && n.obj != nil {
		return n
	}
	return nil
}

func compareNodeName(n *node, name string) int { return cmp.Compare(n.name, name) }
