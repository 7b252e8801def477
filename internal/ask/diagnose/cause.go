package diagnose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// cause says what is wrong, as a sentence without its capital and full stop.
func (t *trouble) cause() string {
	switch {
	case t.command != "":
		return t.refusalCause()
	case t.outcome == NotCreated:
		return t.admissionCause()
	case t.survey == nil:
		return t.message
	case t.pod.Spec.NodeName != "":
		return t.pinnedCause()
	}
	clauses := t.generalClauses()
	if len(clauses) == 0 {
		clauses = t.nodeClauses()
	}
	if len(clauses) == 0 {
		return t.message
	}
	for _, clause := range []string{t.preemptionClause(), t.rolloutClause()} {
		if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	return joinClauses(clauses)
}

func joinClauses(clauses []string) string {
	if last := len(clauses) - 1; last > 0 {
		return strings.Join(clauses[:last], ", ") + ", and " + clauses[last]
	}
	return clauses[0]
}

// generalClauses word what stops the pod before any node is looked at.
func (t *trouble) generalClauses() (clauses []string) {
	for _, b := range t.survey.general {
		switch b.Kind {
		case engine.SchedulingGate:
			clauses = append(clauses, fmt.Sprintf("the pod has the %s, so no scheduler looks at it until whoever set that removes it", gatesOf(t.pod)))
		case engine.ClaimUnusable:
			clauses = append(clauses, t.claimClause(&b))
		case engine.NodeAffinityVoid:
			clauses = append(clauses, "the node names that the pod's node affinity asks for rule each other out")
		default:
			clauses = append(clauses, b.Detail)
		}
	}
	return clauses
}

// pinnedCause is for a pod that has a node and does not run there.
func (t *trouble) pinnedCause() string {
	node, open := t.pod.Spec.NodeName, t.survey.open()
	if t.pod.Status.Phase != v1.PodFailed {
		if t.node(node) == nil {
			return fmt.Sprintf("the pod's nodeName is %s, which does not exist, and a pod that names its node never reaches the scheduler", node)
		}
		return "the pod is bound to " + node + ", but " + t.message
	}
	cause := fmt.Sprintf("the kubelet of %s rejected the pod (%s)", node, t.pod.Status.Reason)
	if !slices.ContainsFunc(t.pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodScheduled }) {
		cause = fmt.Sprintf("the pod's nodeName sends it past the scheduler to %s, whose kubelet rejected it (%s)", node, t.pod.Status.Reason)
	}
	if len(open) > 0 {
		cause += " because " + joinClauses(t.nodeClauses())
	} else {
		cause += ": " + strings.TrimPrefix(t.pod.Status.Message, "Pod was rejected: ")
	}
	if t.outcome == Loop {
		cause += ", and each replacement goes there again"
	}
	return cause
}

// preemptionClause tells how preemption made the pod wait, or why it does not end the wait.
func (t *trouble) preemptionClause() string {
	if policy := t.pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever && t.outranksSomebody() {
		return "its preemptionPolicy Never keeps it from evicting less important pods"
	}
	decisions := t.cluster.Decisions()
	preempted := map[string]bool{}
	for _, d := range decisions {
		if d.Reason == sim.ReasonPreemption && d.Workload == t.workload.Ref {
			preempted[d.Namespace+"/"+d.Pod] = true
		}
	}
	for _, d := range slices.Backward(decisions) {
		if len(preempted) == 0 || !slices.ContainsFunc(d.Victims, func(victim string) bool { return preempted[victim] }) {
			continue
		}
		preemptor := get[*v1.Pod](t.cluster, d.Namespace, d.Pod)
		if preemptor == nil {
			continue
		}
		who := "pod " + d.Pod
		if d.Workload.Name != "" {
			who = d.Workload.Name + " pods"
		}
		clause := fmt.Sprintf("the %s %s preempted %s", cmp.Or(preemptor.Spec.PriorityClassName, "more important"), who, count(len(preempted), t.workload.Name+" pod"))
		if len(t.cluster.Budgets(t.pod)) > 0 {
			clause += " regardless of their disruption budget"
		}
		return clause
	}
	return ""
}

func (t *trouble) outranksSomebody() bool {
	own := t.cluster.Handle(t.pod.Namespace, t.pod.Name).Priority()
	return slices.ContainsFunc(t.survey.misses, func(m *miss) bool {
		pods := t.cluster.Engine().PodsOn(m.node)
		return m.has(engine.TooLittleFree) && len(pods) > 0 && pods[len(pods)-1].Priority() < own
	})
}

