package sim

import (
	"context"
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

const tooBig = "9" // cpu that no node has

func TestStalledRolloutsStopAtTheirLimits(t *testing.T) {
	for _, test := range []struct {
		name, spec string
		sizes      []int
	}{
		{"surge rounds up and unavailable down", "replicas: 10", []int{8, 5}},
		{"small", "replicas: 3", []int{3, 1}},
		{"no surge", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}", []int{2, 2}},
		{"both round to zero", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}", []int{3, 1}},
		{"recreate", "replicas: 4, strategy: {type: Recreate}", []int{0, 4}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", test.spec, ""))
			w.apply(workloadYAML("Deployment", "web", tooBig, test.spec, ""))
			equal(t, w.setSizes(), test.sizes)
		})
	}
}

// The figures are those of the Kubernetes documentation's example of proportional scaling.
func TestProportionalScaling(t *testing.T) {
	const spec = "replicas: 10, strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}"
	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", spec, ""))
	w.apply(workloadYAML("Deployment", "web", tooBig, spec, ""))
	equal(t, w.setSizes(), []int{8, 5})
	w.run("scale deploy/web --replicas=15")
	equal(t, w.setSizes(), []int{11, 7})
	w.wantFindings("Stalled: which is Pending")

	w.apply(workloadYAML("Deployment", "web", "0", spec, ""))
	equal(t, w.setSizes(), []int{0, 10}) // The first template is now the newest revision.
	w.wantFindings()
}

func TestPausedDeploymentScalesAndDoesNotRoll(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", "replicas: 2", ""))
	w.apply(workloadYAML("Deployment", "web", "1", "replicas: 3, paused: true", ""))
	equal(t, w.setSizes(), []int{3})
	w.apply(workloadYAML("Deployment", "web", "1", "replicas: 3", ""))
	equal(t, w.setSizes(), []int{0, 3})
}

func TestScaleDownOrder(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "1", "replicas: 3", ""))
	w.run("cordon a1")
	w.apply(nodes("b", 1))
	w.run("scale deploy/web --replicas=4", "cordon b1", "scale deploy/web --replicas=5")
	onNodes := func() map[string]int { return w.Workloads()[0].RunningOn() }

	w.run("scale deploy/web --replicas=4")
	equal(t, onNodes(), map[string]int{"a1": 3, "b1": 1}) // the Pending one went
	w.run("scale deploy/web --replicas=3")
	equal(t, onNodes(), map[string]int{"a1": 2, "b1": 1}) // then one from the crowded node
	w.run(`patch pod `+w.PodsOn("b1")[0].Name+` -p '{"metadata":{"annotations":{"`+v1.PodDeletionCost+`":"-1"}}}'`, "scale deploy/web --replicas=2")
	equal(t, onNodes(), map[string]int{"a1": 2}) // but a low cost comes before crowding
}

func TestReleaseAndAdoption(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("ReplicaSet", "web", "0", "replicas: 2", ""))
	stray := w.podNames()[0]
	w.run("label pod " + stray + " app=debug --overwrite")
	w.wantStates("ReplicaSet/web 2/2", "Pod/"+stray+" 1/1")
	w.run("label pod " + stray + " app=web --overwrite")
	w.wantStates("ReplicaSet/web 2/2")
}

func TestOrphansAreTakenBackUnchanged(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController"} {
		t.Run(kind, func(t *testing.T) {
			manifest := workloadYAML(kind, "web", "0", "", "")
			w := load(t, nodes("a", 1), manifest)
			w.run("delete " + kind + " web --cascade=orphan")
			equal(t, len(w.apply(manifest).Decisions), 0)
			w.wantStates(kind + "/web 1/1")
			w.run("delete " + kind + " web")
			w.wantStates()
			equal(t, len(w.List(kinds.ControllerRevision, ""))+len(w.List(kinds.ReplicaSet, "")), 0)
		})
	}
}

func TestStatefulSetOrder(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("StatefulSet", "db", "1500m", "replicas: 5", ""))
	equal(t, w.podNames(), []string{"db-0", "db-1", "db-2"})
	w.wantFindings("Stalled: 2 pods not created, because pods start in order: it waits for db-2, which is Pending")

	// The pod that is stuck is not replaced when the template is mended.
	w.apply(workloadYAML("StatefulSet", "db", "100m", "replicas: 3", ""))
	w.wantFindings("Stalled: replaced only if you delete it")
	equal(t, timeline(w.run("delete pod db-2"), Scheduled, byPod), []string{"db-2@0", "db-1@0", "db-0@0"})
	w.wantStates("StatefulSet/db 3/3")
}

