package cause

import (
	"fmt"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
)

func ofRefusedStep(p *problem.Problem) Cause {
	c := OfRefusal(p)
	if c.Kind != Budget {
		return c
	}
	if budgets := p.Cluster.Budgets(p.Pod); len(budgets) == 1 {
		if awaited := p.Awaited(p.Budget(budgets[0])); awaited != nil {
			next := Of(awaited)
			c.Blockers, c.Clause = next.Blockers, fmt.Sprintf("%s until %s runs, but %s", c.Clause, awaited.Pod.Name, next.Clause)
		}
	}
	return c
}

// OfRefusal returns the cause of a refused step. Unlike Of, it does not go on to explain
// a pod that a budget waits for, and so it looks at no node.
func OfRefusal(p *problem.Problem) Cause {
	if p.Pod == nil {
		return Cause{Kind: Step, Clause: "the step is refused: " + p.Message}
	}
	budgets := p.Cluster.Budgets(p.Pod)
	switch len(budgets) {
	case 0:
		return Cause{Kind: Step, Clause: "the step was refused: " + p.Message}
	case 1:
		return Cause{Kind: Budget, Clause: budgetClause(p, p.Budget(budgets[0]))}
	}
	var names []string
	for _, b := range budgets {
		names = append(names, b.Name)
	}
	return Cause{Kind: Budget, Clause: fmt.Sprintf(
		"PodDisruptionBudgets %s each select %s, and a pod under more than one can never be evicted", phrase.Some(names), p.Pod.Name)}
}

func budgetClause(p *problem.Problem, b problem.Budget) string {
	field, value := "minAvailable", b.Spec.MinAvailable
	if b.Spec.MaxUnavailable != nil {
		field, value = "maxUnavailable", b.Spec.MaxUnavailable
	}
	name, pod, node := phrase.Object(kube.RefOf(b.PodDisruptionBudget)), p.Pod.Name, p.Pod.Spec.NodeName
	switch {
	case b.Unscalable != nil:
		return fmt.Sprintf("%s also selects the pod of %s, which has no replica count for %s to be taken from, so it allows no eviction at all, not even that of %s from %s",
			name, phrase.Object(p.WorkloadOf(b.Unscalable).Ref), field, pod, node)
	case b.Status.DisruptionsAllowed > 0:
		return fmt.Sprintf("%s kept %s on %s when the drain ran, though it allows an eviction now", name, pod, node)
	}
	return fmt.Sprintf("%s (%s %s) needs %s and has %d, so %s may not leave %s",
		name, field, value, phrase.Count(int(b.Status.DesiredHealthy), "healthy pod"), b.Status.CurrentHealthy, pod, node)
}
