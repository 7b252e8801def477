package cause

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// ofUnmadeClaim is for a pod whose ResourceClaim is not made from its template.
func ofUnmadeClaim(p *problem.Problem, refusal *sim.ClaimError) Cause {
	effect := "so no claim is made, and the scheduler never tries the pod"
	if p.Pod.Spec.NodeName != "" {
		effect = "so no claim is made, and the pod cannot start"
	}
	const silent = "such a pod has no PodScheduled condition; only a FailedResourceClaimCreation event tells of it"
	switch quota, byQuota := errors.AsType[*admission.QuotaError](refusal); {
	case refusal.Cause == sim.TemplateMissing:
		clause := fmt.Sprintf("the pod names ResourceClaimTemplate %s, which does not exist in namespace %s, %s", refusal.Template, p.Pod.Namespace, effect)
		return told(Controller, clause, otherTemplates(p, refusal.Template), silent)
	case refusal.Cause == sim.ClaimDeleted:
		return told(Controller, refusal.Error(), "no scheduler tries a pod without its claim, and no event tells of it")
	case refusal.Cause == sim.AdminAccessRefused:
		return told(Admission, fmt.Sprintf("ResourceClaimTemplate %s asks for admin access, and namespace %s lacks the label %s=true, %s",
			refusal.Template, p.Pod.Namespace, resourcev1.DRAAdminNamespaceLabelKey, effect), silent)
	case byQuota && len(quota.Requested) > 0:
		return told(Quota, claimQuotaClause(p, quota)+", "+effect, silent)
	}
	return told(Admission, refusal.Error())
}

func claimQuotaClause(p *problem.Problem, quota *admission.QuotaError) string {
	name := slices.Min(slices.Collect(maps.Keys(quota.Requested)))
	used, hard, each := quota.Used[name], quota.Hard[name], quota.Requested[name]
	return fmt.Sprintf("namespace %s uses %s of the %s %s of ResourceQuota %s and the pod's claim needs %s", p.Pod.Namespace, &used, &hard, name, quota.Quota, &each)
}

func otherTemplates(p *problem.Problem, missing string) string {
	var beside, elsewhere []string
	for _, obj := range p.Cluster.List(kinds.ResourceClaimTemplate, "") {
		if obj.GetNamespace() == p.Pod.Namespace {
			beside = append(beside, obj.GetName())
		} else if obj.GetName() == missing {
			elsewhere = append(elsewhere, obj.GetNamespace())
		}
	}
	switch {
	case len(elsewhere) > 0:
		return "there is one of that name in namespace " + phrase.Some(elsewhere) + ", but a pod can use only those of its own"
	case len(beside) > 0:
		return "the namespace has " + phrase.Some(beside)
	}
	return ""
}
