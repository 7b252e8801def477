package nodepools_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

var seeds = flag.Int("seeds", 25, "how many random clusters to try")

type generator struct{ *rand.Rand }

func (r generator) pick(from ...string) string { return from[r.IntN(len(from))] }

func (r generator) zone() string { return r.pick("a", "b", "c") }

func (r generator) documents() []string {
	documents := []string{simtest.Nodes("a", 1), simtest.Nodes("b", 1), simtest.StorageClass("WaitForFirstConsumer"), simtest.Budget("w0", "maxUnavailable: 1")}
	for i := range r.IntN(3) {
		documents = append(documents, nodePool(fmt.Sprint("p", i),
			simtest.Fields(r.pick("", "weight: 5"), r.pick("", "limits: {cpu: 12}", "limits: {cpu: 30, memory: 64Gi}", "limits: {nodes: 2}")), r.pick("", "", gpuTaint),
			r.pick(requirement(v1.LabelTopologyZone, "NotIn", r.zone()), requirement("team", "In", "red", "blue"), requirement(cpuLabel, "Lt", "8"))))
	}
	for i := range r.IntN(3) {
		documents = append(documents, simtest.Workload("DaemonSet", fmt.Sprint("d", i), r.pick("100m", "700m"), "", r.pick("", "tolerations: [{operator: Exists}]", "nodeSelector: {team: red}")))
	}
	for i := range 4 {
		name, kind, spec := fmt.Sprint("w", i), "Deployment", fmt.Sprint("replicas: ", r.IntN(7))
		if i == 3 {
			kind, spec = "StatefulSet", simtest.Fields(spec, simtest.ClaimTemplate)
		}
		key := r.pick(v1.LabelTopologyZone, v1.LabelHostname)
		documents = append(documents, simtest.Workload(kind, name, r.pick("250m", "1", "1500m", "3", "9"), spec, simtest.Fields(
			r.pick("", "", spread(name, key), podTerm("podAntiAffinity", name, key), podTerm("podAffinity", "w0", key)),
			r.pick("", "", "", "nodeSelector: {team: red}", "nodeSelector: {topology.kubernetes.io/zone: "+r.zone()+"}"),
			r.pick("", "tolerations: [{key: gpu, operator: Exists}]"),
		)))
	}
	return documents
}

func (r generator) step(c simtest.Cluster) string {
	node, workload := "a1", fmt.Sprint("deploy/w", r.IntN(3))
	if nodes := c.List(kinds.Node, ""); len(nodes) > 0 {
		node = nodes[r.IntN(len(nodes))].GetName()
	}
	return r.pick(
		fmt.Sprintf("scale %s --replicas %d", workload, r.IntN(12)), fmt.Sprint("scale sts/w3 --replicas ", r.IntN(6)), "rollout restart "+workload,
		"drain "+node+" --ignore-daemonsets", "delete node "+node, "lose nodes "+node, "lose nodes -l topology.kubernetes.io/zone="+r.zone(),
	)
}

func describe(c simtest.Cluster) []string {
	lines := strings.Split(c.Dump(), "\n")
	for _, n := range c.AddedNodes() {
		lines = append(lines, fmt.Sprint(n.Name, n.Pool, n.Type, n.Step))
	}
	for _, d := range c.Waiting() {
		lines = append(lines, fmt.Sprint(d.Pod, c.WhyNoNewNode(c.Get(kinds.Pod, d.Namespace, d.Pod).(*v1.Pod))))
	}
	return lines
}

func checkLimits(t *testing.T, c simtest.Cluster) {
	t.Helper()
	for _, obj := range c.List(kinds.NodePool, "") {
		for name, limit := range obj.(*karpenter.NodePool).Spec.Limits {
			var sum resource.Quantity
			for _, node := range c.List(kinds.Node, "") {
				switch {
				case node.GetLabels()[karpenter.NodePoolLabel] != obj.GetName():
				case name == karpenter.ResourceNodes:
					sum.Add(resource.MustParse("1"))
				default:
					sum.Add(node.(*v1.Node).Status.Capacity[name])
				}
			}
			if sum.Cmp(limit) > 0 {
				t.Fatalf("%s has %s %s, over its limit of %s", obj.GetName(), &sum, name, &limit)
			}
		}
	}
	for _, g := range c.Groups() {
		if members := slices.DeleteFunc(c.List(kinds.Node, ""), func(node kinds.Object) bool { return !g.Has(node.(*v1.Node)) }); len(members) > g.Max {
			t.Fatalf("%s has %d nodes, over its max of %d", g.Pool(), len(members), g.Max)
		}
	}
}

func checkNodesWereNeeded(t *testing.T, c simtest.Cluster) {
	t.Helper()
	for _, n := range c.AddedNodes() {
		if !slices.ContainsFunc(c.Decisions(), func(d sim.Decision) bool {
			return d.Outcome == sim.Scheduled && d.Node == n.Name && d.Step == n.Step && d.Workload.Kind != kinds.DaemonSet.Name
		}) {
			t.Fatalf("no pod went to %s", n.Name)
		}
	}
}

func checkWaitingPods(t *testing.T, c simtest.Cluster) {
	t.Helper()
	for _, d := range c.Waiting() {
		pod := c.Get(kinds.Pod, d.Namespace, d.Pod).(*v1.Pod)
		for _, r := range c.WhyNoNewNode(pod) {
			if r.Cause == nodepools.Unsettled {
				t.Fatalf("%s waits, though %s could add a node for it", d.Pod, r.Pool)
			}
		}
		added := func(n nodepools.AddedNode) bool { return n.Name == sim.DaemonNode(pod) }
		if d.Workload.Kind == kinds.DaemonSet.Name && slices.ContainsFunc(c.AddedNodes(), added) && strings.Contains(d.Message, "Insufficient") {
			t.Fatalf("%s has no room on its new node: %s", d.Pod, d.Message)
		}
	}
}

// Two clusters take the same steps. One also takes detours that it rolls back, and the other does without the engine's caches.
func TestRandomPoolsKeepTheirPromises(t *testing.T) {
	types, added := sizes(t), 0
	for seed := range uint64(*seeds) {
		passed := t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := generator{rand.New(rand.NewPCG(seed, 0))}
			options := withGroups(t, types, "topology.kubernetes.io/zone=b:max=4")
			options.Groups = options.Groups[:r.IntN(2)]
			documents := r.documents()
			roundabout := load(t, options, documents...)
			options.Engine.NoCaches = true
			direct := load(t, options, documents...)
			for range 4 {
				checkpoint := roundabout.Checkpoint()
				roundabout.Try(r.step(direct), r.step(direct))
				roundabout.Rollback(checkpoint)

				line := r.step(direct)
				t.Log(line)
				direct.Try(line)
				roundabout.Try(line)
				simtest.Equal(t, describe(roundabout), describe(direct))
				checkLimits(t, roundabout)
				checkNodesWereNeeded(t, roundabout)
				checkWaitingPods(t, roundabout)
			}
			added += len(direct.AddedNodes())
		})
		if !passed {
			t.Fatalf("replay: go test ./internal/sim/nodepools -run '%s/seed%d$' -seeds %d", t.Name(), seed, seed+1)
		}
	}
	t.Logf("%d nodes were added", added)
}
