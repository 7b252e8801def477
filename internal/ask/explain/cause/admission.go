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
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

func admissionClause(p *problem.Problem) string {
	missing := max(trial.Shortfall(p.Workload), 1)
	reason := p.Message
	if forbidden, ok := errors.AsType[*admission.ForbiddenError](p.Err); ok {
		reason = forbidden.Reason.Error()
	}
	return fmt.Sprintf("admission refuses the pods of %s, so %d of %d %s never created: %s",
		phrase.Object(p.Workload.Ref), missing, p.Workload.Wanted, phrase.Agree(missing, "is", "are"), strings.TrimSuffix(reason, "."))
}

func quotaClause(p *problem.Problem, refusal *admission.QuotaError) string {
	missing := max(trial.Shortfall(p.Workload), 1)
	if len(refusal.Unstated) > 0 {
		return fmt.Sprintf("ResourceQuota %s admits only pods that state what it counts, and %s does not state %s, so its pods are never created",
			refusal.Quota, phrase.Object(p.Workload.Ref), phrase.Unstated(refusal.Unstated))
	}
	name := slices.Min(slices.Collect(maps.Keys(refusal.Requested)))
	used, hard, each := refusal.Used[name], refusal.Hard[name], refusal.Requested[name]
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
	return fmt.Sprintf("%s %s %s of ResourceQuota %s and each more needs %s, so %s%s", users, share, name, refusal.Quota, &each, effect, spareClause(p, name, each))
}

// spareClause points out that the nodes have room, so that only the quota is short.
func spareClause(p *problem.Problem, counted v1.ResourceName, each resource.Quantity) string {
	const mostSummed = 200
	name := v1.ResourceName(strings.TrimPrefix(string(counted), v1.DefaultResourceRequestsPrefix))
	if name != v1.ResourceCPU && name != v1.ResourceMemory || len(p.Nodes.All) > mostSummed {
		return ""
	}
	var spare, most int64
	for _, node := range p.Nodes.All {
		if node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return !kube.Tolerates(podspec.Of(p.Workload.Object).Tolerations, &taint)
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
	return fmt.Sprintf(" although the nodes have %s %s free", engine.Rounded(name, *podspec.Quantity(name, spare), each), name)
}
