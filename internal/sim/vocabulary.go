package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim/attachment"
	"github.com/berth-sched/berth/internal/sim/devicetaints"
	"github.com/berth-sched/berth/internal/sim/disruption"
	"github.com/berth-sched/berth/internal/sim/job"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/nodes"
	"github.com/berth-sched/berth/internal/sim/observed"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/volumes"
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
	// An Unjudged is something that could change an answer, and that berth cannot judge.
	Unjudged = store.Unjudged
	// A Warning is something that the simulation assumed.
	Warning = store.Warning
	// A RefusalError is the real cluster's refusal of a workload's pods, for a reason that berth does not play.
	RefusalError = observed.RefusalError
	// A ScaleError is why a budget cannot tell how many pods to expect.
	ScaleError = disruption.ScaleError
	// A MultiAttachError is a ReadWriteOnce volume that another node has.
	MultiAttachError = attachment.MultiAttachError
	// A MissingDriverError is a volume whose CSI driver is not on the node.
	MissingDriverError = volumes.MissingDriverError
	// A ClaimError is why a pod's ResourceClaim was not made from its template.
	ClaimError = store.ClaimError
)

// The causes of a ClaimError.
const (
	ClaimDeleted       = store.ClaimDeleted
	TemplateMissing    = store.TemplateMissing
	QuotaExceeded      = store.QuotaExceeded
	AdminAccessRefused = store.AdminAccessRefused
)

// The outcomes of events, and then those of pods that are still waiting.
const (
	Scheduled = store.Scheduled
	Evicted   = store.Evicted
	Rejected  = store.Rejected

	Pending     = store.Pending
	Gated       = store.Gated
	NotStarted  = store.NotStarted
	Unsupported = store.Unsupported
)

// The reasons of decisions, beside those that a kubelet gives.
const (
	ReasonNodeName    = kubelets.ReasonNodeName
	ReasonTaint       = nodes.ReasonTaint
	ReasonDeviceTaint = devicetaints.ReasonDeviceTaint
	ReasonUnprepared  = kubelet.UnpreparedReason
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
	NotReady    = kubelets.NotReady
	Stranded    = nodes.Stranded
	JobFailed   = job.Failed
)
