package scheduling_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestPodsAreTriedByPriorityAndThenInInputOrder(t *testing.T) {
	c := simtest.Load(t,
		simtest.Workload("Deployment", "first", "0", "", ""), simtest.Pod("second", "0", ""), simtest.Workload("Job", "third", "0", "", ""),
		simtest.Pod("vip", "0", "priorityClassName: urgent"), simtest.UrgentClass, simtest.Nodes("a", 1))
	var order []string
	for _, d := range c.Decisions() {
		order = append(order, strings.Split(d.Pod, "-")[0])
	}
	simtest.Equal(t, order, []string{"vip", "first", "second", "third"})
}

func TestAPreemptorWaitsForVictimsOnANodeThatIsDown(t *testing.T) {
	const stays = "tolerations: [{operator: Exists}]"
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.UrgentClass, simtest.Pod("victim", "3", stays))
	c.Must("lose nodes a1")
	result := c.Apply(simtest.Pod("vip", "3", simtest.Fields(stays, "priorityClassName: urgent")))
	simtest.Equal(t, simtest.Timeline(result, sim.Evicted, simtest.ByPod), []string{"victim@0"})
	simtest.Equal(t, simtest.Timeline(result, sim.Scheduled, simtest.ByPod), nil)
	simtest.Equal(t, c.Get(kinds.Pod, "default", "vip").(*v1.Pod).Status.NominatedNodeName, "a1")

	result = c.Must("delete pod victim --force --grace-period=0")
	simtest.Equal(t, simtest.Timeline(result, sim.Scheduled, simtest.ByPod), []string{"vip@0"})
}