func TestStatefulSetPartition(t *testing.T) {
	const spec = "replicas: 4, ordinals: {start: 5}, updateStrategy: {rollingUpdate: {partition: 2}}"
	w := load(t, nodes("a", 1), workloadYAML("StatefulSet", "db", "100m", spec, ""))
	equal(t, timeline(w.apply(workloadYAML("StatefulSet", "db", "200m", spec, "")), Scheduled, byPod), []string{"db-8@0", "db-7@0"})
	w.run("delete pod db-5")
	equal(t, lookup[*v1.Pod](w.Cluster, "default", "db-5").Spec.Containers[0].Resources.Requests.Cpu().String(), "100m")
	w.wantFindings()
}

func TestParallelStatefulSet(t *testing.T) {
	const spec = "replicas: 4, podManagementPolicy: Parallel"
	w := load(t, nodes("a", 1), workloadYAML("StatefulSet", "db", "1500m", spec, ""))
	w.wantStates("StatefulSet/db 2/4+2")
	w.apply(workloadYAML("StatefulSet", "db", "500m", spec, ""))
	w.wantStates("StatefulSet/db 4/4")
}

func TestClaimsFollowTheRetentionPolicy(t *testing.T) {
	for policy, want := range map[string][2]int{"": {3, 3}, "whenScaled: Delete": {1, 1}, "whenDeleted: Delete": {3, 0}} {
		w := load(t, nodes("a", 1), classYAML("WaitForFirstConsumer"),
			workloadYAML("StatefulSet", "db", "0", "replicas: 3, persistentVolumeClaimRetentionPolicy: {"+policy+"}, "+claimTemplate, ""))
		for i, line := range []string{"scale sts/db --replicas=1", "delete sts/db"} {
			w.run(line)
			equal(t, [2]int{len(w.List(kinds.PersistentVolumeClaim, "")), len(w.List(kinds.PersistentVolume, ""))}, [2]int{want[i], want[i]})
		}
	}
}

func TestVolumesTieAPodToItsZone(t *testing.T) {
	w := load(t, nodes("a", 1), classYAML("WaitForFirstConsumer"), workloadYAML("StatefulSet", "db", "0", claimTemplate, ""))
	w.apply(nodes("b", 1))
	w.run("drain a1")
	w.wantStates("StatefulSet/db 0/1+1")
	w.run("delete pvc data-db-0")
	equal(t, w.Workloads()[0].RunningOn(), map[string]int{"b1": 1})
}

func TestImmediateClaimsAreDealtOverZones(t *testing.T) {
	w := load(t, nodes("a", 1), nodes("b", 1), classYAML("Immediate"), workloadYAML("StatefulSet", "db", "0", "replicas: 4, "+claimTemplate, ""))
	equal(t, w.Workloads()[0].RunningOn(), map[string]int{"a1": 2, "b1": 2})
	equal(t, w.Warnings(), []string{"StorageClass disk binds at once, so its provisioner chooses the zone; the plan assumed a for claim default/data-db-0 (and 3 more)"})
}

func TestEphemeralClaimsComeAndGoWithTheirPod(t *testing.T) {
	const volume = "volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]"
	w := load(t, nodes("a", 1), classYAML("WaitForFirstConsumer"), podYAML("p", "0", volume))
	w.wantStates("Pod/p 1/1")
	equal(t, kube.IsBound(lookup[*v1.PersistentVolumeClaim](w.Cluster, "default", "p-tmp")), true)
	w.run("delete pod p")
	equal(t, len(w.List(kinds.PersistentVolumeClaim, ""))+len(w.List(kinds.PersistentVolume, "")), 0)
}

func TestDaemonSetUpdates(t *testing.T) {
	for strategy, want := range map[string]string{
		"":                                     "DaemonSet/logs 3/4+1",
		"rollingUpdate: {maxUnavailable: 30%}": "DaemonSet/logs 2/4+2",
		"rollingUpdate: {maxUnavailable: 0, maxSurge: 1}": "DaemonSet/logs 4/4+1",
		"type: OnDelete": "DaemonSet/logs 4/4",
	} {
		spec := "updateStrategy: {" + strategy + "}"
		w := load(t, nodes("a", 4), workloadYAML("DaemonSet", "logs", "0", spec, ""))
		w.apply(workloadYAML("DaemonSet", "logs", tooBig, spec, ""))
		w.wantStates(want)
		replaced := len(w.apply(workloadYAML("DaemonSet", "logs", "1", spec, "")).Decisions)
		equal(t, replaced, 4*one(!strings.Contains(strategy, "OnDelete")))
		w.wantStates("DaemonSet/logs 4/4")
	}
}

func TestJobs(t *testing.T) {
	w := load(t, nodes("a", 1), workloadYAML("Job", "sum", "0", "parallelism: 5, completions: 3, completionMode: Indexed, backoffLimit: 3", ""))
	w.wantStates("Job/sum 3/3")
	w.run(`patch job sum -p '{"spec":{"suspend":true}}'`)
	w.wantStates("Job/sum 0/0")
	w.run(`patch job sum -p '{"spec":{"suspend":false}}'`)

	result := w.run("delete pod -l batch.kubernetes.io/job-completion-index=1")
	equal(t, timeline(result, Scheduled, func(d Decision) string { return d.Pod[:len("sum-1-")] }), []string{"sum-1-@10"})
	w.run("delete pod --all")
	w.wantStates("Job/sum 0/0")
	w.wantFindings("JobFailed: backoff limit")
}

