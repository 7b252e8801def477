package cause

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

func ofUnscheduledPod(p *problem.Problem) Cause {
	var blockers []engine.BlockerKind
	var clauses []string
	for _, b := range p.Fit.General {
		blockers, clauses = append(blockers, b.Kind), append(clauses, rules.GeneralClause(p, &b))
	}
	if len(clauses) == 0 {
		blockers, clauses = nodeClauses(p)
	}
	if len(clauses) == 0 && len(p.Pools) > 0 && len(p.Fit.Verdicts) == 0 {
		return Cause{Kind: Scheduler, Clause: "the cluster has no node, and no pool adds one for the pod"}
	}
	if len(clauses) == 0 {
		return Cause{Kind: Scheduler, Clause: p.Message}
	}
	if policy := p.Pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever && outranksSomebody(p) {
		clauses = append(clauses, "the pod's preemptionPolicy Never keeps it from evicting less important pods")
	}
	if preempted := preemptionClause(p); preempted != "" {
		clauses = append([]string{preempted}, clauses...)
	}
	if p.IsOutdated(p.Pod) {
		clauses = append(clauses, "the pod still has the template of an old revision")
	} else if held, why := heldByOldPods(p), whyOldPodsStay(p); held != nil && why != "" {
		clauses = append([]string{oldPodsClause(held) + ", and " + why}, clauses...)
	}
	c := told(Scheduler, clauses...)
	c.Blockers = blockers
	return c
}

// nodeClauses words the funnel, whose first clause leads.
func nodeClauses(p *problem.Problem) (blockers []engine.BlockerKind, clauses []string) {
	funnel := rules.FunnelOf(p.Fit)
	for _, o := range funnel.Obstacles {
		blockers = append(blockers, o.Kind)
	}
	if clauses = funnel.Clauses(p); p.IsDaemon() && len(clauses) > 0 && p.Pod.Spec.NodeName == "" {
		clauses = append(clauses, fmt.Sprintf("the pod is the DaemonSet's for %s, and can go nowhere else", p.Nodes.Short(funnel.Lead.Nodes[0].Node)))
	}
	return blockers, clauses
}

// preemptionClause tells how preemption made the pod wait, or is "" if it did not.
func preemptionClause(p *problem.Problem) string {
	decisions := p.Preemptions()
	preempted := map[string]bool{}
	for _, d := range decisions {
		if d.Reason == sim.ReasonPreemption && d.Workload == p.Workload.Ref {
			preempted[d.Namespace+"/"+d.Pod] = true
		}
	}
	for _, d := range slices.Backward(decisions) {
		if len(preempted) == 0 || !slices.ContainsFunc(d.Victims, func(victim string) bool { return preempted[victim] }) {
			continue
		}
		preemptor := lookup.Get[*v1.Pod](p.Cluster, d.Namespace, d.Pod)
		if preemptor == nil {
			continue
		}
		who := "pod " + d.Pod
		if d.Workload.Name != "" {
			who = phrase.Object(d.Workload)
		}
		clause := fmt.Sprintf("%s, with the higher priority %s, preempted %s", who,
			cmp.Or(preemptor.Spec.PriorityClassName, fmt.Sprint(ptr.Deref(preemptor.Spec.Priority, 0))), phrase.Count(len(preempted), p.Workload.Name+" pod"))
		if len(p.Cluster.Budgets(p.Pod)) > 0 {
			clause += " regardless of their disruption budget"
		}
		return clause + ", and no node takes a replacement"
	}
	return ""
}

// outranksSomebody reports whether a node that is short of room has a pod of lower priority.
func outranksSomebody(p *problem.Problem) bool {
	own := p.Cluster.Handle(p.Pod.Namespace, p.Pod.Name).Priority()
	return slices.ContainsFunc(p.Fit.Misses, func(m *problem.Miss) bool {
		pods := p.Cluster.Engine().PodsOn(m.Node)
		return m.Has(engine.TooLittleFree) && len(pods) > 0 && pods[len(pods)-1].Priority() < own
	})
}

