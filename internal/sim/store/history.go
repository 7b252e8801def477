package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/index"
)

// An Outcome is what became of a pod.
type Outcome string

// The outcomes of events, and then those of pods that are still waiting.
const (
	Scheduled Outcome = "Scheduled"
	Evicted   Outcome = "Evicted"
	Rejected  Outcome = "Rejected"

	Pending     Outcome = "Pending"
	Gated       Outcome = "Gated"
	Unsupported Outcome = "Unsupported"
	NotStarted  Outcome = "NotStarted" // it has a node, and does not run there
)

// WaitingOutcome returns the outcome of a pod that the engine did not place.
func WaitingOutcome(d engine.Decision) Outcome {
	switch d.Outcome {
	case engine.Gated:
		return Gated
	case engine.Unsupported:
		return Unsupported
	}
	return Pending
}

// A Decision is something that happened to a pod, or the state of one that waits.
type Decision struct {
	Namespace, Pod string
	Workload       kube.Ref // zero for a pod that has no controller
	Outcome        Outcome
	Node           string
	Reason         string
	Message        string
	Cause          error    // of a pod that has not started, as a value, if an actor gave one
	Doubt          string   // why an autoscaler might add a node for a Pending pod, though the simulation has not
	Victims        []string // as namespace/name
	At             time.Duration
	Step           int // 0 for the inputs
}

// IsUnsure reports whether a pod that waits might run in a real cluster.
func (d Decision) IsUnsure() bool { return d.Outcome == Unsupported || d.Doubt != "" }

// A Warning is something that the simulation assumed, or does differently from a real cluster.
// Of those with one topic only the first is shown, with a count of the other subjects.
type Warning struct{ Topic, Subject, Text string }

// history is what has happened so far. Its slices only grow, so a copy of it is a checkpoint.
type history struct {
	step      int
	decisions []Decision
	warnings  []Warning
	unjudged  []Unjudged

	evicted, rejected int
}

// NextStep numbers what happens from now on as the next step.
func (s *Store) NextStep() { s.history.step++ }

// Step returns the number of the running step, which is 0 for the inputs.
func (s *Store) Step() int { return s.history.step }

// Record adds a decision about a pod to the history.
func (s *Store) Record(p *Pod, d Decision) {
	s.history.decisions = append(s.history.decisions, s.Describe(p, d))
	s.history.evicted += index.One(d.Outcome == Evicted)
	s.history.rejected += index.One(d.Outcome == Rejected)
}

// Describe fills in a decision's pod, workload and time, and its node if it names none.
func (s *Store) Describe(p *Pod, d Decision) Decision {
	d.Namespace, d.Pod, d.At, d.Step = p.Object.Namespace, p.Object.Name, s.clock.elapsed, s.history.step
	if d.Node == "" {
		d.Node = p.Object.Spec.NodeName
	}
	if o := p.Root().Owner; o != nil {
		d.Workload = o.Ref
	}
	return d
}

// ExpectDecisions makes room for so many more, which spares a large plan the copies of a growing slice.
// The margin is for the pods that come only once these run, such as a StatefulSet's.
func (s *Store) ExpectDecisions(n int) { s.history.decisions = slices.Grow(s.history.decisions, n+n/8) }

// Decisions returns what has happened to pods, in order. The caller must not change it.
func (s *Store) Decisions() []Decision { return slices.Clip(s.history.decisions) }

// Losses counts the decisions that evicted a pod, and those that rejected one.
func (s *Store) Losses() (evicted, rejected int) { return s.history.evicted, s.history.rejected }

// Warn adds a warning.
func (s *Store) Warn(topic, subject, format string, args ...any) {
	s.history.warnings = append(s.history.warnings, Warning{topic, subject, fmt.Sprintf(format, args...)})
}

// Warnings returns the warnings in order. The caller must not change them.
func (s *Store) Warnings() []Warning { return slices.Clip(s.history.warnings) }

// An Unjudged is something that could change an answer, and that berth cannot judge.
type Unjudged struct {
	kube.Ref
	Reason string
}

// NotJudged notes that what the simulation does with an object is a guess.
func (s *Store) NotJudged(ref kube.Ref, reason string) {
	s.history.unjudged = append(s.history.unjudged, Unjudged{ref, reason})
}

// Unjudged returns those notes in order, repeats included. The caller must not change them.
func (s *Store) Unjudged() []Unjudged { return slices.Clip(s.history.unjudged) }

// NotesSince returns copies of the warnings and of what was not judged since a checkpoint.
func (s *Store) NotesSince(c Checkpoint) ([]Warning, []Unjudged) {
	return slices.Clone(s.history.warnings[len(c.history.warnings):]), slices.Clone(s.history.unjudged[len(c.history.unjudged):])
}
