package store

import (
	"iter"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// A FindingKind is a way of being stuck, other than a pod that waits. The actors define them.
type FindingKind string

// A Finding is something that is stuck. One with no kind stands for none.
type Finding struct {
	Kind     FindingKind
	Workload kube.Ref // zero for a refused step
	Message  string
	Count    int     // the pods concerned
	Pod      *v1.Pod // one that shows the problem or is waited for, if there is one
	Err      error   // the refusal, if it is about one

	// For a refused step.
	Step    int
	Command string
}

// A Finder is an actor that can tell what is stuck in a settled cluster.
type Finder interface {
	// Candidates yields, in any order, at least the workloads that it has findings about.
	Candidates() iter.Seq[Root]
	// Findings returns those about one workload, and need not fill in its name.
	Findings(Root) []Finding
}

// AddFinder subscribes a finder.
func (s *Store) AddFinder(f Finder) { s.finders = append(s.finders, f) }

// Finders returns the finders in the order in which they subscribed.
func (s *Store) Finders() []Finder { return s.finders }
