package digest

import (
	"testing"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestOnlyAPreemptionIsCalledOne(t *testing.T) {
	for reason, want := range map[string]string{
		sim.ReasonPreemption: "preempted", kubelet.PreemptedReason: "preempted", sim.ReasonDrain: "evicted", "Novel": "evicted",
	} {
		d := sim.Decision{Pod: "web", Outcome: sim.Evicted, Reason: reason}
		moved := movements(sim.Result{Decisions: []sim.Decision{d}})
		simtest.Equal(t, moved[plan.WorkloadOf(d)].evicted, map[string]int{want: 1})
	}
}
