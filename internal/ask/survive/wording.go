package survive

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// describe words the impact of a change, while the cluster is as the change left it.
func describe(c *sim.Cluster, i Impact, change sim.Change) string {
	var parts []string
	pod := "pod"
	if change.ReadyBefore < change.Before {
		pod = "ready pod"
	}
	switch {
	case i.EndsShort:
		parts = append(parts, fmt.Sprintf("ends with %d of %d: %s", i.Final, i.Wanted, whyShort(c, change)))
	case i.Interrupted:
		parts = append(parts, "drops to zero until it is replaced, because "+
			phrase.Agree(change.ReadyBefore, "its only "+pod+" is there", fmt.Sprintf("all %d of its %ss are there", change.ReadyBefore, pod)))
	}
	if i.BudgetBroken {
		parts = append(parts, fmt.Sprintf("breaks PodDisruptionBudget %s, which demands %s and drops to %d",
			change.BrokenBudget, phrase.Count(change.BudgetLowest.Demanded, "healthy pod"), change.BudgetLowest.Healthy))
	}
	return strings.Join(parts, "; ")
}

func withHoldUp(message string, why cause.Cause) string {
	if message != "" {
		message += "; "
	}
	return message + "holds up the drain: " + why.Clause
}

// whyShort quotes the scheduler. A full cause would look at every node, for each workload of each domain.
func whyShort(c *sim.Cluster, change sim.Change) string {
	if change.Kind == kinds.Pod.Name && change.Waiting == 0 {
		return "it has no controller, so nothing replaces it"
	}
	findings := c.FindingsOf(change.Workload)
	if i := slices.IndexFunc(findings, func(f sim.Finding) bool { return f.Kind != sim.Stalled }); i >= 0 {
		return findings[i].Message
	}
	if waiting := lists.Filter(change.Pods(), kube.IsWaiting); len(waiting) > 0 {
		return "its replacement is " + whyWaiting(c, waiting[len(waiting)-1])
	}
	if len(findings) > 0 {
		return findings[0].Message
	}
	return "its controller does not replace the pods"
}

// whyNoNewNode has a sentence for each of the first few pools.
func whyNoNewNode(c *sim.Cluster, pod *v1.Pod) (text string) {
	const poolsShown = 3
	refusals := c.WhyNoNewNode(pod)
	for _, r := range refusals[:min(len(refusals), poolsShown)] {
		text += " " + phrase.Sentence(r.String())
	}
	return text
}

// whyWaiting leaves out the part about preemption, which is long and seldom tells anything.
func whyWaiting(c *sim.Cluster, pod *v1.Pod) string {
	if pod.Spec.NodeName == "" {
		if d := c.Engine().Schedule(c.Handle(pod.Namespace, pod.Name)); d.Outcome == engine.Unschedulable || d.Outcome == engine.Preempts {
			return fmt.Sprintf("%s: %s", sim.Pending, d.MessageWithoutPreemption()) + whyNoNewNode(c, pod)
		}
	}
	why := c.WhyWaiting(pod)
	return fmt.Sprintf("%s: %s", why.Outcome, why.Message)
}
