package sim

import (
	"fmt"
	"testing"
)

func tolerating(name string, tolerations string) string {
	return podYAML(name, "0", "tolerations: ["+tolerations+"]")
}

func TestTolerationSeconds(t *testing.T) {
	w := load(t, nodes("a", 1),
		tolerating("none", ""),
		tolerating("minute", "{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 60}, {key: z, operator: Exists}"),
		tolerating("negative", "{operator: Exists, effect: NoExecute, tolerationSeconds: -5}"),
		tolerating("shortest", "{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 90}, {key: z, operator: Exists, effect: NoExecute, tolerationSeconds: 30}"),
		tolerating("first-match", "{operator: Exists, effect: NoExecute, tolerationSeconds: 45}, {key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 5}"),
		tolerating("ever", "{operator: Exists}"),
		tolerating("aeons", "{operator: Exists, effect: NoExecute, tolerationSeconds: 9223372036854775807}"),
	)
	result := w.run("taint node a1 x:NoExecute z:NoExecute")
	equal(t, timeline(result, Evicted, byPod), []string{"none@0", "negative@0", "shortest@30", "first-match@45", "minute@60"})
	equal(t, w.podNames(), []string{"aeons", "ever"})
}

func onePodEach(zone string, count int) []string {
	documents := []string{nodes(zone, count)}
	for i := range count {
		name := fmt.Sprintf("%s%d", zone, i+1)
		documents = append(documents, podYAML("on-"+name, "0", "nodeName: "+name))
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
			w := load(t, append(onePodEach("a", test.zoneA), onePodEach("b", 2)...)...)
			events := timeline(w.run("lose nodes "+test.lose), Evicted, byNode)
			equal(t, len(events), max(test.evicted, len(test.evictions)))
			equal(t, events[:len(test.evictions)], test.evictions)
			equal(t, w.Counts().Terminating, len(events))
		})
	}
}

func TestWhoIsReplacedAfterALoss(t *testing.T) {
	w := load(t, nodes("a", 1),
		workloadYAML("Deployment", "web", "1", "", ""),
		workloadYAML("StatefulSet", "db", "1", "", ""),
		workloadYAML("DaemonSet", "logs", "0", "", ""),
		workloadYAML("Job", "eager", "0", "", ""),
		workloadYAML("Job", "patient", "0", "podReplacementPolicy: Failed", ""),
	)
	w.apply(nodes("b", 1))
	result := w.run("lose nodes a1")
	byWorkload := func(d Decision) string { return d.Workload.Name }
	equal(t, timeline(result, Scheduled, byWorkload), []string{"web@300", "eager@310"})
	w.wantStates("StatefulSet/db 0/1", "Job/eager 1/1", "DaemonSet/logs 1/1", "Job/patient 0/1", "Deployment/web 1/1")
	w.wantFindings("Stranded: db-0 stays Terminating", "Stranded: stays Terminating")
	for _, change := range result.Changes {
		if change.Name == "web" {
			equal(t, []int{change.Before, change.Lowest, change.Running}, []int{1, 0, 1})
		}
	}

	for _, cure := range []string{"delete node a1", "taint node a1 node.kubernetes.io/out-of-service:NoExecute", "delete pod --field-selector spec.nodeName=a1 --force --grace-period=0"} {
		before := w.Checkpoint()
		w.run(cure)
		w.wantStates("StatefulSet/db 1/1", "Job/eager 1/1", "DaemonSet/logs 1/1", "Job/patient 1/1", "Deployment/web 1/1")
		w.wantFindings()
		w.Rollback(before)
	}
}

func TestQuotaHoldsAReplacementForTheGracePeriod(t *testing.T) {
	w := load(t, nodes("a", 1), quotaYAML("pods: 1"), workloadYAML("Deployment", "web", "1", "", "terminationGracePeriodSeconds: 45"))
	w.apply(nodes("b", 1))
	equal(t, timeline(w.run("lose nodes a1"), Scheduled, byNode), []string{"b1@345"})
}

func TestMinReadySecondsPacesARollout(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", "replicas: 3, minReadySeconds: 20", ""))
	equal(t, timeline(w.run("rollout restart deploy/web"), Scheduled, byNode), []string{"a1@0", "a1@20", "a1@40"})
}

func TestDrainWaitsForItsBudget(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", "replicas: 3, minReadySeconds: 20", ""), budgetYAML("web", "minAvailable: 2"))
	w.apply(nodes("b", 1))
	result := w.run("drain a1")
	equal(t, len(timeline(result, Evicted, byNode)), 3)
	equal(t, result.Changes[0].Lowest, 2)
	equal(t, result.Changes[0].BrokenBudget, "")
	equal(t, w.run("lose nodes b1").Changes[0].BrokenBudget, "web")
}

func TestADumpHasUsedUpPartOfItsToleration(t *testing.T) {
	w := world{New(testOptions()), t}
	result, err := w.Load(t.Context(), read(t, nodes("b", 1), `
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
	equal(t, timeline(result, Evicted, byPod), []string{"p@180"})
}
