package plan

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim"
)

// A Preemption is the pods that one workload lost to make room for others.
type Preemption struct {
	Victim kube.Ref
	Pods   int
	// By are the workloads whose pods took the room. One that a kubelet made room for is not among them.
	By []kube.Ref
}

func isPreempted(d sim.Decision) bool {
	return d.Outcome == sim.Evicted && (d.Reason == sim.ReasonPreemption || d.Reason == kubelet.PreemptedReason)
}

// ForbiddenPreemptions counts the pods that were preempted, if that is a failure.
func (p *Plan) ForbiddenPreemptions() int {
	if !p.ForbidsPreemption {
		return 0
	}
	return len(lists.Filter(p.Cluster.Decisions(), isPreempted))
}

// Preemptions lists the workloads that lost pods, those that lost most first.
func (p *Plan) Preemptions() (all []Preemption) {
	preemptors := map[string][]kube.Ref{}
	for _, d := range p.Cluster.Decisions() {
		for _, victim := range d.Victims {
			preemptors[victim] = append(preemptors[victim], WorkloadOf(d))
		}
	}
	for _, victims := range lists.GroupBy(lists.Filter(p.Cluster.Decisions(), isPreempted), WorkloadOf) {
		var by []kube.Ref
		for _, d := range victims {
			by = append(by, preemptors[d.Namespace+"/"+d.Pod]...)
		}
		slices.SortFunc(by, kube.Ref.Compare)
		all = append(all, Preemption{Victim: WorkloadOf(victims[0]), Pods: len(victims), By: slices.Compact(by)})
	}
	slices.SortStableFunc(all, func(a, b Preemption) int { return cmp.Compare(b.Pods, a.Pods) })
	return all
}
