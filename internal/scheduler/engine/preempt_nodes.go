package engine

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An eviction is what preemption found on one node: a cost, or the reasons why nothing helps.
type eviction struct {
	cost    cost
	reasons *[]string // nil if there is a cost
	version uint64    // of the node
}

// evictions remembers what preemption found on each node, until that node changes.
type evictions struct {
	byNode     []eviction
	preemptors int
	budgets    uint64 // their selectorsVersion
}

// begin returns the evictions by node, or nil for the first preemptor: most have no second that would read them.
func (m *evictions) begin(a *attempt) []eviction {
	if m.preemptors++; m.preemptors == 1 {
		return nil
	}
	if m.byNode == nil {
		m.byNode = make([]eviction, len(a.layout.nodes))
		a.layout.evictionWords += 6 * len(m.byNode)
	} else if m.budgets != a.engine.budgets.selectorsVersion {
		clear(m.byNode)
	}
	m.budgets = a.engine.budgets.selectorsVersion
	return m.byNode
}

// worthEvictingOn drops the resolvable nodes where it is quickly seen that no eviction would help. Of those that are left,
// some lack only room, and for the others more than room may decide.
func (a *attempt) worthEvictingOn(resolvable nodeset.Set, rejected *histogram) (lackRoom, others nodeset.Set) {
	l, victims := a.layout, a.evictable()
	lackRoom, others = l.none(), resolvable.Clone()
	if len(a.narrowedBy) > 0 || a.engine.noCaches {
		for i := range others.All() {
			others.Include(i, l.nodes[i].lowestPriority < a.shape.priority)
		}
	} else if others.First() >= 0 {
		others.And(l.freeable(podSlots, victims).some)
	}
	rejected.add(resolvable.Count()-others.Count(), "No preemption victims found for incoming pod")
	if others.First() < 0 {
		return lackRoom, others
	}
	for _, bucket := range a.divide(others, victims) {
		if _, fits := a.evictAll(l.nodes[bucket.First()]); fits {
			lackRoom.Or(bucket)
		} else {
			rejected.add(bucket.Count(), a.verdict.reasons...)
		}
		a.reset()
	}
	return lackRoom, others
}

// cheapestNode returns the node where preemption costs least. If there is none, rejected says why.
func (a *attempt) cheapestNode(resolvable nodeset.Set, rejected *histogram) *node {
	s := nodeSearch{attempt: a, rejected: rejected}
	lackRoom, others := a.worthEvictingOn(resolvable, rejected)
	if lackRoom.First() >= 0 {
		// There the victims are the same for any pod with these requests and this priority.
		if a.table.evictions[a.evictable()] == nil {
			put(&a.table.evictions, a.evictable(), &evictions{})
		}
		s.weigh(lackRoom, a.table.evictions[a.evictable()].begin(a))
	}
	// For a few nodes it is not worth keeping a list of all.
	var known []eviction
	if 8*others.Count() > a.layout.count && !slices.ContainsFunc(a.sensitive, func(f podSensitive) bool { return !f.nodeLocal() }) {
		known = a.evictions.begin(a)
	}
	s.weigh(others, known)
	return s.best
}

// A nodeSearch is the search for the cheapest node.
type nodeSearch struct {
	*attempt
	rejected *histogram
	best     *node
	lowest   cost
	victims  []*Pod // reused from node to node
}

// weigh tries the nodes. It reads and notes their evictions in known, unless that is nil.
func (s *nodeSearch) weigh(nodes nodeset.Set, known []eviction) {
	var unnoted eviction
	for i := range nodes.All() {
		n, found := s.layout.nodes[i], &unnoted
		if known != nil && len(n.nominees) == 0 {
			found = &known[i]
		}
		if found == &unnoted || found.version != n.version {
			if s.cannotWin(n) {
				continue
			}
			s.try(n, found)
		}
		if found.reasons != nil {
			s.rejected.add(1, *found.reasons...)
		} else if s.wouldWin(&found.cost, n) {
			s.best, s.lowest = n, found.cost
		}
	}
}

// cannotWin goes by the node's least important pod, since no eviction there costs less than that of this pod alone.
func (s *nodeSearch) cannotWin(n *node) bool {
	if s.best == nil || s.engine.noCaches {
		return false
	}
	least := cost{topPriority: n.lowestPriority, prioritySum: positive(n.lowestPriority), victims: 1, started: math.MaxInt64}
	if !s.wouldWin(&least, n) {
		return true
	}
	pods := n.byImportance()
	least.started = pods[len(pods)-1].started
	return !s.wouldWin(&least, n)
}

func (s *nodeSearch) wouldWin(c *cost, n *node) bool {
	if s.best == nil {
		return true
	}
	if order := c.compare(&s.lowest); order != 0 {
		return order < 0
	}
	return n.tieBreak < s.best.tieBreak
}

func (s *nodeSearch) try(n *node, found *eviction) {
	var budgetsBroken int
	s.victims, budgetsBroken = s.victimsOn(n, s.victims[:0])
	*found = eviction{version: n.version}
	switch {
	case len(s.victims) > 0:
		found.cost = costOf(s.victims, budgetsBroken)
	case s.verdict.passes():
		found.reasons = &[]string{NoVictimsError(n.name).Error()}
	default:
		found.reasons = new(slices.Clone(s.verdict.reasons))
	}
}