func TestLoopsAreCutShort(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "ReplicationController"} {
		t.Run(kind, func(t *testing.T) {
			w := load(t, nodes("a", 1), podYAML("hog", "3", "nodeName: a1"), workloadYAML(kind, "web", "2", "", "nodeName: a1"))
			w.wantFindings("Loop: node a1 rejects its pod (OutOfcpu)")
			again := load(t, w.dump())
			equal(t, len(again.Decisions()), 0)
			again.wantFindings("Loop: node a1 rejects its pod (OutOfcpu)")
			w.run("delete pod hog")
			w.wantStates(kind + "/web 1/1")
		})
	}
	t.Run("wrong operating system", func(t *testing.T) {
		w := load(t, nodes("a", 1))
		w.run("label node a1 kubernetes.io/os=linux")
		w.apply(workloadYAML("Deployment", "web", "0", "", "os: {name: windows}"))
		w.wantFindings("Loop: node a1 rejects its pod")
	})
	t.Run("toleration that runs out", func(t *testing.T) {
		w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", "", "tolerations: [{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"))
		equal(t, timeline(w.run("taint node a1 x:NoExecute"), Evicted, byNode), []string{"a1@60", "a1@120"})
		w.wantFindings("Loop: a NoExecute taint evicts its pod from node a1")
		w.run("taint node a1 x-")
		w.wantFindings()
	})
	t.Run("pinned to a lost node", func(t *testing.T) {
		w := load(t, nodes("a", 2), workloadYAML("Deployment", "web", "0", "", "nodeName: a1"))
		w.run("lose nodes a1")
		w.wantFindings("Loop: a NoExecute taint evicts its pod from node a1")
	})
}

func TestPodsAreTriedByPriorityAndThenInInputOrder(t *testing.T) {
	w := load(t,
		workloadYAML("Deployment", "first", "0", "", ""), podYAML("second", "0", ""), workloadYAML("Job", "third", "0", "", ""),
		podYAML("vip", "0", "priorityClassName: urgent"), urgentClass, nodes("a", 1))
	var order []string
	for _, d := range w.Decisions() {
		order = append(order, strings.Split(d.Pod, "-")[0])
	}
	equal(t, order, []string{"vip", "first", "second", "third"})
}

func TestDeletingANamespaceEmptiesIt(t *testing.T) {
	w := load(t, nodes("a", 1), classYAML("Immediate"), workloadYAML("StatefulSet", "db", "0", claimTemplate, ""), workloadYAML("Deployment", "web", "0", "", ""))
	w.run("create ns other")
	if _, err := w.Do(t.Context(), "", func(step.Cluster) step.Result {
		w.delete(w.Get(kinds.Namespace, "", "default"))
		return step.Result{}
	}); err != nil {
		t.Fatal(err)
	}
	for _, kind := range kinds.All {
		equal(t, len(w.objects[kind]["default"])+len(w.pods["default"]), 0)
	}
}

func TestLimits(t *testing.T) {
	_, err := New(testOptions()).Load(t.Context(), read(t,
		workloadYAML("Deployment", "a", "0", "replicas: 1000000", ""), workloadYAML("Deployment", "b", "0", "replicas: 1000000", ""),
		workloadYAML("StatefulSet", "c", "0", "", "")))
	if _, ok := errors.AsType[*LimitError](err); !ok || !strings.Contains(err.Error(), "StatefulSet default/c: more than 2000000 replicas") {
		t.Errorf("too many replicas: %v", err)
	}

	w := load(t, nodes("a", 1), workloadYAML("Deployment", "web", "0", "", ""))
	w.maxEvents = 50
	_, err = w.Run(t.Context(), parse(t, "scale deploy/web --replicas=100"))
	if _, ok := errors.AsType[*LimitError](err); !ok || w.total.all > 51 {
		t.Errorf("too many events: %v, with %d pods", err, w.total.all)
	}
}

func TestCancellationStopsAStepAndRollbackMendsIt(t *testing.T) {
	w := load(t, nodes("a", 3), workloadYAML("Deployment", "web", "0", "replicas: 5", ""))
	before, checkpoint := w.dump(), w.Checkpoint()
	ctx, cancel := context.WithCancel(t.Context())
	w.opts.Progress = func(int) { cancel() }
	if _, err := w.Run(ctx, parse(t, "scale deploy/web --replicas=1000000")); !errors.Is(err, context.Canceled) || w.total.all > 5000 {
		t.Fatalf("%v, with %d pods", err, w.total.all)
	}
	w.Rollback(checkpoint)
	equal(t, w.dump(), before)
	w.run("scale deploy/web --replicas=7")
	w.wantStates("Deployment/web 7/7")
}
