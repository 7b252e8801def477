package store

import "slices"

// A journal notes how to undo each change, from the first checkpoint on.
type journal struct {
	open bool
	undo []func()
}

func (j *journal) add(undo func()) { j.undo = append(j.undo, undo) }

// Assign changes a variable so that a rollback restores it.
func Assign[T any](s *Store, variable *T, value T) {
	if s.journal.open {
		old := *variable
		s.journal.add(func() { *variable = old })
	}
	*variable = value
}

// AssignKey changes an entry of a map so that a rollback restores it.
func AssignKey[M ~map[K]V, K comparable, V any](s *Store, m M, k K, value V) {
	noteKey(&s.journal, m, k)
	m[k] = value
}

// DeleteKey deletes an entry of a map so that a rollback restores it.
func DeleteKey[M ~map[K]V, K comparable, V any](s *Store, m M, k K) {
	if _, ok := m[k]; ok {
		noteKey(&s.journal, m, k)
		delete(m, k)
	}
}

func noteKey[M ~map[K]V, K comparable, V any](j *journal, m M, k K) {
	if !j.open {
		return
	}
	if old, ok := m[k]; ok {
		j.add(func() { m[k] = old })
	} else {
		j.add(func() { delete(m, k) })
	}
}

// A Checkpoint is a state of a store to go back to.
type Checkpoint struct {
	changes int
	clock   clock
	history history
	ids     IDs
}

// Checkpoint marks the present state, in which no actor may have work queued. Timers may be pending.
// It costs nothing. Checkpoints nest.
func (s *Store) Checkpoint() Checkpoint {
	s.journal.open = true
	return Checkpoint{len(s.journal.undo), s.clock, s.history, s.IDs}
}

// Rollback undoes everything since the checkpoint, in time proportional to what changed.
// The checkpoint stays valid, and later ones do not.
func (s *Store) Rollback(to Checkpoint) {
	for _, undo := range slices.Backward(s.journal.undo[to.changes:]) {
		undo()
	}
	clear(s.journal.undo[to.changes:])
	s.journal.undo = s.journal.undo[:to.changes]
	s.clock, s.history, s.IDs = to.clock, to.history, to.ids
	for _, forget := range s.rollbacks {
		forget()
	}
}
