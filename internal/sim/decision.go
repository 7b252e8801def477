package sim

import (
	"fmt"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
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
)

// The reasons of decisions, beside those that a kubelet gives.
const (
	ReasonNodeName    = "NodeName" // the pod named its node, and skipped the scheduler
	ReasonTaint       = "TaintManagerEviction"
	ReasonDrain       = "EvictionByEvictionAPI"
	ReasonPreemption  = v1.PodReasonPreemptionByScheduler
	ReasonNodeDeleted = "DeletionByPodGC"
)

// A Decision is something that happened to a pod, or the state of one that waits.
type Decision struct {
	Namespace, Pod string
	Workload       kube.Ref // zero for a pod that has no controller
	Outcome        Outcome
	Node           string
	Reason         string
	Message        string
	Victims        []string // as namespace/name
	At             time.Duration
	Step           int // 0 for the inputs
}

// history is what has happened so far. Its slices only grow, so a copy of it is a checkpoint.
type history struct {
	step      int
	decisions []Decision
	refusals  []Finding
	warnings  []warning

	evicted, rejected int
}

func (c *Cluster) decide(p *pod, d Decision) {
	c.history.decisions = append(c.history.decisions, c.describe(p, d))
	c.history.evicted += one(d.Outcome == Evicted)
	c.history.rejected += one(d.Outcome == Rejected)
}

func (c *Cluster) describe(p *pod, d Decision) Decision {
	d.Namespace, d.Pod, d.At, d.Step = p.obj.Namespace, p.obj.Name, c.clock.elapsed, c.history.step
	if d.Node == "" {
		d.Node = p.obj.Spec.NodeName
	}
	if p.owner != nil && !kube.IsMirror(p.obj) {
		d.Workload = p.owner.root().ref
	}
	return d
}

// Decisions returns what has happened to pods, in order. The caller must not change it.
func (c *Cluster) Decisions() []Decision { return slices.Clip(c.history.decisions) }

// Waiting returns the pods that have not started, oldest first, each with the reason as things stand.
func (c *Cluster) Waiting() []Decision {
	waiting := make([]Decision, 0, len(c.waiting))
	for _, p := range c.waiting.sorted(byBirth) {
		waiting = append(waiting, c.whyWaiting(p))
	}
	return waiting
}

// Unstarted yields the pods that Waiting tells of, in no order.
func (c *Cluster) Unstarted() iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for p := range c.waiting {
			if !yield(p.obj) {
				return
			}
		}
	}
}

func (c *Cluster) whyWaiting(p *pod) Decision {
	if p.node != nil {
		return c.describe(p, Decision{Outcome: Pending, Message: c.whyNotStarted(p)})
	}
	verdict := c.engine.Schedule(p.handle)
	d := Decision{Outcome: Pending, Reason: v1.PodReasonUnschedulable, Message: verdict.Message()}
	switch verdict.Outcome {
	case engine.Gated:
		d.Outcome, d.Reason = Gated, v1.PodReasonSchedulingGated
	case engine.Unsupported:
		d.Outcome, d.Reason = Unsupported, ""
	case engine.Failed:
		d.Reason = v1.PodReasonSchedulerError
	}
	return c.describe(p, d)
}

// Handle returns the engine's handle of a pod, or nil if there is no such pod.
func (c *Cluster) Handle(namespace, name string) *engine.Pod {
	if p := c.pods.get(key{namespace, name}); p != nil {
		return p.handle
	}
	return nil
}

// Counts are the cluster's pods as they stand, and the events so far.
type Counts struct {
	Running     int // on a node that answers
	Waiting     int // Pending, Gated or Unsupported
	Terminating int // on a node that does not answer
	Unreachable int // started on a node that does not answer, and not evicted

	Evicted, Rejected int
}

// Counts costs nothing.
func (c *Cluster) Counts() Counts {
	n := c.total
	return Counts{
		Running: n.running, Waiting: n.unstarted, Terminating: n.terminating, Unreachable: n.active - n.running - n.unstarted,
		Evicted: c.history.evicted, Rejected: c.history.rejected,
	}
}

// A warning is an assumption or a caveat. Those of one topic are told once.
type warning struct{ topic, subject, text string }

func (c *Cluster) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.history.warnings = append(c.history.warnings, warning{topic: text, text: text})
}

func (c *Cluster) warnAbout(topic, subject, format string, args ...any) {
	c.history.warnings = append(c.history.warnings, warning{topic, subject, fmt.Sprintf(format, args...)})
}

// Warnings returns what the simulation assumed or does differently from a real cluster.
func (c *Cluster) Warnings() []string {
	all := slices.Clone(c.history.warnings)
	for _, p := range c.waiting.sorted(byBirth) {
		if p.node != nil && p.node.obj == nil {
			all = append(all, warning{"missing nodes", keyOf(p.obj).String(), fmt.Sprintf(
				"Kubernetes deletes a pod within about a minute if its node does not exist: pod %s names node %s", keyOf(p.obj), p.node.name)})
		}
	}
	var first []warning
	subjects := map[string]set[string]{}
	for _, w := range all {
		if subjects[w.topic] == nil {
			first = append(first, w)
		}
		includeIn(subjects, w.topic, w.subject, true)
	}
	var texts []string
	for _, w := range first {
		if others := len(subjects[w.topic]) - 1; others > 0 {
			w.text += fmt.Sprintf(" (and %d more)", others)
		}
		texts = append(texts, w.text)
	}
	return texts
}
