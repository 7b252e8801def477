package daemonset_test

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestDaemonSetUpdates(t *testing.T) {
	for strategy, want := range map[string]string{
		"":                                     "DaemonSet/logs 3/4+1",
		"rollingUpdate: {maxUnavailable: 30%}": "DaemonSet/logs 2/4+2",
		"rollingUpdate: {maxUnavailable: 0, maxSurge: 1}": "DaemonSet/logs 4/4+1",
		"type: OnDelete": "DaemonSet/logs 4/4",
	} {
		spec := "updateStrategy: {" + strategy + "}"
		c := simtest.Load(t, simtest.Nodes("a", 4), simtest.Workload("DaemonSet", "logs", "0", spec, ""))
		c.Apply(simtest.Workload("DaemonSet", "logs", simtest.TooBig, spec, ""))
		c.WantStates(want)
		replaced := len(c.Apply(simtest.Workload("DaemonSet", "logs", "1", spec, "")).Decisions)
		simtest.Equal(t, replaced, 4*index.One(!strings.Contains(strategy, "OnDelete")))
		c.WantStates("DaemonSet/logs 4/4")
	}
}
