package sim

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

var seeds = flag.Int("seeds", 25, "how many random histories to play")

// A wanderer makes random steps, over all that the controllers do.
type wanderer struct {
	*rand.Rand
	t *testing.T
}

func (r wanderer) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r wanderer) workload(kind, name string) string {
	podSpec := r.pick("", "", "", "priorityClassName: urgent", "nodeName: a1", "nodeSelector: {disk: ssd}",
		"tolerations: [{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: "+name+"}}}]}}")
	spec := fmt.Sprintf("replicas: %d, minReadySeconds: %d", r.IntN(7), r.IntN(2)*5)
	switch name {
	case "web":
		spec = joined(spec, r.pick("", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"))
	case "db":
		spec = joined(spec, claimTemplate, r.pick("", "updateStrategy: {rollingUpdate: {partition: 2}}"))
	case "cache":
		spec = joined(spec, "podManagementPolicy: Parallel")
	case "logs":
		spec = r.pick("", "updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}")
	case "batch":
		spec = "parallelism: 2"
	}
	return workloadYAML(kind, name, r.pick("100m", "500m", "1", "2"), spec, podSpec)
}

var wanderingWorkloads = [][2]string{
	{"Deployment", "web"}, {"Deployment", "api"}, {"StatefulSet", "db"}, {"StatefulSet", "cache"},
	{"DaemonSet", "logs"}, {"Job", "batch"}, {"ReplicationController", "old"},
}

func (r wanderer) cluster() []string {
	documents := []string{
		nodes("a", 3), nodes("b", 2), urgentClass, classYAML(r.pick("Immediate", "WaitForFirstConsumer")),
		budgetYAML("web", "maxUnavailable: 1"), podYAML("bare", "500m", ""),
	}
	for _, w := range wanderingWorkloads {
		documents = append(documents, r.workload(w[0], w[1]))
	}
	return documents
}

func (r wanderer) step() string {
	node, w := r.pick("a1", "a2", "a3", "b1", "b2"), wanderingWorkloads[r.IntN(len(wanderingWorkloads))]
	switch r.IntN(6) {
	case 0:
		return applyStep(r.t, r.workload(w[0], w[1]))
	case 1:
		return applyStep(r.t, r.pick(
			quotaYAML(fmt.Sprintf("pods: %d", 10+r.IntN(20))), budgetYAML(w[1], "minAvailable: 2"), nodes("a", 3),
			podYAML("bare", "500m", ""), podYAML("vip", "3", "priorityClassName: urgent")))
	}
	return r.pick(
		"cordon "+node, "uncordon "+node, "drain "+node+" --force --ignore-daemonsets", "lose nodes "+node, "delete node "+node,
		"taint node "+node+" x:NoExecute", "taint node "+node+" x-", "label node "+node+" disk=ssd", "add nodes 1 --like "+node,
		fmt.Sprintf("scale %s/%s --replicas=%d", r.pick("deploy", "sts"), r.pick("web", "api", "db", "cache"), r.IntN(9)),
		"rollout restart "+r.pick("deploy/web", "deploy/api", "sts/db", "sts/cache", "ds/logs"),
		"delete "+w[0]+"/"+w[1]+r.pick("", " --cascade=orphan"), "delete pod -l app="+w[1]+r.pick("", " --force"),
		"label pod -l app="+w[1]+" app="+r.pick("web", "old", "none")+" --overwrite", "delete pvc data-db-1 --wait=false", "delete quota quota",
	)
}

// portrait is all that can be seen of a cluster.
func (w world) portrait() []string {
	lines := strings.Split(w.dump(), "\n")
	lines = append(lines, fmt.Sprint(w.Elapsed(), w.Counts(), w.Warnings()))
	for _, d := range append(w.Decisions(), w.Waiting()...) {
		lines = append(lines, fmt.Sprint(d))
	}
	for _, f := range w.Findings() {
		lines = append(lines, fmt.Sprint(f.Kind, f.Workload, f.Count, f.Message))
	}
	for _, workload := range w.Workloads() {
		lines = append(lines, fmt.Sprint(workload.Ref, workload.Wanted, workload.Running, workload.Waiting))
	}
	return lines
}

// checkIndexes recounts what the cluster keeps counted.
func (w world) checkIndexes() {
	w.t.Helper()
	var total tally
	byOwner, healthy := map[*owner]*tally{}, map[*budget]int{}
	for p := range w.pods.in("") {
		total.count(p.derive(), 1)
		if byOwner[p.owner] == nil {
			byOwner[p.owner] = &tally{}
		}
		byOwner[p.owner].count(p.derive(), 1)
		for _, b := range w.budgets {
			healthy[b] += one(b.obj != nil && selects(b.obj.Spec.Selector, p.obj.Labels) && p.is(ready))
		}
		if p.handle.Object() != p.obj || p.node != nil && p.node.pods[p.nodeSlot] != p {
			w.t.Fatalf("pod %s is misfiled", p.obj.Name)
		}
	}
	for _, o := range w.owners {
		if want := byOwner[o]; want == nil && o.all != 0 || want != nil && *want != o.tally {
			w.t.Fatalf("%s counts %+v, and has %+v", o.ref, o.tally, want)
		}
	}
	for _, b := range w.budgets {
		equal(w.t, b.healthy, healthy[b])
	}
	if total != w.total || len(w.waiting) != total.unstarted {
		w.t.Fatalf("the cluster counts %+v, and has %+v", w.total, total)
	}
}

// Two clusters take the same steps, and one of them also takes detours that it rolls back. A failure
// is replayed by -run with the subtest's name.
func TestRollbackLeavesNoTrace(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := wanderer{rand.New(rand.NewPCG(seed, 0)), t}
			documents := r.cluster()
			direct, roundabout := load(t, documents...), load(t, documents...)
			for range 8 {
				checkpoint := roundabout.Checkpoint()
				for range 3 {
					line := r.step()
					t.Log("detour:", line)
					roundabout.try(line)
					roundabout.checkIndexes()
				}
				roundabout.Rollback(checkpoint)
				roundabout.checkIndexes()

				line := r.step()
				t.Log("step:", line)
				direct.try(line)
				roundabout.try(line)
				equal(t, roundabout.portrait(), direct.portrait())
			}
		})
	}
}

// A settled cluster is one in which no controller has anything left to do, so a fresh set of
// controllers finds nothing to do either. That also holds the caches to what they stand for.
func TestASavedClusterMovesNothing(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := wanderer{rand.New(rand.NewPCG(seed, 1)), t}
			w := load(t, r.cluster()...)
			for range 8 {
				line := r.step()
				t.Log(line)
				w.try(line)
				if looping := len(w.reprieved) > 0; !looping {
					equal(t, strings.Split(load(t, w.dump()).dump(kinds.Pod), "\n"), strings.Split(w.dump(kinds.Pod), "\n"))
				}
			}
		})
	}
}
