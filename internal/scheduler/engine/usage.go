package engine

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// usage is the nodes' resources as columns, and the tables that are computed from them.
type usage struct {
	columns   []*resourceColumn // by resourceID; nil until a rule asks for it
	derived   []derivedColumn
	tables    map[tableKey]*usageTable
	shortages map[shortageKey]*shortage
	freeables map[freeableKey]*freeable

	// changed lists the latest nodes whose resources changed; trimmed counts those before them.
	changed []int32
	trimmed int
}

// A resourceColumn is one resource of every node.
type resourceColumn struct {
	allocatable, used []int64
	// leastFree is, for each word of nodes, no more than what the fullest of them has free.
	leastFree []int64

	// These spare the usage scores most of their divisions, if no node is irregular.
	percentPerUnit, fractionUsed []float64
	irregular                    int
}

// regular reports whether a node has some of a resource, and little enough that a percentage of it rounds
// right in floating point: a true one is whole or at least 2^-42 short of it, and the error is below 2^-45.
func regular(allocatable int64) bool { return allocatable > 0 && allocatable < 1<<42 }

// roundingSlack lies between that error and that gap.
const roundingSlack = 1.0 / (1 << 43)

func newResourceColumn(nodes int) *resourceColumn {
	return &resourceColumn{
		allocatable: make([]int64, nodes), used: make([]int64, nodes),
		leastFree:      slices.Repeat([]int64{math.MaxInt64}, len(nodeset.New(nodes))),
		percentPerUnit: make([]float64, nodes), fractionUsed: make([]float64, nodes), irregular: nodes,
	}
}

func (c *resourceColumn) put(n *node, id resourceID) {
	c.set(n.index, n.allocatable.of(id), n.used.of(id))
}

// clear gives an unused number amounts that keep the column regular. What tables compute from them is never read.
func (c *resourceColumn) clear(i int) { c.set(i, 1<<41, 0) }

func (u *usage) clearNode(i int) {
	for _, c := range u.columns {
		if c != nil {
			c.clear(i)
		}
	}
	for _, c := range u.derived {
		c.clear(i)
	}
}

func (c *resourceColumn) set(i int, allocatable, used int64) {
	if before := c.allocatable[i]; allocatable != before {
		if regular(before) {
			c.irregular++
		}
		if regular(allocatable) {
			c.irregular--
		}
		c.allocatable[i], c.percentPerUnit[i] = allocatable, maxScore/float64(allocatable)
	}
	c.used[i], c.fractionUsed[i] = used, fraction(used, allocatable)
	c.leastFree[i/nodeset.WordSize] = min(c.leastFree[i/nodeset.WordSize], allocatable-used)
}

func (l *layout) column(id resourceID) *resourceColumn {
	u := &l.usage
	for len(u.columns) <= int(id) {
		u.columns = append(u.columns, nil)
	}
	if u.columns[id] == nil {
		c := newResourceColumn(len(l.nodes))
		for i, n := range l.nodes {
			if n == nil {
				c.clear(i)
			} else {
				c.put(n, id)
			}
		}
		u.columns[id] = c
	}
	return u.columns[id]
}

// A derivedColumn has other amounts of a resource than the nodes' own.
type derivedColumn struct {
	*resourceColumn
	id      resourceID
	amounts func(*node) (allocatable, used int64)
}

func (c *derivedColumn) put(n *node) {
	allocatable, used := c.amounts(n)
	c.set(n.index, allocatable, used)
}

func (l *layout) derivedColumn(id resourceID, amounts func(*node) (allocatable, used int64)) *resourceColumn {
	if at := slices.IndexFunc(l.usage.derived, func(c derivedColumn) bool { return c.id == id }); at >= 0 {
		return l.usage.derived[at].resourceColumn
	}
	c := derivedColumn{newResourceColumn(len(l.nodes)), id, amounts}
	for i, n := range l.nodes {
		if n == nil {
			c.clear(i)
		} else {
			c.put(n)
		}
	}
	l.usage.derived = append(l.usage.derived, c)
	return c.resourceColumn
}

