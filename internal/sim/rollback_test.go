package sim_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

var seeds = flag.Int("seeds", 25, "how many random histories to play")

// A generator makes random steps, over all that the controllers do.
type generator struct {
	*rand.Rand
	t *testing.T
}

func (r generator) pick(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r generator) workload(kind, name string) string {
	podSpec := r.pick("", "", "", "priorityClassName: urgent", "nodeName: a1", "nodeSelector: {disk: ssd}",
		"tolerations: [{key: x, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]",
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: "+name+"}}}]}}")
	spec := fmt.Sprintf("replicas: %d, minReadySeconds: %d", r.IntN(7), r.IntN(2)*5)
	switch name {
	case "web":
		spec = simtest.Fields(spec, r.pick("", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"))
	case "db":
		spec = simtest.Fields(spec, simtest.ClaimTemplate, r.pick("", "updateStrategy: {rollingUpdate: {partition: 2}}"))
	case "cache":
		spec = simtest.Fields(spec, "podManagementPolicy: Parallel")
	case "logs":
		spec = r.pick("", "updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}")
	case "batch":
		spec = "parallelism: 2"
	}
	return simtest.Workload(kind, name, r.pick("100m", "500m", "1", "2"), spec, podSpec)
}

var randomWorkloads = [][2]string{
	{"Deployment", "web"}, {"Deployment", "api"}, {"StatefulSet", "db"}, {"StatefulSet", "cache"},
	{"DaemonSet", "logs"}, {"Job", "batch"}, {"ReplicationController", "old"},
}

func (r generator) cluster() []string {
	documents := []string{
		simtest.Nodes("a", 3), simtest.Nodes("b", 2), simtest.UrgentClass, simtest.StorageClass(r.pick("Immediate", "WaitForFirstConsumer")),
		simtest.Budget("web", "maxUnavailable: 1"), simtest.Pod("bare", "500m", ""),
	}
	for _, named := range randomWorkloads {
		documents = append(documents, r.workload(named[0], named[1]))
	}
	return documents
}

func (r generator) step() string {
	node, named := r.pick("a1", "a2", "a3", "b1", "b2"), randomWorkloads[r.IntN(len(randomWorkloads))]
	switch r.IntN(6) {
	case 0:
		return simtest.ApplyStep(r.t, r.workload(named[0], named[1]))
	case 1:
		return simtest.ApplyStep(r.t, r.pick(
			simtest.Quota(fmt.Sprintf("pods: %d", 10+r.IntN(20))), simtest.Budget(named[1], "minAvailable: 2"), simtest.Nodes("a", 3),
			simtest.Pod("bare", "500m", ""), simtest.Pod("vip", "3", "priorityClassName: urgent")))
	}
	return r.pick(
		"cordon "+node, "uncordon "+node, "drain "+node+" --force --ignore-daemonsets", "lose nodes "+node, "delete node "+node,
		"taint node "+node+" x:NoExecute", "taint node "+node+" x-", "label node "+node+" disk=ssd", "add nodes 1 --like "+node,
		fmt.Sprintf("scale %s/%s --replicas=%d", r.pick("deploy", "sts"), r.pick("web", "api", "db", "cache"), r.IntN(9)),
		"rollout restart "+r.pick("deploy/web", "deploy/api", "sts/db", "sts/cache", "ds/logs"),
		"delete "+named[0]+"/"+named[1]+r.pick("", " --cascade=orphan"), "delete pod -l app="+named[1]+r.pick("", " --force"),
		"label pod -l app="+named[1]+" app="+r.pick("web", "old", "none")+" --overwrite", "delete pvc data-db-1 --wait=false", "delete quota quota",
	)
}

// describe returns all that can be seen of a cluster.
func describe(c simtest.Cluster) []string {
	lines := strings.Split(c.Dump(), "\n")
	lines = append(lines, fmt.Sprint(c.Elapsed(), c.Counts(), c.Warnings()))
	for _, d := range append(c.Decisions(), c.Waiting()...) {
		lines = append(lines, fmt.Sprint(d))
	}
	for _, f := range c.Findings() {
		lines = append(lines, fmt.Sprint(f.Kind, f.Workload, f.Count, f.Message))
	}
	for _, workload := range c.Workloads() {
		lines = append(lines, fmt.Sprint(workload.Ref, workload.Wanted, workload.Running, workload.Waiting))
	}
	return lines
}

// checkIndexes recounts what the store and the budgets keep counted.
func checkIndexes(t *testing.T, c simtest.Cluster) {
	t.Helper()
	s := c.Store()
	var total store.PodCounts
	byOwner := map[*store.Owner]store.PodCounts{}
	for p := range s.Pods() {
		total.Add(p.Derive(), 1)
		counts := byOwner[p.Owner]
		counts.Add(p.Derive(), 1)
		byOwner[p.Owner] = counts
		if p.Handle.Object() != p.Object || p.Node != nil && !slices.Contains(p.Node.Pods, p) {
			t.Fatalf("pod %s is misfiled", p.Object.Name)
		}
	}
	for o := range s.Owners() {
		if o.PodCounts != byOwner[o] {
			t.Fatalf("%s counts %+v, and has %+v", o.Ref, o.PodCounts, byOwner[o])
		}
	}
	if total != s.Total || len(s.Unstarted()) != total.Unstarted {
		t.Fatalf("the cluster counts %+v, and has %+v", s.Total, total)
	}
	for obj := range s.All(kinds.PodDisruptionBudget, "") {
		budget, healthy := obj.(*policyv1.PodDisruptionBudget), 0
		for p := range s.Pods() {
			selected := index.Selects(budget.Spec.Selector, p.Object.Labels)
			simtest.Equal(t, slices.Contains(c.Budgets(p.Object), budget), selected)
			healthy += index.One(selected && p.Is(store.Ready))
		}
		simtest.Equal(t, int(budget.Status.CurrentHealthy), healthy)
	}
}

// Two clusters take the same steps, and one of them also takes detours that it rolls back. A failure
// is replayed by -run with the subtest's name.
func TestRollbackLeavesNoTrace(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := generator{rand.New(rand.NewPCG(seed, 0)), t}
			documents := r.cluster()
			direct, roundabout := simtest.Load(t, documents...), simtest.Load(t, documents...)
			for range 8 {
				checkpoint := roundabout.Checkpoint()
				for range 3 {
					line := r.step()
					t.Log("detour:", line)
					roundabout.Try(line)
					checkIndexes(t, roundabout)
				}
				roundabout.Rollback(checkpoint)
				checkIndexes(t, roundabout)

				line := r.step()
				t.Log("step:", line)
				direct.Try(line)
				roundabout.Try(line)
				simtest.Equal(t, describe(roundabout), describe(direct))
			}
		})
	}
}

// A settled cluster is one in which no controller has anything left to do, so a fresh set of
// controllers finds nothing to do either. That also holds the caches to what they stand for.
func TestASavedClusterMovesNothing(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := generator{rand.New(rand.NewPCG(seed, 1)), t}
			c := simtest.Load(t, r.cluster()...)
			for range 8 {
				line := r.step()
				t.Log(line)
				c.Try(line)
				// A dump does not show that a taint has evicted a pod's predecessor, so that loop goes round again.
				evictedForEver := func(f sim.Finding) bool { return f.Kind == sim.Loop && f.Pod.Status.Phase != v1.PodFailed }
				if !slices.ContainsFunc(c.Findings(), evictedForEver) {
					simtest.Equal(t, strings.Split(simtest.Load(t, c.Dump()).Dump(kinds.Pod), "\n"), strings.Split(c.Dump(kinds.Pod), "\n"))
				}
			}
		})
	}
}
