package kubelets_test

import (
	"testing"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestQuotaHoldsAReplacementForTheGracePeriod(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Quota("pods: 1"), simtest.Workload("Deployment", "web", "1", "", "terminationGracePeriodSeconds: 45"))
	c.Apply(simtest.Nodes("b", 1))
	simtest.Equal(t, simtest.Timeline(c.Must("lose nodes a1"), sim.Scheduled, simtest.ByNode), []string{"b1@345"})
}
