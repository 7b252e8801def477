package store

import (
	"context"
	"fmt"
)

// MaxPods is the most pods that a cluster may hold, and that its workloads may ask for together.
const MaxPods = 2_000_000

// A LimitError ends a simulation that has passed one of its limits.
type LimitError struct {
	What  string
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("more than %d %s, which is berth's limit", e.Limit, e.What)
}

// Limits stop a step that runs away, and report the progress of a long one.
type Limits struct {
	// MaxEvents is the most changes that one step may cause.
	MaxEvents int
	// Progress, if set, is called now and then with the number of decisions made so far.
	Progress func(decisions int)
}

type limits struct {
	Limits
	ctx    context.Context // of the step that is running
	err    error
	events int
}

// Begin starts counting events afresh, for work that is to stop when the context ends.
func (s *Store) Begin(ctx context.Context) {
	s.ctx, s.err, s.events = ctx, nil, 0
	s.CheckContext()
}

// End lets go of the context.
func (s *Store) End() { s.ctx = context.Background() }

// Events returns the number of changes and fired timers since Begin.
func (s *Store) Events() int { return s.events }

// Err says why the step must stop, or is nil. An actor that may loop for long checks it.
func (s *Store) Err() error { return s.err }

// Stop ends the step, unless err is nil. The first error counts.
func (s *Store) Stop(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Blame puts before the error that stopped the step the name of what caused it.
func (s *Store) Blame(cause string) { s.err = fmt.Errorf("%s: %w", cause, s.err) }

// CheckContext stops the step if its context has ended, and reports progress. The store does so itself as objects change.
func (s *Store) CheckContext() {
	if s.Stop(s.ctx.Err()); s.Progress != nil {
		s.Progress(len(s.history.decisions))
	}
}

func (s *Store) countEvent() {
	const checkEvery = 128
	s.events++
	switch {
	case s.events > s.MaxEvents:
		s.Stop(&LimitError{"simulated events in one step", s.MaxEvents})
	case s.events%checkEvery == 0:
		s.CheckContext()
	}
}