func (e *Engine) usageChanged(n *node) {
	e.renew(n)
	if e.layout == nil || n.obj == nil {
		return
	}
	u := &e.layout.usage
	for id, c := range u.columns {
		if c != nil {
			c.put(n, resourceID(id))
		}
	}
	for i := range u.derived {
		u.derived[i].put(n)
	}
	// A table that is further behind than this is computed afresh anyway.
	if keep := len(e.layout.nodes); len(u.changed) >= 2*keep {
		u.trimmed += keep
		u.changed = append(u.changed[:0], u.changed[keep:]...)
	}
	u.changed = append(u.changed, int32(n.index))
}

// A need is an amount of one resource that must be free.
type need struct {
	*resourceColumn
	id     resourceID
	amount int64
	reason string
}

func (n *need) free(node int) int64 { return n.allocatable[node] - n.used[node] }

// haveRoom returns a bit for each of count nodes from first on, set where every need is met.
func haveRoom(needs []need, first, count int) uint64 {
	short := uint64(0)
	for n := range needs {
		if needs[n].amount <= needs[n].leastFree[first/nodeset.WordSize] {
			continue
		}
		allocatable, used, amount := needs[n].allocatable[first:first+count], needs[n].used[first:first+count], needs[n].amount
		var signs uint64
		for i := range allocatable {
			signs = signs>>1 | uint64(allocatable[i]-used[i]-amount)&(1<<63)
		}
		short |= signs
	}
	return ^short >> (nodeset.WordSize - count)
}

type tableKey struct {
	profile  *profile
	requests string
}

// A usageTable holds, for one pod's requests, the nodes that have room and the weighted sum of their usage
// scores. It is right for every node that has not changed since it was last refreshed.
type usageTable struct {
	needs   []need
	scorers []weighted[usageScorer]

	withRoom nodeset.Set
	scores   nodeset.Column
	seen     int // how many changes it has taken in; -1 before it is first computed

	// evictions are those of the nodes that lack only room, for each priority.
	evictions map[evictable]*evictions
}

func (a *attempt) usageTable() *usageTable {
	l, key := a.layout, tableKey{a.profile, a.shape.requests.key}
	t := l.usage.tables[key]
	if t == nil {
		t = &usageTable{scores: nodeset.NewColumn(len(l.nodes)), seen: -1}
		for _, r := range a.profile.filters {
			if r.needs != nil {
				t.needs = append(t.needs, r.needs(a)...)
			}
		}
		for _, r := range a.profile.usageScores {
			if s := r.usageScore(a); s != nil {
				t.scorers = append(t.scorers, weighted[usageScorer]{s, r.name, r.weight})
			}
		}
		l.usage.tables[key] = t
		l.charge(10)
	}
	return t
}

// patchCost is how many nodes can be computed in bulk for the price of patching one.
const patchCost = 5

func (t *usageTable) refresh(l *layout) {
	changed, listed := l.usage.since(&t.seen)
	if !listed || len(changed)*patchCost > len(l.nodes) {
		t.compute(l)
		return
	}
	for _, i := range changed {
		t.patch(l, int(i))
	}
}

// since returns the nodes of the changes after the first so many, unless they are no longer listed. It then counts all as seen.
func (u *usage) since(seen *int) (changed []int32, listed bool) {
	if listed = *seen >= u.trimmed; listed {
		changed = u.changed[*seen-u.trimmed:]
	}
	*seen = u.trimmed + len(u.changed)
	return changed, listed
}

func (t *usageTable) compute(l *layout) {
	if t.withRoom == nil {
		t.withRoom = l.none()
	}
	for word := range t.withRoom {
		first := word * nodeset.WordSize
		count := min(nodeset.WordSize, len(l.nodes)-first)
		t.withRoom[word] = haveRoom(t.needs, first, count)
		t.scores.PutWord(word, t.totals(l, first, count))
	}
}

func (t *usageTable) patch(l *layout, node int) {
	t.withRoom.Include(node, haveRoom(t.needs, node, 1) != 0)
	t.scores.Put(node, t.totals(l, node, 1)[0])
}

func (t *usageTable) totals(l *layout, first, count int) []int64 {
	totals := l.ranking.word[:count]
	clear(totals)
	for _, s := range t.scorers {
		s.of.addScores(first, s.weight, totals)
	}
	return totals
}
