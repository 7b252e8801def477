package nodes_test

import (
	"fmt"
	"testing"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func tolerating(name string, tolerations string) string {
	return simtest.Pod(name, "0", "tolerations: ["+tolerations+"]")
}

func TestTolerationSeconds(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1),
		tolerating("none", ""),
		tolerating("minute", "{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 60}, {key: z, operator: Exists}"),
		tolerating("negative", "{operator: Exists, effect: NoExecute, tolerationSeconds: -5}"),
		tolerating("shortest", "{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 90}, {key: z, operator: Exists, effect: NoExecute, tolerationSeconds: 30}"),
		tolerating("first-match", "{operator: Exists, effect: NoExecute, tolerationSeconds: 45}, {key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 5}"),
		tolerating("ever", "{operator: Exists}"),
		tolerating("aeons", "{operator: Exists, effect: NoExecute, tolerationSeconds: 9223372036854775807}"),
	)
	result := c.Must("taint node a1 x:NoExecute z:NoExecute")
	simtest.Equal(t, simtest.Timeline(result, sim.Evicted, simtest.ByPod), []string{"none@0", "negative@0", "shortest@30", "first-match@45", "minute@60"})
	simtest.Equal(t, c.PodNames(), []string{"aeons", "ever"})
}

func onePodEach(zone string, count int) []string {
	documents := []string{simtest.Nodes(zone, count)}
	for i := range count {
		name := fmt.Sprintf("%s%d", zone, i+1)
		documents = append(documents, simtest.Pod("on-"+name, "0", "nodeName: "+name))
	}
	return documents
}

func TestLostNodes(t *testing.T) {
	firstOf := func(count int) (names string) {
		for i := range count {
			names += fmt.Sprintf(" a%d", i+1)
		}
		return names
	}
	for _, test := range []struct {
		name      string
		zoneA     int
		lose      string
		evictions []string
		evicted   int
	}{
		{name: "one", zoneA: 4, lose: "a2", evictions: []string{"a2@300"}},
		{name: "one each ten seconds", zoneA: 4, lose: "a1 a2", evictions: []string{"a1@300", "a2@310"}},
		{name: "each zone at its own rate", zoneA: 4, lose: "a1 a2 b1", evictions: []string{"a1@300", "b1@300", "a2@310"}},
		{name: "a whole zone", zoneA: 3, lose: "-l topology.kubernetes.io/zone=a", evictions: []string{"a1@300", "a2@310", "a3@320"}},
		{name: "most of a small zone", zoneA: 4, lose: firstOf(3)},
		{name: "just under 55% of a small zone", zoneA: 6, lose: firstOf(3), evictions: []string{"a1@300", "a2@310", "a3@320"}},
		{name: "most of a large zone", zoneA: 51, lose: firstOf(29), evictions: []string{"a1@300", "a10@400", "a11@500"}, evicted: 29},
		{name: "every node", zoneA: 3, lose: "-l kubernetes.io/hostname"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := simtest.Load(t, append(onePodEach("a", test.zoneA), onePodEach("b", 2)...)...)
			events := simtest.Timeline(c.Must("lose nodes "+test.lose), sim.Evicted, simtest.ByNode)
			simtest.Equal(t, len(events), max(test.evicted, len(test.evictions)))
			simtest.Equal(t, events[:len(test.evictions)], test.evictions)
			simtest.Equal(t, c.Counts().Terminating, len(events))
		})
	}
}

func TestWhoIsReplacedAfterALoss(t *testing.T) {
	c := simtest.Load(t, simtest.Nodes("a", 1),
		simtest.Workload("Deployment", "web", "1", "", ""),
		simtest.Workload("StatefulSet", "db", "1", "", ""),
		simtest.Workload("DaemonSet", "logs", "0", "", ""),
		simtest.Workload("Job", "eager", "0", "", ""),
		simtest.Workload("Job", "patient", "0", "podReplacementPolicy: Failed", ""),
	)
	c.Apply(simtest.Nodes("b", 1))
	result := c.Must("lose nodes a1")
	byWorkload := func(d sim.Decision) string { return d.Workload.Name }
	simtest.Equal(t, simtest.Timeline(result, sim.Scheduled, byWorkload), []string{"web@300", "eager@310"})
	c.WantStates("StatefulSet/db 0/1", "Job/eager 1/1", "DaemonSet/logs 1/1", "Job/patient 0/1", "Deployment/web 1/1")
	c.WantFindings("Stranded: db-0 stays Terminating", "Stranded: stays Terminating")
	for _, change := range result.Changes {
		if change.Name == "web" {
			simtest.Equal(t, []int{change.Before, change.Lowest, change.Running}, []int{1, 0, 1})
		}
	}

	for _, fix := range []string{"delete node a1", "taint node a1 node.kubernetes.io/out-of-service:NoExecute", "delete pod --field-selector spec.nodeName=a1 --force --grace-period=0"} {
		before := c.Checkpoint()
		c.Must(fix)
		c.WantStates("StatefulSet/db 1/1", "Job/eager 1/1", "DaemonSet/logs 1/1", "Job/patient 1/1", "Deployment/web 1/1")
		c.WantFindings()
		c.Rollback(before)
	}
}

func TestADumpHasUsedUpPartOfItsToleration(t *testing.T) {
	c := sim.New(simtest.Options())
	result, err := c.Load(t.Context(), simtest.Read(t, simtest.Nodes("b", 1), `
apiVersion: v1
kind: Node
metadata: {name: a1, uid: n1}
spec: {taints: [{key: x, effect: NoExecute, timeAdded: "2025-06-01T10:00:00Z"}]}
status:
  allocatable: {pods: "10"}
  conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2025-06-01T10:02:00Z"}]`, `
apiVersion: v1
kind: Pod
metadata: {name: p, uid: p1, creationTimestamp: "2025-05-01T00:00:00Z"}
spec: {nodeName: a1, containers: [{name: c, image: i}], tolerations: [{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}
status: {phase: Running}`))
	if err != nil {
		t.Fatal(err)
	}
	simtest.Equal(t, simtest.Timeline(result, sim.Evicted, simtest.ByPod), []string{"p@180"})
}
