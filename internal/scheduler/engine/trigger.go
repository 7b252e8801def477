package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A Trigger stands for one kind of change that could help a pod that does not fit.
// A Decision lists its triggers, and Fired reports each once when it has happened.
type Trigger struct {
	armed bool
}

// Disarm tells the engine that no pod waits for the trigger any more.
func (t *Trigger) Disarm() { t.armed = false }

// triggers are the core's own. A rule keeps others with its state.
type triggers struct {
	cluster  Trigger // which every pod awaits: a change that any pod may depend on, such as a namespace's labels
	anything Trigger
	anyNode  Trigger // some node changed, or room on it was freed
	nodeCame Trigger
	nodeWent Trigger

	// waits are those of the pods that fit on no node, and changedNodes the nodes that they have yet to be tested on.
	waits        []*nodeWait
	changedNodes []*node

	fired        []*Trigger
	firedAt      uint64 // the engine's version when they were last taken
	wakeEveryPod bool
}

// keyedTriggers has a trigger for each key that a pod has waited for. They belong in the catalog, so that they are swept.
type keyedTriggers[K comparable] map[K]*Trigger

func (t keyedTriggers[K]) of(k K) *Trigger {
	if t[k] == nil {
		t[k] = &Trigger{}
	}
	return t[k]
}

// An obstacle reports whether one rule surely keeps a pod off a node, even if every pod that it may evict were gone. It reads
// the node as it is now, and nothing that is kept in a layout. It holds until one of the rule's triggers fires.
type obstacle func(*node) bool

// A nodeWait is a trigger that fires when a node has changed, or has room freed, and none of one pod's obstacles is there.
type nodeWait struct {
	Trigger
	obstacles []obstacle
	triggers  *triggers
	listed    bool
}

func (w *nodeWait) isHelpedBy(n *node) bool {
	if n.obj == nil {
		return false
	}
	for i, blocks := range w.obstacles {
		if blocks(n) {
			// What blocks one node is likely to block the next.
			w.obstacles[0], w.obstacles[i] = blocks, w.obstacles[0]
			return false
		}
	}
	return true
}

// Await arms the decision's triggers and returns them.
func (d Decision) Await() []*Trigger {
	if d.failure == nil {
		return nil
	}
	for _, t := range d.failure.triggers {
		t.armed = true
	}
	if w := d.failure.wait; w != nil && !w.listed {
		if all := w.triggers; len(all.waits) == cap(all.waits) {
			all.dropEndedWaits()
		}
		w.listed, w.triggers.waits = true, append(w.triggers.waits, w)
	}
	return d.failure.triggers
}

func (t *triggers) dropEndedWaits() {
	t.waits = slices.DeleteFunc(t.waits, func(w *nodeWait) bool {
		w.listed = w.armed
		return !w.armed
	})
}

// Fired returns the triggers that have gone off since the last call. The next change reuses the slice.
func (e *Engine) Fired() []*Trigger {
	t := &e.triggers
	if len(t.changedNodes) > 0 {
		for _, w := range t.waits {
			if w.armed && slices.ContainsFunc(t.changedNodes, w.isHelpedBy) {
				t.fire(&w.Trigger)
			}
		}
		t.dropEndedWaits()
		for _, n := range t.changedNodes {
			n.awaitsTest = false
		}
		t.changedNodes = slices.Delete(t.changedNodes, 0, len(t.changedNodes))
	}
	if e.ChangedSinceFired() {
		if t.fire(&t.anything); t.wakeEveryPod {
			t.fire(&t.cluster)
		}
	}
	fired := t.fired
	t.fired, t.firedAt = fired[:0], e.version
	return fired
}

// ChangedSinceFired reports whether anything that could alter a decision has changed since Fired was last called.
func (e *Engine) ChangedSinceFired() bool { return e.version != e.triggers.firedAt }

// fire records a change. The trigger is nil if no pod has ever waited for it.
func (e *Engine) fire(t *Trigger) {
	e.version++
	e.triggers.fire(t)
}

func (t *triggers) fire(trigger *Trigger) {
	if trigger != nil && trigger.armed {
		trigger.armed = false
		t.fired = append(t.fired, trigger)
	}
}

// mayHaveRoom records a change of one node, or of what is on it, that could let a pod run there.
func (e *Engine) mayHaveRoom(n *node) {
	t := &e.triggers
	e.fire(&t.anyNode)
	e.fire(e.catalog.nodeTriggers[n.name])
	if len(t.waits) > 0 && !n.awaitsTest {
		n.awaitsTest, t.changedNodes = true, append(t.changedNodes, n)
	}
}

// fireForNode records that a node has come, gone, or changed in something that decides which pods fit.
func (e *Engine) fireForNode(n *node, old *corev1.Node, relabelled []string) {
	e.mayHaveRoom(n)
	if old == nil {
		e.fire(&e.triggers.nodeCame)
	}
	if n.obj == nil {
		e.fire(&e.triggers.nodeWent)
	}
	for _, key := range relabelled {
		e.fire(e.catalog.labelTriggers[key])
	}
}

// awaitLabel returns the trigger for a label of any node that is set, changed or removed.
func (a *attempt) awaitLabel(key string) *Trigger { return a.engine.catalog.labelTriggers.of(key) }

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
		f.wait = &nodeWait{triggers: &e.triggers}
		f.triggers = append(f.triggers, &f.wait.Trigger)
		for _, filter := range a.filters {
			if o := filter.obstacle(a.evictable()); o != nil {
				f.wait.obstacles = append(f.wait.obstacles, o)
			}
		}
	}
}
