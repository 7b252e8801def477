package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

// addDatabase gives the cluster a StatefulSet with data, and then takes a node away or makes its pods too large.
func (c *randomCluster) addDatabase() {
	replicas, class := 1+c.IntN(3), c.pick("disk", "local")
	c.add(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`)
	for i := range c.nodes {
		for _, disk := range []string{"a", "b"} {
			c.add(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: n%[1]d-%[2]s}, spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  local: {path: /%[2]s}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n%[1]d]}]}]}}}}`, i, disk)
		}
	}
	c.add(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: %d, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: db, resources: {requests: {memory: 256Mi}}}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, replicas, class)
	c.add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, minAvailable: 1}}`)
	c.steps = append(c.steps, c.pick("delete node "+c.node(), "set resources sts/db --requests=memory="+c.pick("3Gi", "7Gi")))
}

// TestFixesDoNoHarm plays each fix from its printed lines on a cluster of its own, and compares what happens with what it warns of.
func TestFixesDoNoHarm(t *testing.T) {
	seen, ran := map[string]int{}, 0
	for seed := range uint64(*clusters / 2) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			c := newRandomCluster(1<<32 + seed)
			c.addDatabase()
			input := c.input(t)
			defer c.logIfFailed(t, 2*seed+2)
			ran++
			cluster := simtest.Load(t, c.manifests...)
			cluster.Try(c.steps...)
			for _, d := range explainAll(t, input) {
				for rank, f := range d.Fixes {
					if d.Workload == "" && d.Outcome == problem.NotCreated && f.Diff != "" {
						continue // The cluster has no manifest of a pod that it refused, for the diff to be applied to.
					}
					_, steps := f.replay(t, input, d.Namespace)
					start := cluster.Checkpoint()
					h := harmCheck{T: t, cluster: cluster, fix: f, later: d.Fixes[rank+1:], first: rank == 0, seen: seen}
					h.play(steps)
					cluster.Rollback(start)
					seen["fixes"]++
				}
			}
		})
	}
	t.Log(seen)
	for _, harm := range []string{"outages", "broken budgets", "deleted claims"} {
		if ran == *clusters/2 && seen[harm] == 0 {
			t.Errorf("no fix came with %s, so the test shows nothing about them", harm)
		}
	}
}

// A harmCheck follows one fix.
type harmCheck struct {
	*testing.T
	cluster simtest.Cluster
	fix     offeredFix
	later   []offeredFix
	first   bool
	seen    map[string]int
}

func (h harmCheck) fail(format string, args ...any) {
	h.Errorf("%s\nfix: %s\nwarning: %s\nsteps: %q", fmt.Sprintf(format, args...), h.fix.Summary, h.fix.Warning, h.fix.Steps)
}

func (h harmCheck) play(steps []string) {
	nodes, claims := h.cluster.List(kinds.Node, ""), h.cluster.List(kinds.PersistentVolumeClaim, "")
	inReach := map[string]bool{}
	for _, claim := range claims {
		inReach[claim.GetName()] = h.isInReach(claim.(*v1.PersistentVolumeClaim), nodes)
	}
	wasUp := map[kube.Ref]bool{}
	for _, w := range h.cluster.Workloads() {
		wasUp[w.Ref] = w.Ready > 0
	}
	for _, step := range steps {
		for _, change := range h.cluster.Try(step).Changes {
			if wasUp[change.Ref] && change.ReadyLowest == 0 {
				h.wantWarning("outages", change.Name, "down completely")
			}
			if change.BrokenBudget != "" {
				h.wantWarning("broken budgets", "PodDisruptionBudget "+change.BrokenBudget, "broken")
			}
		}
	}
	for _, obj := range claims {
		claim := obj.(*v1.PersistentVolumeClaim)
		now, _ := h.cluster.Get(kinds.PersistentVolumeClaim, claim.Namespace, claim.Name).(*v1.PersistentVolumeClaim)
		if claim.Spec.VolumeName == "" || now != nil && now.UID == claim.UID && now.DeletionTimestamp == nil {
			continue
		}
		h.wantWarning("deleted claims", "", "destroys data")
		if inReach[claim.Name] {
			h.fail("it deletes claim %s, whose data a node can reach", claim.Name)
		}
		if slices.ContainsFunc(h.later, func(f offeredFix) bool { return !strings.Contains(f.Warning, "destroys data") }) {
			h.fail("it deletes claim %s, and comes before a fix that keeps the data", claim.Name)
		}
	}
	for _, node := range nodes {
		h.checkNode(node.(*v1.Node), nodes)
	}
}

// wantWarning lets a warning count the objects that it has no room to name.
func (h harmCheck) wantWarning(harm, name, words string) {
	h.seen[harm]++
	if w := h.fix.Warning; !strings.Contains(w, words) || !strings.Contains(w, name) && !strings.Contains(w, " more ") {
		h.fail("it comes with %s (%s), and does not say so", harm, name)
	}
}

func (h harmCheck) isInReach(claim *v1.PersistentVolumeClaim, nodes []kinds.Object) bool {
	volume, _ := h.cluster.Get(kinds.PersistentVolume, "", claim.Spec.VolumeName).(*v1.PersistentVolume)
	return volume != nil && slices.ContainsFunc(nodes, func(node kinds.Object) bool {
		return !kube.IsDown(node.(*v1.Node)) && storagehelpers.CheckNodeAffinity(volume, node.GetLabels()) == nil
	})
}

// checkNode holds a fix to the labels and taints that are not its to change.
func (h harmCheck) checkNode(was *v1.Node, nodes []kinds.Object) {
	now := h.cluster.Get(kinds.Node, "", was.Name).(*v1.Node)
	for _, key := range []string{capacityType, v1.LabelTopologyZone, v1.LabelHostname} {
		if now.Labels[key] != was.Labels[key] {
			h.fail("it changes the label %s of %s, which states a fact", key, was.Name)
		}
	}
	if disk := now.Labels["disk"]; h.first && len(h.later) > 0 && disk != was.Labels["disk"] && !slices.ContainsFunc(h.later[0].Steps, labelsANode) && slices.ContainsFunc(nodes, func(node kinds.Object) bool {
		other, has := node.GetLabels()["disk"]
		return has && other != disk
	}) {
		h.fail("it comes first, and labels %s with a key that has other values", was.Name)
	}
}

func labelsANode(step string) bool { return strings.HasPrefix(step, "kubectl label node") }
