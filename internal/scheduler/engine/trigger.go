package engine

import corev1 "k8s.io/api/core/v1"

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

	nodeWaits

	reclassified []*Pod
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

// Await arms the decision's triggers and returns them.
func (d Decision) Await() []*Trigger {
	if d.failure == nil {
		return nil
	}
	for _, t := range d.failure.triggers {
		t.armed = true
	}
	if w := d.failure.wait; w != nil {
		w.list()
	}
	return d.failure.triggers
}

// Fired returns the triggers that have gone off since the last call. The next change reuses the slice.
func (e *Engine) Fired() []*Trigger {
	t := &e.triggers
	t.testChangedNodes()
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
	t.noteChanged(n)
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
