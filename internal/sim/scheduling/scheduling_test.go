package scheduling_test

import (
	"strings"
	"testing"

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
