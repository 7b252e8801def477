package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An obstacle reports whether one rule surely keeps a pod off a node, even if every pod that it may evict were gone. It reads
// the node as it is now, and may outlive the layout. It holds until one of the rule's triggers fires.
type obstacle func(*node) bool

// whileUnchanged returns the obstacle of a rule that rejects the nodes of a set for their names and labels.
func (a *attempt) whileUnchanged(rejected nodeset.Set) obstacle {
	e, serial, now := a.engine, a.layout.serial, a.engine.generation
	return func(n *node) bool {
		return e.layout != nil && e.layout.serial == serial && n.labelledAt <= now && rejected.Has(n.index)
	}
}

// A nodeWait is a trigger that fires when a node has changed, or has room freed, and none of one pod's obstacles is there.
// What the pod found on all other nodes, by preemption too, still holds, and is not looked at again.
type nodeWait struct {
	Trigger
	shared []sharedObstacle
	own    []obstacle

	all    *nodeWaits
	listed bool
}

// A sharedObstacle is the same test as any other that has its key.
type sharedObstacle struct {
	key    string
	blocks obstacle
}

// A waitGroup is the waits that share an obstacle, which is tested once for all of them. Those that share more are in its subgroups.
type waitGroup struct {
	sharedObstacle
	waits     []*nodeWait
	subgroups []*waitGroup
	byKey     map[string]*waitGroup
}

// nodeWaits are those of the pods that fit on no node, and the nodes that they have yet to be tested on.
type nodeWaits struct {
	root waitGroup // has no obstacle
	// Waits that have ended are dropped once there are twice as many as there were after the last time.
	count, countAfterDrop int
	changedNodes          []*node
}

func (w *nodeWait) list() {
	all := w.all
	if w.listed {
		return
	}
	if all.count > 2*all.countAfterDrop+64 {
		all.count = all.root.dropEnded()
		all.countAfterDrop = all.count
	}
	g := &all.root
	for _, o := range w.shared {
		if g.byKey[o.key] == nil {
			put(&g.byKey, o.key, &waitGroup{sharedObstacle: o})
			g.subgroups = append(g.subgroups, g.byKey[o.key])
		}
		g = g.byKey[o.key]
	}
	w.listed, g.waits = true, append(g.waits, w)
	all.count++
}

func (g *waitGroup) dropEnded() (left int) {
	g.waits = slices.DeleteFunc(g.waits, func(w *nodeWait) bool {
		w.listed = w.armed
		return !w.armed
	})
	g.subgroups = slices.DeleteFunc(g.subgroups, func(sub *waitGroup) bool {
		count := sub.dropEnded()
		if left += count; count == 0 {
			delete(g.byKey, sub.key)
		}
		return count == 0
	})
	return left + len(g.waits)
}

func (all *nodeWaits) noteChanged(n *node) {
	if all.count > 0 && !n.awaitsTest {
		n.awaitsTest, all.changedNodes = true, append(all.changedNodes, n)
	}
}

// testChangedNodes fires the waits of the pods that one of those nodes might now take.
func (t *triggers) testChangedNodes() {
	for _, n := range t.changedNodes {
		if n.awaitsTest = false; n.obj != nil {
			t.test(&t.root, n)
		}
	}
	t.changedNodes = t.changedNodes[:0]
}

func (t *triggers) test(g *waitGroup, n *node) {
	for _, w := range g.waits {
		if w.armed && w.isHelpedBy(n) {
			t.fire(&w.Trigger)
		}
	}
	for _, sub := range g.subgroups {
		if !sub.blocks(n) {
			t.test(sub, n)
		}
	}
}

func (w *nodeWait) isHelpedBy(n *node) bool {
	return !slices.ContainsFunc(w.own, func(blocks obstacle) bool { return blocks(n) })
}

// awaitNodes lists in the failure what could help a pod that fits no node.
func (a *attempt) awaitNodes(f *failure, resolvable nodeset.Set, nominated bool) {
	e, filters := a.engine, a.filters
	if resolvable.First() < 0 {
		// The rules that came first on some node have settled the matter, so what the others wait for cannot help.
		filters = slices.DeleteFunc(slices.Clone(filters), func(other ruleFilter) bool {
			return other.rule.awaits != nil && !slices.Contains(f.rules, other.rule.name)
		})
	}
	for _, filter := range filters {
		if r := filter.rule; r.awaits != nil {
			f.triggers = append(f.triggers, r.awaits(a)...)
		}
	}
	switch {
	case nominated:
		// Whatever becomes of its victims or its node, it may have to choose again.
		f.triggers = append(f.triggers, &e.triggers.anyNode)
	case len(a.narrowedBy) > 0:
		for _, name := range a.candidates {
			f.triggers = append(f.triggers, e.catalog.nodeTriggers.of(name))
		}
	default:
		f.wait = a.nodeWait(filters)
		f.triggers = append(f.triggers, &f.wait.Trigger)
	}
}

func (a *attempt) nodeWait(filters []ruleFilter) *nodeWait {
	w := &nodeWait{all: &a.engine.triggers.nodeWaits}
	for _, f := range filters {
		blocks := f.obstacle(a.evictable())
		if shared, ok := f.filter.(sharedFilter); ok {
			key := a.engine.startFingerprint()
			key.text(f.rule.name)
			key.text(a.profile.SchedulerName)
			shared.writeObstacle(a, key)
			w.shared = append(w.shared, sharedObstacle{string(key.buf), blocks})
		} else if blocks != nil {
			w.own = append(w.own, blocks)
		}
	}
	return w
}
