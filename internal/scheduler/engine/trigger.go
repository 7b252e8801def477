package engine

// A Trigger stands for one kind of change that could help a pod that does not fit.
// A Decision lists its triggers, and Fired reports each once when it has happened.
type Trigger struct {
	armed bool
}

// triggers are the core's own. A rule keeps others with its state.
type triggers struct {
	cluster Trigger // which every pod awaits: a node changed, or something else that any pod may depend on
	freed   Trigger // a pod, or a nomination, left a node
	fired   []*Trigger
}

// Fired returns the triggers that have gone off since the last call. The next change reuses the slice.
func (e *Engine) Fired() []*Trigger {
	fired := e.triggers.fired
	e.triggers.fired = fired[:0]
	return fired
}

func (e *Engine) fire(t *Trigger) {
	e.version++
	if t.armed {
		t.armed = false
		e.triggers.fired = append(e.triggers.fired, t)
	}
}

// Await arms the decision's triggers and returns them.
func (d Decision) Await() []*Trigger {
	if d.failure == nil {
		return nil
	}
	for _, t := range d.failure.triggers {
		t.armed = true
	}
	return d.failure.triggers
}