// rolloutClause says why the old pods that are in the way stay there.
func (t *trouble) rolloutClause() string {
	if t.outdated(t.pod) {
		return "the pod still has the template of an old revision"
	}
	if !slices.ContainsFunc(t.survey.open(), t.heldByPredecessor) {
		return ""
	}
	switch w := t.workload.Object.(type) {
	case *appsv1.DaemonSet:
		if update := w.Spec.UpdateStrategy.RollingUpdate; update != nil && scaled(update.MaxSurge, t.workload.Wanted, true) > 0 {
			return "with maxSurge the old pod stays until the new one runs beside it"
		}
	case *appsv1.Deployment:
		update, wanted := w.Spec.Strategy.RollingUpdate, t.workload.Wanted
		if update == nil {
			return ""
		}
		switch allowed := scaled(update.MaxUnavailable, wanted, false); {
		case w.Spec.Paused:
			return "the rollout is paused"
		case t.workload.Running < wanted:
			return fmt.Sprintf("the rollout may remove no old pod while only %d of %d are available (maxUnavailable %d)", t.workload.Running, wanted, allowed)
		case allowed == 0 && update.MaxUnavailable.Type == intstr.String:
			return fmt.Sprintf("the rollout may not remove an old pod because %s of %s rounds down to maxUnavailable 0", update.MaxUnavailable, count(wanted, "replica"))
		case allowed == 0:
			return "the rollout may not remove an old pod because maxUnavailable is 0"
		}
	}
	return ""
}

// heldByPredecessor reports whether the node might take the pod if the old revision's pods were gone.
func (t *trouble) heldByPredecessor(m *miss) bool {
	passing := func(b engine.Blocker) bool {
		return slices.Contains([]engine.BlockerKind{engine.TooLittleFree, engine.PortInUse, engine.AntiAffinityOwn, engine.AntiAffinityOthers, engine.SpreadSkewed, engine.VolumeInUse}, b.Kind)
	}
	return len(filter(m.blockers, passing)) == len(m.blockers) && slices.ContainsFunc(t.cluster.PodsOn(m.node), t.isPredecessor)
}

func (t *trouble) admissionCause() string {
	missing := max(shortfall(t.workload), 1)
	refusal, byQuota := errors.AsType[*admission.QuotaError](t.err)
	if !byQuota {
		_, reason, forbidden := strings.Cut(t.message, " is forbidden: ")
		if !forbidden {
			reason = t.message
		}
		return fmt.Sprintf("admission refuses the pods of %s, so %d of %d %s never created: %s",
			title(t.workload.Ref), missing, t.workload.Wanted, agree(missing, "is", "are"), strings.TrimSuffix(reason, "."))
	}
	if len(refusal.Unstated) > 0 {
		return fmt.Sprintf("ResourceQuota %s admits only pods that state what it counts, and %s does not state %s, so its pods are never created",
			refusal.Quota, title(t.workload.Ref), describeUnstated(refusal))
	}
	name := slices.Min(slices.Collect(maps.Keys(refusal.Requested)))
	used, hard, each := refusal.Used[name], refusal.Hard[name], refusal.Requested[name]
	share := fmt.Sprintf("%s of the %s", &used, &hard)
	if used.Cmp(hard) == 0 {
		share = "all " + hard.String()
	}
	users := "the pods of namespace " + t.workload.Namespace + " use"
	if own := each.DeepCopy(); own.Mul(int64(t.workload.Running)) && own.Cmp(used) == 0 && t.workload.Running > 0 {
		users = count(t.workload.Running, t.workload.Name+" pod") + agree(t.workload.Running, " uses", " use")
	} else if !strings.Contains(t.message, "pods \"") {
		users = "namespace " + t.workload.Namespace + " uses"
	}
	wanted := count(t.workload.Wanted, "replica")
	if job, ok := t.workload.Object.(*batchv1.Job); ok && job.Spec.Parallelism != nil {
		wanted = fmt.Sprintf("parallelism %d", *job.Spec.Parallelism)
	}
	effect := fmt.Sprintf("%d of %s %s never created", missing, wanted, agree(missing, "is", "are"))
	if shortfall(t.workload) == 0 {
		effect = "the rollout cannot create a new pod"
	}
	return fmt.Sprintf("%s %s %s of ResourceQuota %s and each more needs %s, so %s%s", users, share, name, refusal.Quota, &each, effect, t.spareClause(name, each))
}

// spareClause points out that the nodes are not what is short.
func (t *trouble) spareClause(counted v1.ResourceName, each resource.Quantity) string {
	const mostSummed = 200
	name := v1.ResourceName(strings.TrimPrefix(string(counted), v1.DefaultResourceRequestsPrefix))
	if name != v1.ResourceCPU && name != v1.ResourceMemory || len(t.nodes) > mostSummed {
		return ""
	}
	var spare, most int64
	for _, node := range t.nodes {
		if node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
			return !kube.Tolerates(specOf(t.workload.Object).Tolerations, &taint)
		}) {
			continue
		}
		free := amountOf(name, node.Status.Allocatable[name])
		for _, pod := range filter(t.cluster.PodsOn(node.Name), isActive) {
			free -= amountOf(name, requestsOf(&pod.Spec)[name])
		}
		spare, most = spare+max(free, 0), max(most, free)
	}
	if most < amountOf(name, each) {
		return ""
	}
	return fmt.Sprintf(" although the nodes have %s %s free", engine.Rounded(name, *quantityOf(name, spare), each), name)
}
