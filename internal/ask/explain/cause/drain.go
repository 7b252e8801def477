package cause

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/step"
)

func ofRefusedStep(p *problem.Problem) Cause {
	c := OfRefusal(p)
	if c.Kind != Budget {
		return c
	}
	if budgets := p.Cluster.Budgets(p.Pod); len(budgets) == 1 {
		if awaited := p.Awaited(p.Budget(budgets[0])); awaited != nil {
			next := Of(awaited)
			c.Blockers = next.Blockers
			c.Details = slices.Concat(c.Details, []string{fmt.Sprintf("it waits for %s, which cannot run: %s", awaited.Pod.Name, next.Clause)}, next.Details)
		}
	}
	return c
}

// OfRefusal returns the cause of a refused step. Unlike Of, it does not go on to explain
// a pod that a budget waits for, and so it looks at no node.
func OfRefusal(p *problem.Problem) Cause {
	if drain, ok := errors.AsType[*step.DrainError](p.Err); ok && p.Pod == nil {
		return told(Step, drainClause(p, drain), "it ends with: "+p.Message)
	}
	if p.Pod == nil {
		return Cause{Kind: Step, Clause: "the step is refused: " + p.Message}
	}
	budgets := p.Cluster.Budgets(p.Pod)
	switch len(budgets) {
	case 0:
		return told(Step, fmt.Sprintf("the drain could not evict %s, though no budget selects it now", p.Pod.Name), "it ended with: "+p.Message)
	case 1:
		return told(Budget, budgetClauses(p, p.Budget(budgets[0]))...)
	}
	var names []string
	for _, b := range budgets {
		names = append(names, b.Name)
	}
	return Cause{Kind: Budget, Clause: fmt.Sprintf(
		"PodDisruptionBudgets %s each select %s, and a pod under more than one can never be evicted", phrase.Some(names), p.Pod.Name)}
}

// drainClause is for a drain that no pod of today holds up.
func drainClause(p *problem.Problem, drain *step.DrainError) string {
	var flags []string
	for _, flag := range slices.Sorted(maps.Keys(drain.MissingFlags)) {
		flags = append(flags, string(flag))
	}
	switch node := p.Nodes.Short(drain.Node); {
	case len(flags) > 0:
		return fmt.Sprintf("the pods on %s include some that kubectl drains only with %s", node, phrase.Series(flags, "and"))
	case len(drain.Evictions) > 0:
		return fmt.Sprintf("the drain of %s could not evict %s, which has gone since", node, drain.Evictions[0].Pod.Name)
	default:
		return fmt.Sprintf("the drain of %s evicted pods that never finish terminating", node)
	}
}

func budgetClauses(p *problem.Problem, b problem.Budget) []string {
	field, value := "minAvailable", b.Spec.MinAvailable
	if b.Spec.MaxUnavailable != nil {
		field, value = "maxUnavailable", b.Spec.MaxUnavailable
	}
	name, pod, node := phrase.Object(kube.RefOf(b.PodDisruptionBudget)), p.Pod.Name, p.Nodes.Short(p.Pod.Spec.NodeName)
	stays := fmt.Sprintf("as a result %s may not leave %s", pod, node)
	switch {
	case value == nil:
		return []string{name + " sets neither minAvailable nor maxUnavailable, so it allows no eviction at all", stays}
	case b.Unscalable != nil:
		return []string{fmt.Sprintf("%s allows no eviction, because %s needs a replica count and it selects %s, which has none",
			name, field, phrase.Object(p.WorkloadOf(b.Unscalable).Ref)), stays}
	case b.Status.DisruptionsAllowed > 0:
		return []string{fmt.Sprintf("%s kept %s on %s when the drain ran, though it allows an eviction now", name, pod, node)}
	}
	return []string{fmt.Sprintf("%s (%s %s) needs %s and has %d, so %s may not leave %s",
		name, field, value, phrase.Count(int(b.Status.DesiredHealthy), "healthy pod"), b.Status.CurrentHealthy, pod, node)}
}
