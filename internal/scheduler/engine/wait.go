package engine

import "slices"

// An obstacle reports whether one rule surely keeps a pod off a node, even if every pod that it may evict were gone. It reads
// the node as it is now, and nothing that is kept in a layout. It holds until one of the rule's triggers fires.
type obstacle func(*node) bool

// A nodeWait is a trigger that fires when a node has changed, or has room freed, and none of one pod's obstacles is there.
// What the pod found on all other nodes, by preemption too, still holds, and is not looked at again.
type nodeWait struct {
	Trigger
	shared    *obstacle // may be nil
	obstacles []obstacle

	all    *nodeWaits
	listed bool
}

// nodeWaits are those of the pods that fit on no node, and the nodes that they have yet to be tested on.
type nodeWaits struct {
	byShared map[*obstacle][]*nodeWait
	// Waits that have ended are dropped once the list is twice as long as it was after the last time.
	count, countAfterDrop int

	changedNodes, open []*node
}

func (w *nodeWait) list() {
	if all := w.all; !w.listed {
		if all.count > 2*all.countAfterDrop+64 {
			all.dropEnded()
		}
		put(&all.byShared, w.shared, append(all.byShared[w.shared], w))
		w.listed = true
		all.count++
	}
}

func (all *nodeWaits) dropEnded() {
	for shared := range all.byShared {
		all.keep(shared, func(w *nodeWait) bool { return w.armed })
	}
	all.countAfterDrop = all.count
}

// keep drops those of one list's waits that fail the test.
func (all *nodeWaits) keep(shared *obstacle, test func(*nodeWait) bool) {
	all.byShared[shared] = slices.DeleteFunc(all.byShared[shared], func(w *nodeWait) bool {
		if test(w) {
			return false
		}
		w.listed = false
		all.count--
		return true
	})
	if len(all.byShared[shared]) == 0 {
		delete(all.byShared, shared)
	}
}

func (all *nodeWaits) noteChanged(n *node) {
	if all.count > 0 && !n.awaitsTest {
		n.awaitsTest, all.changedNodes = true, append(all.changedNodes, n)
	}
}

// testChangedNodes fires the waits of the pods that one of those nodes might now take.
func (t *triggers) testChangedNodes() {
	if len(t.changedNodes) == 0 {
		return
	}
	for shared := range t.byShared {
		t.open = t.open[:0]
		for _, n := range t.changedNodes {
			if n.obj != nil && (shared == nil || !(*shared)(n)) {
				t.open = append(t.open, n)
			}
		}
		if len(t.open) == 0 {
			continue
		}
		t.keep(shared, func(w *nodeWait) bool {
			if w.armed && slices.ContainsFunc(t.open, w.isHelpedBy) {
				t.fire(&w.Trigger)
			}
			return w.armed
		})
	}
	for _, n := range t.changedNodes {
		n.awaitsTest = false
	}
	t.changedNodes = t.changedNodes[:0]
}

func (w *nodeWait) isHelpedBy(n *node) bool {
	for i, blocks := range w.obstacles {
		if !blocks(n) {
			continue
		}
		if i > 0 {
			// What blocks one node is likely to block the next.
			w.obstacles[0], w.obstacles[i] = blocks, w.obstacles[0]
		}
		return false
	}
	return true
}

// awaitNodes lists in the failure what could help a pod that fits no node.
func (a *attempt) awaitNodes(f *failure, nominated bool) {
	e := a.engine
	for _, filter := range a.filters {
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
		f.wait = &nodeWait{all: &e.triggers.nodeWaits}
		f.triggers = append(f.triggers, &f.wait.Trigger)
		for _, filter := range a.filters {
			if shared, ok := filter.filter.(sharedFilter); ok && f.wait.shared == nil {
				f.wait.shared = shared.sharedObstacle()
			} else if o := filter.obstacle(a.evictable()); o != nil {
				f.wait.obstacles = append(f.wait.obstacles, o)
			}
		}
	}
}
