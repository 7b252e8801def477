package trial

import (
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Disruption is what steps did to workloads on their way, even if all is well in the end.
type Disruption struct {
	// Stopped had a pod that was ready, and at some moment none.
	Stopped []kube.Ref
	// LostMajority are the other StatefulSets of three or more that had most of their pods ready, and at some moment did not.
	LostMajority []kube.Ref
	// Restarted had a running pod stop.
	Restarted []kube.Ref
	// BrokenBudgets had fewer healthy pods than they demand.
	BrokenBudgets []kube.Ref
}

// Disruption returns that of the steps so far.
func (t *Trial) Disruption() (d Disruption) {
	note := func(list *[]kube.Ref, ref kube.Ref, holds bool) {
		if holds && !slices.Contains(*list, ref) {
			*list = append(*list, ref)
		}
	}
	wereReady := map[kube.Ref]int{}
	for _, result := range t.results {
		for _, change := range result.Changes {
			if _, seen := wereReady[change.Ref]; !seen {
				wereReady[change.Ref] = change.ReadyBefore
			}
			before, lowest, half := wereReady[change.Ref], change.ReadyLowest, change.Wanted/2
			note(&d.Stopped, change.Ref, before > 0 && lowest == 0)
			note(&d.LostMajority, change.Ref, change.Kind == kinds.StatefulSet.Name && change.Wanted > 2 && before > half && lowest <= half && lowest > 0)
			note(&d.Restarted, change.Ref, before > 0 && change.Stopped > 0)
			note(&d.BrokenBudgets, kube.Ref{Kind: kinds.PodDisruptionBudget.Name, Namespace: change.Namespace, Name: change.BrokenBudget}, change.BrokenBudget != "")
		}
	}
	return d
}
