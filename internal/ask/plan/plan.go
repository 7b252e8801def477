// Package plan answers whether manifests and steps leave anything stuck.
package plan

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A Plan is a simulation that has ended.
type Plan struct {
	Cluster *sim.Cluster
	// Results are those of the inputs, and then of each step.
	Results  []sim.Result
	Skipped  []manifest.Skipped
	Waiting  []WaitingPod
	Findings []Finding
	// Problems has all of Waiting and Findings, by cause.
	Problems  []Problem
	Workloads []sim.Workload
	Mistakes  []lint.Mistake
	Unjudged  []trial.Unjudged
	trial.Growth
	// HasBaseline means that what was stuck before is marked as Preexisting.
	HasBaseline bool
	// ForbidsPreemption makes a pod that is preempted a failure.
	ForbidsPreemption bool
}

// A WaitingPod is a pod that has not started.
type WaitingPod struct {
	sim.Decision
	// Preexisting means that it is no worse than the baseline, and so does not fail the plan.
	Preexisting bool
	// Problem numbers the one that it is a part of, from 1.
	Problem int

	// wasStuck means that the baseline has some like it, though perhaps fewer.
	wasStuck bool
}

// WorkloadOf returns what a decision is about: the pod's workload, or the pod if it has none.
func WorkloadOf(d sim.Decision) kube.Ref {
	return cmp.Or(d.Workload, kube.Ref{Kind: kinds.Pod.Name, Namespace: d.Namespace, Name: d.Pod})
}

// A Finding is something else that is stuck.
type Finding struct {
	sim.Finding
	Preexisting bool
	Problem     int
	// Unsure means that it rests on an Unsupported pod.
	Unsure bool

	wasStuck bool
}

// New takes stock of a cluster. The baseline may be nil.
func New(c *sim.Cluster, results []sim.Result, skipped []manifest.Skipped, baseline *Baseline) *Plan {
	p := &Plan{Cluster: c, Results: results, Skipped: skipped, Waiting: baseline.markWaiting(c), Findings: baseline.markFindings(c)}
	p.HasBaseline, p.Growth = baseline != nil, trial.GrowthOf(c.AddedNodes())
	p.Workloads, p.Unjudged = c.Workloads(), baseline.markUnjudged(c, skipped, p.Waiting)
	p.Mistakes, p.Problems = lint.Mistakes(c, p.Workloads), p.findProblems()
	return p
}

// IsStuck reports whether anything is stuck that the baseline does not have, Unsupported pods included.
func (p *Plan) IsStuck() bool {
	return slices.ContainsFunc(p.Waiting, func(w WaitingPod) bool { return !w.Preexisting }) ||
		slices.ContainsFunc(p.Findings, func(f Finding) bool { return !f.Preexisting })
}

// NewlyUnjudged counts what is not judged, and that the baseline does not have.
func (p *Plan) NewlyUnjudged() int {
	return len(lists.Filter(p.Unjudged, func(u trial.Unjudged) bool { return !u.Preexisting }))
}

// Verdict leaves aside what the baseline has.
func (p *Plan) Verdict() trial.Verdict {
	failed := p.ForbiddenPreemptions() > 0 ||
		slices.ContainsFunc(p.Waiting, func(w WaitingPod) bool { return !w.Preexisting && !w.IsUnsure() }) ||
		slices.ContainsFunc(p.Findings, func(f Finding) bool { return !f.Preexisting && !f.Unsure })
	return trial.VerdictOf(failed, p.IsStuck() || p.NewlyUnjudged() > 0)
}

// A Summary counts pods as they stand at the end, and rejections and evictions as they happened.
type Summary struct {
	Running     int `json:"running"`
	Pending     int `json:"pending"`
	Rejected    int `json:"rejected"`
	Evicted     int `json:"evicted"`
	NotReady    int `json:"notReady,omitempty"` // of those that run
	NotStarted  int `json:"notStarted,omitempty"`
	Gated       int `json:"gated,omitempty"`
	Unsupported int `json:"unsupported,omitempty"`
	NotCreated  int `json:"notCreated,omitempty"`
	Terminating int `json:"terminating,omitempty"`
	Unreachable int `json:"unreachable,omitempty"`
}

// Summary counts the pods.
func (p *Plan) Summary() Summary {
	n := p.Cluster.Counts()
	s := Summary{Running: n.Running, Rejected: n.Rejected, Evicted: n.Evicted, Terminating: n.Terminating, Unreachable: n.Unreachable}
	for _, d := range p.Waiting {
		switch d.Outcome {
		case sim.NotStarted:
			s.NotStarted++
		case sim.Gated:
			s.Gated++
		case sim.Unsupported:
			s.Unsupported++
		default:
			s.Pending++
		}
	}
	for _, f := range p.Findings {
		if f.Kind == sim.NotCreated {
			s.NotCreated += f.Count
		}
		if f.Kind == sim.NotReady {
			s.NotReady += f.Count
		}
	}
	return s
}
