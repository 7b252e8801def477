package dump_test

import (
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func application() []string {
	return []string{
		simtest.Workload("Deployment", "web", "100m", "replicas: 4", "priorityClassName: urgent"),
		simtest.Workload("StatefulSet", "db", "100m", "replicas: 2", ""),
		simtest.Workload("DaemonSet", "logs", "100m", "", ""),
	}
}

// A dump may lack any layer between the workloads and their pods.
func TestPartialDumpsMoveNothing(t *testing.T) {
	whole := simtest.Load(t, append(application(), simtest.Nodes("a", 2), simtest.UrgentClass)...)
	for name, dump := range map[string]string{
		"everything":     whole.Dump(),
		"nodes and pods": whole.Dump(kinds.Node, kinds.Pod),
		"no Deployments": whole.Dump(kinds.Node, kinds.Pod, kinds.ReplicaSet, kinds.ControllerRevision),
		"no history":     whole.Dump(kinds.Node, kinds.Pod, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet),
	} {
		t.Run(name, func(t *testing.T) {
			simtest.Equal(t, len(simtest.Load(t, dump).Decisions()), 0)

			c := simtest.Load(t, append(application(), dump)...)
			simtest.Equal(t, c.PodNames(), whole.PodNames())
			simtest.Equal(t, len(c.Decisions()), 0)
			c.WantStates("StatefulSet/db 2/2", "DaemonSet/logs 2/2", "Deployment/web 4/4")

			changed := strings.ReplaceAll(strings.Join(application(), "\n---\n"), "100m", "200m")
			c = simtest.Load(t, changed, dump)
			simtest.Equal(t, len(c.Decisions()), 8)
			c.WantStates("StatefulSet/db 2/2", "DaemonSet/logs 2/2", "Deployment/web 4/4")
		})
	}
}

func TestPodsOfAbsentOwnersAreReplacedByCopies(t *testing.T) {
	whole := simtest.Load(t, append(application(), simtest.Nodes("a", 2), simtest.UrgentClass, simtest.Budget("web", "maxUnavailable: 1"))...)
	c := simtest.Load(t, whole.Dump(kinds.Node, kinds.Pod, kinds.PodDisruptionBudget))
	result := c.Must("drain a1 --ignore-daemonsets")
	simtest.Equal(t, len(simtest.Timeline(result, sim.Scheduled, simtest.ByNode)), 3)
	simtest.Equal(t, len(c.PodsOn("a1")), 1)
	simtest.Equal(t, c.Counts().Running, 8)

	c.Must("delete pod -l app=logs")
	simtest.Equal(t, len(c.PodsOn("a1")), 1)

	c.Must("uncordon a1", "lose nodes a2")
	simtest.Equal(t, c.Counts().Running, 5) // web and one daemon
	c.WantFindings("Stranded: stays Terminating")
	c.Must("delete node a2")
	simtest.Equal(t, c.Counts().Running, 7)
}
