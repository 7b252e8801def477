package workload_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func TestScaleDownOrder(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "1", "replicas: 3", ""))
	c.Must("cordon a1")
	c.Apply(simtest.Nodes("b", 1))
	c.Must("scale deploy/web --replicas=4", "cordon b1", "scale deploy/web --replicas=5")
	onNodes := func() map[string]int { return c.Workloads()[0].RunningOn() }

	c.Must("scale deploy/web --replicas=4")
	simtest.Equal(t, onNodes(), map[string]int{"a1": 3, "b1": 1}) // the Pending one went
	c.Must("scale deploy/web --replicas=3")
	simtest.Equal(t, onNodes(), map[string]int{"a1": 2, "b1": 1}) // then one from the crowded node
	c.Must(`patch pod `+c.PodsOn("b1")[0].Name+` -p '{"metadata":{"annotations":{"`+v1.PodDeletionCost+`":"-1"}}}'`, "scale deploy/web --replicas=2")
	simtest.Equal(t, onNodes(), map[string]int{"a1": 2}) // but a low cost comes before crowding
}

func TestReleaseAndAdoption(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("ReplicaSet", "web", "0", "replicas: 2", ""))
	stray := c.PodNames()[0]
	c.Must("label pod " + stray + " app=debug --overwrite")
	c.WantStates("ReplicaSet/web 2/2", "Pod/"+stray+" 1/1")
	c.Must("label pod " + stray + " app=web --overwrite")
	c.WantStates("ReplicaSet/web 2/2")
}

func TestOrphansAreTakenBackUnchanged(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"} {
		t.Run(kind, func(t *testing.T) {
			manifest := simtest.Workload(kind, "web", "0", "", "")
			c := simtest.Load(t, simtest.Nodes("a", 1), manifest)
			c.Must("delete " + kind + " web --cascade=orphan")
			simtest.Equal(t, len(c.Apply(manifest).Decisions), 0)
			c.WantStates(kind + "/web 1/1")
			c.Must("delete " + kind + " web")
			c.WantStates()
			simtest.Equal(t, len(c.List(kinds.ControllerRevision, ""))+len(c.List(kinds.ReplicaSet, "")), 0)
		})
	}
}

func TestLoopsAreCutShort(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "ReplicationController"} {
		t.Run(kind, func(t *testing.T) {
			c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Pod("hog", "3", "nodeName: a1"), simtest.Workload(kind, "web", "2", "", "nodeName: a1"))
			c.WantFindings("Loop: node a1 rejects its pod (OutOfcpu)")
			again := simtest.Load(t, c.Dump())
			simtest.Equal(t, len(again.Decisions()), 0)
			again.WantFindings("Loop: node a1 rejects its pod (OutOfcpu)")
			c.Must("delete pod hog")
			c.WantStates(kind + "/web 1/1")
		})
	}
	t.Run("wrong operating system", func(t *testing.T) {
		c := simtest.Load(t, simtest.Nodes("a", 1))
		c.Must("label node a1 kubernetes.io/os=linux")
		c.Apply(simtest.Workload("Deployment", "web", "0", "", "os: {name: windows}"))
		c.WantFindings("Loop: node a1 rejects its pod")
	})
	t.Run("toleration that runs out", func(t *testing.T) {
		c := simtest.Load(t, simtest.Nodes("a", 1), simtest.Workload("Deployment", "web", "0", "", "tolerations: [{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"))
		simtest.Equal(t, simtest.Timeline(c.Must("taint node a1 x:NoExecute"), sim.Evicted, simtest.ByNode), []string{"a1@60", "a1@120"})
		c.WantFindings("Loop: a NoExecute taint evicts its pod from node a1")
		c.Must("taint node a1 x-")
		c.WantFindings()
	})
	t.Run("pinned to a lost node", func(t *testing.T) {
		c := simtest.Load(t, simtest.Nodes("a", 2), simtest.Workload("Deployment", "web", "0", "", "nodeName: a1"))
		c.Must("lose nodes a1")
		c.WantFindings("Loop: a NoExecute taint evicts its pod from node a1")
	})
}
