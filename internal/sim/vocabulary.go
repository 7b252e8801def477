package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim/disruption"
	"github.com/berth-sched/berth/internal/sim/job"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/nodes"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// What the store and the actors tell of a cluster. It is named here so that a caller needs no other
// package, and so has no way to change the store behind the actors' backs.
type (
	// A Decision is something that happened to a pod, or the state of one that waits.
	Decision = store.Decision
	// An Outcome is what became of a pod.
	Outcome = store.Outcome
	// A Finding is something that is stuck, other than a pod that waits.
	Finding = store.Finding
	// A FindingKind is a way of being stuck.
	FindingKind = store.FindingKind
	// A Checkpoint is a state of a cluster to go back to.
	Checkpoint = store.Checkpoint
	// A LimitError ends a simulation that has passed one of its limits.
	LimitError = store.LimitError
)

// The outcomes of events, and then those of pods that are still waiting.
const (
	Scheduled = store.Scheduled
	Evicted   = store.Evicted
	Rejected  = store.Rejected

	Pending     = store.Pending
	Gated       = store.Gated
	Unsupported = store.Unsupported
)

// The reasons of decisions, beside those that a kubelet gives.
const (
	ReasonNodeName    = kubelets.ReasonNodeName
	ReasonTaint       = nodes.ReasonTaint
	ReasonNodeDeleted = nodes.ReasonNodeDeleted
	ReasonDrain       = disruption.ReasonDrain
	ReasonPreemption  = v1.PodReasonPreemptionByScheduler
)

// The kinds of finding.
const (
	// StepRefused is a step, or a part of one, that kubectl would end with an error.
	StepRefused FindingKind = "StepRefused"

	NotCreated  = workload.NotCreated
	Stalled     = workload.Stalled
	Loop        = workload.Loop
	PodRejected = kubelets.Rejected
	Stranded    = nodes.Stranded
	JobFailed   = job.Failed
)