// oldPodsClause says what the old pods deny the new one.
func oldPodsClause(b *engine.Blocker) string {
	switch b.Kind {
	case engine.TooLittleFree:
		if b.Resource == v1.ResourcePods {
			return "the old pods leave the new one no pod slot"
		}
		return "the old pods leave the new one too little " + string(b.Resource)
	case engine.PortInUse:
		return fmt.Sprintf("the old pods hold host port %d", b.Port)
	case engine.VolumeInUse:
		return "an old pod holds a volume that cannot be shared"
	case engine.DevicesInUse:
		return "the old pods hold the devices that the new one needs"
	case engine.SpreadSkewed:
		return "the old pods count against the spread"
	}
	return "anti-affinity keeps the new pod away from the old ones"
}

// whyOldPodsStay is "" if the rollout is free to remove one.
func whyOldPodsStay(p *problem.Problem) string {
	switch w := p.Workload.Object.(type) {
	case *appsv1.DaemonSet:
		if update := w.Spec.UpdateStrategy.RollingUpdate; update != nil && kube.Scaled(update.MaxSurge, p.Workload.Wanted, kube.RoundUp) > 0 {
			return "with maxSurge the old pod stays until the new one runs beside it"
		}
	case *appsv1.Deployment:
		update, wanted := w.Spec.Strategy.RollingUpdate, p.Workload.Wanted
		if update == nil {
			return ""
		}
		switch allowed := kube.Scaled(update.MaxUnavailable, wanted, kube.RoundDown); {
		case w.Spec.Paused:
			return "the rollout is paused"
		case p.Workload.Running < wanted:
			return fmt.Sprintf("the rollout may remove none while only %d of %d are available (maxUnavailable %d)", p.Workload.Running, wanted, allowed)
		case allowed == 0 && update.MaxUnavailable.Type == intstr.String:
			return fmt.Sprintf("the rollout may remove none because %s of %s rounds down to maxUnavailable 0", update.MaxUnavailable, phrase.Count(wanted, "replica"))
		case allowed == 0:
			return "the rollout may remove none because maxUnavailable is 0"
		}
	}
	return ""
}

// heldByOldPods returns a blocker of some node that might take the pod if the old revision's pods were gone, or nil.
func heldByOldPods(p *problem.Problem) *engine.Blocker {
	old := map[string][]*v1.Pod{}
	for _, pod := range lists.Filter(p.Workload.Pods(), p.IsOutdated) {
		old[pod.Spec.NodeName] = append(old[pod.Spec.NodeName], pod)
	}
	if len(old) == 0 {
		return nil
	}
	for _, m := range p.Fit.Eligible() {
		if pods := old[m.Node]; len(pods) > 0 && !slices.ContainsFunc(m.Blockers, func(b engine.Blocker) bool { return !goesWith(p, &b, pods) }) {
			return &m.Blockers[0]
		}
	}
	return nil
}

// goesWith reports whether a blocker would end if the old pods left, of which these are on its node.
func goesWith(p *problem.Problem, b *engine.Blocker, old []*v1.Pod) bool {
	if b.Kind == engine.SpreadSkewed && b.Index >= 0 {
		// A key such as pod-template-hash leaves the old pods out of the count.
		differs := func(key string) bool { return p.Pod.Labels[key] != "" && old[0].Labels[key] != p.Pod.Labels[key] }
		if slices.ContainsFunc(p.Pod.Spec.TopologySpreadConstraints[b.Index].MatchLabelKeys, differs) {
			return false
		}
	}
	if b.Kind != engine.TooLittleFree || b.Resource == v1.ResourcePods {
		return problem.IsDueToPods(*b) && !slices.ContainsFunc(problem.Objects(b.Pods), func(pod *v1.Pod) bool { return b.Kind != engine.SpreadSkewed && !p.IsOldPod(pod) })
	}
	free := podspec.Amount(b.Resource, b.Free)
	for _, pod := range old {
		free += podspec.Amount(b.Resource, podspec.Requests(&pod.Spec)[b.Resource])
	}
	return free >= podspec.Amount(b.Resource, b.Needs)
}
