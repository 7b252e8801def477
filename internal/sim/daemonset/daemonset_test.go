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

func TestASurgeThatKubeletsRejectIsALoop(t *testing.T) {
	const surge = "updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}"
	for name, test := range map[string]struct{ cpu, before, after string }{
		"no room beside the old pod": {"3", "nodeName: a1", "nodeName: a1, hostname: new"},
		"wrong operating system":     {"100m", "", "os: {name: windows}"},
	} {
		t.Run(name, func(t *testing.T) {
			c := simtest.Load(t, simtest.Nodes("a", 3), simtest.Workload("DaemonSet", "logs", test.cpu, surge, test.before))
			c.Must("label nodes --all kubernetes.io/os=linux")
			running := c.Counts().Running
			c.Apply(simtest.Workload("DaemonSet", "logs", test.cpu, surge, test.after))
			c.WantFindings("Loop: rejects its pod", "Stalled: the rollout is stuck")
			simtest.Equal(t, c.Counts().Running, running)

			c.Apply(simtest.Workload("DaemonSet", "logs", "200m", surge, test.before))
			c.WantFindings()
		})
	}
}
