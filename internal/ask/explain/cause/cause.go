// Package cause works out what kind of problem a workload or a step has, and words it as one clause.
package cause

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Cause is why something is stuck.
type Cause struct {
	Kind Kind
	// Blockers are the kinds of those that the clause tells of, in its order.
	Blockers []engine.BlockerKind
	// Clause is a sentence without its capital and full stop.
	Clause string
	// Details are further clauses, each for a line of its own.
	Details []string
}

// A Kind says who stops the pod or the step.
type Kind string

// The kinds of cause.
const (
	// Scheduler is a pod that no node takes.
	Scheduler Kind = "Scheduler"
	// Kubelet is a pod that has a node and does not run there.
	Kubelet Kind = "Kubelet"
	// Quota is a pod that a ResourceQuota refuses, and Admission one that anything else in the API server does.
	Quota     Kind = "Quota"
	Admission Kind = "Admission"
	// Controller is a workload whose controller makes no progress, although none of its pods waits.
	Controller Kind = "Controller"
	// Budget is a drain that a PodDisruptionBudget holds up, and Step any other step that is refused.
	Budget Kind = "Budget"
	Step   Kind = "Step"
)

// Of returns the cause of a problem.
func Of(p *problem.Problem) Cause {
	quota, byQuota := errors.AsType[*admission.QuotaError](p.Err)
	refusal, byCluster := errors.AsType[*sim.RefusalError](p.Err)
	attachment, byAttachment := errors.AsType[*sim.MultiAttachError](p.Err)
	switch {
	case p.Step != "":
		return ofRefusedStep(p)
	case byCluster:
		return Cause{Kind: Admission, Clause: refusalClause(p, refusal)}
	case byAttachment:
		return Cause{Kind: Kubelet, Clause: attachmentClause(p, attachment)}
	case p.Outcome == problem.NotReady:
		return Cause{Kind: Kubelet, Clause: p.Message}
	case p.Outcome == problem.NotStarted:
		return ofBoundPod(p)
	case p.Outcome == problem.NotCreated && byQuota:
		return Cause{Kind: Quota, Clause: quotaClause(p, quota)}
	case p.Outcome == problem.NotCreated:
		return Cause{Kind: Admission, Clause: admissionClause(p)}
	case p.Fit == nil:
		return Cause{Kind: Controller, Clause: p.Message}
	case p.Pod.Spec.NodeName != "":
		return ofBoundPod(p)
	}
	return ofUnscheduledPod(p)
}

func refusalClause(p *problem.Problem, refusal *sim.RefusalError) string {
	clause := fmt.Sprintf("the cluster refuses the pods of %s for a reason that berth does not play: %s %s",
		phrase.Object(p.Workload.Ref), phrase.Object(refusal.Controller), refusal.Evidence)
	if refusal.Message != "" {
		return clause + ", which says: " + refusal.Message
	}
	describe := printable.Command("kubectl", "describe", strings.ToLower(refusal.Controller.Kind), refusal.Controller.Name, "-n", refusal.Controller.Namespace)
	return fmt.Sprintf("%s, and %s shows why", clause, describe)
}

func joinClauses(clauses []string) string {
	if last := len(clauses) - 1; last > 0 {
		return strings.Join(clauses[:last], ", ") + ", and " + clauses[last]
	}
	return clauses[0]
}
