package disruption_test

import (
	"testing"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestDrainWaitsForItsBudget(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "replicas: 3, minReadySeconds: 20", ""), simtest.Budget("web", "minAvailable: 2"))
	c.Apply(simtest.Nodes("b", 1))
	result := c.Must("drain a1")
	simtest.Equal(t, len(simtest.Timeline(result, sim.Evicted, simtest.ByNode)), 3)
	simtest.Equal(t, result.Changes[0].Lowest, 2)
	simtest.Equal(t, result.Changes[0].BrokenBudget, "")
	simtest.Equal(t, c.Must("lose nodes b1").Changes[0].BrokenBudget, "web")
}
