package survive

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// An Impact is what the loss or drain of a domain does to one workload. It counts only pods that are ready.
type Impact struct {
	Workload  string `json:"workload"` // Kind/name
	Namespace string `json:"namespace"`
	Wanted    int    `json:"wanted"`
	Lowest    int    `json:"lowest"`
	Final     int    `json:"final"`

	Severity Severity `json:"severity"`
	// EndsShort means that it is left with fewer pods than it had and wants.
	EndsShort bool `json:"-"`
	// Interrupted means that it drops to no pods, and recovers.
	Interrupted  bool `json:"-"`
	BudgetBroken bool `json:"budgetBroken"`
	HoldsUpDrain bool `json:"-"`

	Message string `json:"message"`
}

// ImpactOf returns what a change is to its workload. It does not hold against a domain the pods that a workload lacked already.
func ImpactOf(change sim.Change) Impact {
	i := Impact{
		Workload: change.String(), Namespace: change.Namespace, Wanted: change.Wanted,
		Lowest: change.ReadyLowest, Final: change.Ready, BudgetBroken: change.BrokenBudget != "",
	}
	if change.Kind == kinds.Pod.Name || change.Kind == kinds.Job.Name {
		i.Wanted = max(i.Wanted, change.ReadyBefore) // A pod that is gone and a Job that has failed want nothing any more.
	}
	i.EndsShort = i.Final < min(change.ReadyBefore, i.Wanted)
	i.Interrupted = !i.EndsShort && i.Lowest == 0 && change.ReadyBefore > 0
	return i
}

// noteHoldUp adds the workload of a pod that the drain could not evict.
func (d *Domain) noteHoldUp(finder problem.Finder, eviction *step.EvictionError, changes []sim.Change) {
	w := finder.WorkloadOf(eviction.Pod)
	if w.Name == "" {
		return
	}
	at := slices.IndexFunc(d.Workloads, func(i Impact) bool { return i.Workload == w.String() && i.Namespace == w.Namespace })
	if at < 0 {
		impact := Impact{Workload: w.String(), Namespace: w.Namespace, Wanted: w.Wanted, Lowest: w.Ready, Final: w.Ready}
		if i := slices.IndexFunc(changes, func(change sim.Change) bool { return change.Ref == w.Ref }); i >= 0 {
			impact.Lowest = changes[i].ReadyLowest
		}
		at, d.Workloads = len(d.Workloads), append(d.Workloads, impact)
	}
	if impact := &d.Workloads[at]; !impact.HoldsUpDrain {
		impact.HoldsUpDrain, impact.Message = true, withHoldUp(impact.Message, cause.OfRefusal(finder.OfRefusal(d.Step, eviction)))
	}
}

// unsupportedReplacement returns a pod that berth cannot place, and on which it depends how a change ends, or nil.
func unsupportedReplacement(c *sim.Cluster, change sim.Change) *v1.Pod {
	if change.Waiting == 0 {
		return nil
	}
	waiting := lists.Filter(change.Pods(), kube.IsWaiting)
	if len(lists.Filter(waiting, c.IsUnsupported)) < len(waiting) {
		return nil
	}
	return waiting[0]
}
