package cause

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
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
	if len(clauses) == 0 {
		return Cause{Kind: Scheduler, Clause: p.Message}
	}
	for _, clause := range []string{preemptionClause(p), rolloutClause(p)} {
		if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	return Cause{Kind: Scheduler, Blockers: blockers, Clause: joinClauses(clauses)}
}

// nodeClauses words the first few obstacles, and counts the nodes of the others.
func nodeClauses(p *problem.Problem) (blockers []engine.BlockerKind, clauses []string) {
	const mostClauses = 4
	obstacles, others := rules.Obstacles(p.Fit), 0
	if p.IsDaemon() && len(obstacles) > 0 && p.Pod.Spec.NodeName == "" {
		clauses = append(clauses, "the pod is the DaemonSet's for "+obstacles[0].Nodes[0].Node)
	}
	for i, o := range obstacles {
		if i < mostClauses {
			blockers, clauses = append(blockers, o.Kind), append(clauses, o.Clause(p))
		} else {
			others += len(o.Nodes)
		}
	}
	if others > 0 {
		clauses = append(clauses, phrase.Count(others, "other node")+phrase.Agree(others, " has", " have")+" other blockers")
	}
	return blockers, clauses
}

// preemptionClause tells how preemption made the pod wait, or why it does not end the wait.
func preemptionClause(p *problem.Problem) string {
	if policy := p.Pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever && outranksSomebody(p) {
		return "its preemptionPolicy Never keeps it from evicting less important pods"
	}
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
			who = d.Workload.Name + " pods"
		}
		clause := fmt.Sprintf("the %s %s preempted %s", cmp.Or(preemptor.Spec.PriorityClassName, "more important"), who, phrase.Count(len(preempted), p.Workload.Name+" pod"))
		if len(p.Cluster.Budgets(p.Pod)) > 0 {
			clause += " regardless of their disruption budget"
		}
		return clause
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

// rolloutClause says why the old pods that are in the way stay there.
func rolloutClause(p *problem.Problem) string {
	if p.IsOutdated(p.Pod) {
		return "the pod still has the template of an old revision"
	}
	if !isHeldByOldPods(p) {
		return ""
	}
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
			return fmt.Sprintf("the rollout may remove no old pod while only %d of %d are available (maxUnavailable %d)", p.Workload.Running, wanted, allowed)
		case allowed == 0 && update.MaxUnavailable.Type == intstr.String:
			return fmt.Sprintf("the rollout may not remove an old pod because %s of %s rounds down to maxUnavailable 0", update.MaxUnavailable, phrase.Count(wanted, "replica"))
		case allowed == 0:
			return "the rollout may not remove an old pod because maxUnavailable is 0"
		}
	}
	return ""
}

// isHeldByOldPods reports whether some node might take the pod if the old revision's pods were gone.
func isHeldByOldPods(p *problem.Problem) bool {
	hasOld := map[string]bool{}
	for _, pod := range lists.Filter(p.Workload.Pods(), p.IsOutdated) {
		hasOld[pod.Spec.NodeName] = true
	}
	return len(hasOld) > 0 && slices.ContainsFunc(p.Fit.Eligible(), func(m *problem.Miss) bool {
		return hasOld[m.Node] && len(lists.Filter(m.Blockers, problem.IsDueToPods)) == len(m.Blockers)
	})
}
