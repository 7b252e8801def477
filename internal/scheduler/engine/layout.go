package engine

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A layout gives each node a number, and holds everything that is kept by those numbers. It is patched
// when a node comes, goes or changes. All of it can be rebuilt from the engine, so it is dropped whole when it
// outgrows cacheBudget, or has too few or too many unused numbers.
type layout struct {
	serial uint64 // tells it from the engine's earlier layouts
	numbering
	// nodeChanges counts the changes of nodes that have outdated the attempts.
	nodeChanges uint64
	// noCaches is the engine's. Such a layout serves one decision.
	noCaches bool

	topologies map[string]*topology
	byNode     *topology
	usage      usage
	attempts   map[attemptKey]*attempt
	counted    []*podSet // those that have domainCounts, which are dropped with the layout
	layoutState

	ranking  ranking
	division division
	scratch  nodeset.Set // for use within one function
	words    int         // roughly the memory that the caches take
	// evictionWords are counted apart, so that preemption's large caches do not push out all the others.
	evictionWords int
}

// cacheBudget is 32 MiB in words.
const cacheBudget = 4 << 20

// currentLayout starts a decision. Nothing may drop the layout until the decision is made.
func (e *Engine) currentLayout() *layout {
	e.sweep()
	if e.layout != nil && (e.noCaches || max(e.layout.words, e.layout.evictionWords) > cacheBudget) {
		e.dropLayout()
	}
	if e.layout != nil {
		return e.layout
	}
	slices.SortFunc(e.present, func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	if e.noCaches {
		for _, n := range e.present {
			n.recountUsed()
		}
	}
	e.generation++
	e.layout = &layout{
		serial:     e.generation,
		numbering:  newNumbering(e.present, e.nodesCome),
		noCaches:   e.noCaches,
		topologies: map[string]*topology{},
		usage:      usage{tables: map[tableKey]*usageTable{}},
		attempts:   map[attemptKey]*attempt{},
	}
	e.layout.scratch = e.layout.none()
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

// patchLayout follows a node that has come, gone or been relabelled. Its pods must not be counted meanwhile.
func (e *Engine) patchLayout(n *node, old *corev1.Node) {
	l := e.layout
	switch {
	case l == nil:
		return
	case old == nil && !l.add(n):
		e.nodesCome = true
		e.dropLayout()
		return
	case n.obj == nil:
		if l.remove(n); l.count < len(l.names)/2 {
			e.dropLayout()
			return
		}
		l.usage.clearNode(n.index)
	}
	for _, t := range l.topologies {
		if !t.patch(l, n) {
			l.dropTopology(t)
		}
	}
}

// keepsAnyOf reports whether the layout has the topology of one of the labels. It may be nil.
func (l *layout) keepsAnyOf(keys []string) bool {
	return l != nil && slices.ContainsFunc(keys, func(key string) bool { return l.topologies[key] != nil })
}

func (l *layout) none() nodeset.Set { return nodeset.New(len(l.nodes)) }

// charge counts a cache entry of so many sets, and its own overhead, against the budget.
func (l *layout) charge(sets int) { l.words += sets*len(l.all) + 64 }

// where returns the nodes that pass the test.
func (l *layout) where(test func(*node) bool) nodeset.Set {
	nodes := l.none()
	for i := range l.all.All() {
		if test(l.nodes[i]) {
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
