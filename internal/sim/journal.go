package sim

import "slices"

// A journal notes how to undo each change, from the first checkpoint on.
type journal struct {
	open bool
	undo []func()
}

// assign changes a variable so that a rollback restores it.
func assign[T any](j *journal, variable *T, value T) {
	if j.open {
		old := *variable
		j.undo = append(j.undo, func() { *variable = old })
	}
	*variable = value
}

// assignKey changes an entry of a map so that a rollback restores it.
func assignKey[M ~map[K]V, K comparable, V any](j *journal, m M, k K, value V) {
	noteKey(j, m, k)
	m[k] = value
}

// deleteKey deletes an entry of a map so that a rollback restores it.
func deleteKey[M ~map[K]V, K comparable, V any](j *journal, m M, k K) {
	if _, ok := m[k]; ok {
		noteKey(j, m, k)
		delete(m, k)
	}
}

func noteKey[M ~map[K]V, K comparable, V any](j *journal, m M, k K) {
	if !j.open {
		return
	}
	if old, ok := m[k]; ok {
		j.undo = append(j.undo, func() { m[k] = old })
	} else {
		j.undo = append(j.undo, func() { delete(m, k) })
	}
}

// A Checkpoint is a state of a cluster to go back to.
type Checkpoint struct {
	changes int
	clock   clock
	history history
	ids     identities
}

// Checkpoint marks the present state, which must be settled: the last step returned no error.
// It costs nothing. Checkpoints nest.
func (c *Cluster) Checkpoint() Checkpoint {
	c.journal.open = true
	return Checkpoint{len(c.journal.undo), c.clock, c.history, c.ids}
}

// Rollback undoes everything since the checkpoint, in time proportional to what changed, even if
// a step was cut short. The same steps then have the same results as they would have had at first.
// The checkpoint stays valid, and later ones do not. Engine handles of pods that were deleted
// in between are stale, and slices that Decisions returned in between will be overwritten.
func (c *Cluster) Rollback(to Checkpoint) {
	for _, undo := range slices.Backward(c.journal.undo[to.changes:]) {
		undo()
	}
	clear(c.journal.undo[to.changes:])
	c.journal.undo = c.journal.undo[:to.changes]
	c.timers.cancelAll()
	c.work = work{}
	c.clock, c.history, c.ids = to.clock, to.history, to.ids
}
