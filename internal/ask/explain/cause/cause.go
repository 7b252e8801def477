// Package cause works out what kind of problem a workload or a step has, and words it as one clause.
package cause

import (
	"errors"
	"fmt"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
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
	unmade, byClaim := errors.AsType[*sim.ClaimError](p.Err)
	switch driver := p.MissingDriver(); {
	case p.Step != "":
		return ofRefusedStep(p)
	case byClaim:
		return ofUnmadeClaim(p, unmade)
	case byQuota && p.Outcome == problem.Pending:
		return told(Quota, "the scheduler has to make a ResourceClaim for the pod's extended resources, but "+claimQuotaClause(p, quota))
	case byCluster:
		return told(Admission, refusalClauses(p, refusal)...)
	case byAttachment:
		return told(Kubelet, attachmentClauses(p, attachment)...)
	case driver != nil:
		return ofMissingDriver(p, driver)
	case p.Outcome == problem.NotReady:
		return Cause{Kind: Kubelet, Clause: p.Message}
	case p.Outcome == problem.NotStarted:
		return ofBoundPod(p)
	case p.Outcome == problem.NotCreated && byQuota:
		return told(Quota, quotaClauses(p, quota)...)
	case p.Outcome == problem.NotCreated:
		return told(Admission, admissionClauses(p)...)
	case p.Outcome == problem.Stranded:
		return told(Controller, p.Message, "the first thing to try is to bring the node back, which needs no other fix and keeps its data")
	case p.Fit == nil:
		return Cause{Kind: Controller, Clause: p.Message}
	case p.Pod.Spec.NodeName != "":
		return ofBoundPod(p)
	}
	return ofUnscheduledPod(p)
}

// told returns a cause that leads with the first of some clauses. Those that are empty are left out.
func told(kind Kind, clauses ...string) Cause {
	return Cause{Kind: kind, Clause: clauses[0], Details: lists.Filter(clauses[1:], func(clause string) bool { return clause != "" })}
}

func refusalClauses(p *problem.Problem, refusal *sim.RefusalError) []string {
	lead := fmt.Sprintf("the cluster refuses the pods of %s, for a reason that berth does not play", phrase.Object(p.Workload.Ref))
	evidence := phrase.Object(refusal.Controller) + " " + refusal.Evidence
	if refusal.Message != "" {
		return []string{lead, evidence + ", which says: " + refusal.Message}
	}
	describe := printable.Command("kubectl", "describe", strings.ToLower(refusal.Controller.Kind), refusal.Controller.Name, "-n", refusal.Controller.Namespace)
	return []string{lead, fmt.Sprintf("%s, and %s shows why", evidence, describe)}
}

// Sentences returns the clause and the details as sentences.
func (c Cause) Sentences() (lead string, details []string) {
	for _, detail := range c.Details {
		details = append(details, phrase.Sentence(detail))
	}
	return phrase.Sentence(c.Clause), details
}
