package cause

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

func admissionClauses(p *problem.Problem) []string {
	reason := p.Message
	if forbidden, ok := errors.AsType[*admission.ForbiddenError](p.Err); ok {
		if violation, ok := errors.AsType[*podsecurity.Violation](p.Err); ok {
			return podSecurityClauses(p, violation)
		}
		if forbidden.By.Kind == kinds.ServiceAccount.Name {
			return accountClauses(p, forbidden.By)
		}
		reason = forbidden.Reason.Error()
		if forbidden.By.Kind == kinds.LimitRange.Name && forbidden.By.Name != "" {
			return []string{fmt.Sprintf("LimitRange %s refuses %s, so %s", forbidden.By.Name, refused(p), neverCreated(p)), "it says: " + reason}
		}
	}
	return []string{fmt.Sprintf("admission refuses %s: %s", refused(p), reason), neverCreatedDetail(p)}
}

func refused(p *problem.Problem) string {
	if isBarePod(p) {
		return phrase.Object(p.Workload.Ref)
	}
	return "the pods of " + phrase.Object(p.Workload.Ref)
}

// neverCreatedDetail is neverCreated for a line of its own.
func neverCreatedDetail(p *problem.Problem) string { return "as a result " + neverCreated(p) }

func isBarePod(p *problem.Problem) bool { return p.Workload.Kind == kinds.Pod.Name }

// neverCreated words the effect of a refusal.
func neverCreated(p *problem.Problem) string {
	switch missing := trial.Shortfall(p.Workload); {
	case isBarePod(p):
		return "it is never created"
	case missing == 0:
		return "the rollout cannot create a new pod"
	default:
		return fmt.Sprintf("%d of %s %s never created", missing, phrase.Count(p.Workload.Wanted, "pod"), phrase.Agree(missing, "is", "are"))
	}
}

func podSecurityClauses(p *problem.Problem, violation *podsecurity.Violation) []string {
	clauses := []string{fmt.Sprintf("the namespace %s enforces the PodSecurity level %s, which %s breaks, so %s",
		p.Workload.Namespace, violation.Standard, phrase.Object(p.Workload.Ref), neverCreated(p)), "it fails on: " + violation.Failed.ForbiddenReason()}
	if spec := podspec.Of(p.Workload.Object); spec != nil && !podsecurity.MeetsOnceFilled(violation.Standard, spec) {
		clauses = append(clauses, "pods that need this belong in a namespace with a lower level")
	}
	return clauses
}

func quotaClauses(p *problem.Problem, refusal *admission.QuotaError) []string {
	missing := max(trial.Shortfall(p.Workload), 1)
	if len(refusal.Unstated) > 0 {
		return []string{fmt.Sprintf("ResourceQuota %s admits only pods that state what it counts, and %s does not state %s",
			refusal.Quota, phrase.Object(p.Workload.Ref), phrase.Unstated(refusal.Unstated)), neverCreatedDetail(p)}
	}
	name := slices.Min(slices.Collect(maps.Keys(refusal.Requested)))
	used, hard, each := refusal.Used[name], refusal.Hard[name], refusal.Requested[name]
	if isBarePod(p) {
		left := hard.DeepCopy()
		if left.Sub(used); left.Sign() < 0 {
			left.Set(0)
		}
		return []string{fmt.Sprintf("ResourceQuota %s has %s of its %s %s left and %s needs %s, so it is never created",
			refusal.Quota, &left, &hard, name, phrase.Object(p.Workload.Ref), &each), spareClause(p, name, each)}
	}
	share := fmt.Sprintf("%s of the %s", &used, &hard)
	if used.Cmp(hard) == 0 {
		share = "all " + hard.String()
	}
	users := "the pods of namespace " + p.Workload.Namespace + " use"
	if own := each.DeepCopy(); own.Mul(int64(p.Workload.Running)) && own.Cmp(used) == 0 && p.Workload.Running > 0 {
		users = phrase.Count(p.Workload.Running, p.Workload.Name+" pod") + phrase.Agree(p.Workload.Running, " uses", " use")
	} else if forbidden, ok := errors.AsType[*admission.ForbiddenError](p.Err); ok && forbidden.Kind != kinds.Pod {
		users = "namespace " + p.Workload.Namespace + " uses"
	}
	wanted := phrase.Count(p.Workload.Wanted, "replica")
	if job, ok := p.Workload.Object.(*batchv1.Job); ok && job.Spec.Parallelism != nil {
		wanted = fmt.Sprintf("parallelism %d", *job.Spec.Parallelism)
	}
	effect := fmt.Sprintf("%d of %s %s never created", missing, wanted, phrase.Agree(missing, "is", "are"))
	if trial.Shortfall(p.Workload) == 0 {
		effect = "the rollout cannot create a new pod"
	}
	return []string{fmt.Sprintf("%s %s %s of ResourceQuota %s and each more needs %s, so %s", users, share, name, refusal.Quota, &each, effect), spareClause(p, name, each)}
}

// spareClause points out that the nodes have room, so that only the quota is short.
func spareClause(p *problem.Problem, counted v1.ResourceName, each resource.Quantity) string {
	const mostSummed = 200
	name := v1.ResourceName(strings.TrimPrefix(string(counted), v1.DefaultResourceRequestsPrefix))
	spec := podspec.Of(p.Workload.Object) // nil for an operator's pods
	if spec == nil || name != v1.ResourceCPU && name != v1.ResourceMemory || len(p.Nodes.All) > mostSummed {
		return ""
	}
	var spare, most int64
	for _, node := range p.Nodes.All {
		if node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return !kube.Tolerates(spec.Tolerations, &taint)
		}) {
			continue
		}
		free := podspec.Amount(name, node.Status.Allocatable[name])
		for _, pod := range lists.Filter(p.Cluster.PodsOn(node.Name), kube.IsActive) {
			free -= podspec.Amount(name, podspec.Requests(&pod.Spec)[name])
		}
		spare, most = spare+max(free, 0), max(most, free)
	}
	if most < podspec.Amount(name, each) {
		return ""
	}
	return fmt.Sprintf("only the quota is short: the nodes have %s %s free", engine.Rounded(name, *podspec.Quantity(name, spare), each), name)
}

func accountClauses(p *problem.Problem, account kube.Ref) []string {
	clauses := []string{fmt.Sprintf("the namespace %s has no service account %s, which %s names, so %s", account.Namespace, account.Name, phrase.Object(p.Workload.Ref), neverCreated(p))}
	if p.IsHook() {
		clauses = append(clauses, "a hook that runs first finds an account of its own release only if that is a hook too, of a lower weight")
	}
	return clauses
}
