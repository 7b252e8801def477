package candidates

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// The actions for a volume that cannot be used on the pod's node.
const (
	ExtendDriver fix.Action = "ExtendDriver"
	ShareNode    fix.Action = "ShareNode"
)

// forMissingDriver lets a driver's DaemonSet onto the node. The simulation runs no driver, so further steps register it as it would itself.
func forMissingDriver(p *problem.Problem) []fix.Candidate {
	d := p.MissingDriver()
	if d == nil || len(d.Taints) == 0 || d.Deselected {
		return nil
	}
	registration, ok := registerLikeNeighbours(p, d)
	if !ok {
		return nil
	}
	var taints []string
	for _, taint := range d.Taints {
		taints = append(taints, taint.ToString())
	}
	ref, node := kube.RefOf(d.DaemonSet), p.Nodes.Short(d.Node.Name)
	c := fix.EditSpec(ref, fmt.Sprintf("let %s tolerate %s, so that the driver runs on %s", phrase.Object(ref), phrase.Some(taints), node),
		fix.Loses("the driver's pods restart one by one, and take some room on %s", node), func(spec *v1.PodSpec) {
			for _, taint := range d.Taints {
				spec.Tolerations = append(spec.Tolerations, v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists, Effect: taint.Effect})
			}
		})
	c.Finish = registration
	return []fix.Candidate{fix.Single(ExtendDriver.On(d.Name, d.Node.Name), fix.CostUndo, c)}
}

// registerLikeNeighbours gives the node the driver and the topology that the other nodes of its zone have. It fails unless they all agree.
func registerLikeNeighbours(p *problem.Problem, d *problem.MissingDriver) (steps []fix.Command, ok bool) {
	const remark = "the driver does this itself"
	var entry *storagev1.CSINodeDriver
	topology := map[string]string{}
	for _, node := range lists.Filter(p.Nodes.All, func(node *v1.Node) bool { return kube.ZoneOf(node) == kube.ZoneOf(d.Node) }) {
		other := lookup.Get[*storagev1.CSINode](p.Cluster, "", node.Name)
		if other == nil || provision.Lacks(other, d.Name) {
			continue
		}
		for _, driver := range lists.Filter(other.Spec.Drivers, func(driver storagev1.CSINodeDriver) bool { return driver.Name == d.Name }) {
			entry = &driver
			for _, key := range driver.TopologyKeys {
				if known, seen := topology[key]; seen && known != node.Labels[key] || node.Labels[key] == node.Name {
					return nil, false
				}
				topology[key] = node.Labels[key]
			}
		}
	}
	own := lookup.Get[*storagev1.CSINode](p.Cluster, "", d.Node.Name)
	if entry == nil || own == nil {
		return nil, false
	}
	entry.NodeID = d.Node.Name
	spec, err := json.Marshal(storagev1.CSINodeSpec{Drivers: append(slices.Clip(own.Spec.Drivers), *entry)})
	steps = []fix.Command{{Verb: "patch csinode", Names: []string{own.Name}, Args: []string{"--type=merge", "-p", `{"spec":` + string(spec) + "}"}, Remark: remark}}
	for _, key := range slices.Sorted(maps.Keys(topology)) {
		if !labels.Set(d.Node.Labels).Has(key) {
			steps = append(steps, fix.Command{Verb: "label node", Names: []string{own.Name}, Args: []string{key + "=" + topology[key]}, Remark: remark})
		}
	}
	return steps, err == nil
}

// forSharedDisk keeps the replicas of a Deployment on the one node that can have their disk.
func forSharedDisk(p *problem.Problem) []fix.Candidate {
	err, ok := errors.AsType[*sim.MultiAttachError](p.Err)
	deployment, isDeployment := p.Workload.Object.(*appsv1.Deployment)
	if !ok || !isDeployment || err.NodeDown || p.Workload.Wanted < 2 {
		return nil
	}
	term := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: deployment.Spec.Selector}
	return []fix.Candidate{fix.Single(ShareNode.On(), fix.CostRelax+5, fix.Change{
		Does:    "keep the replicas on one node with a pod affinity, and switch to the Recreate strategy",
		GivesUp: fix.Loses("all the replicas go down with that node and in every rollout, and the program must cope with shared files"),
		Target:  p.Workload.Ref, Edit: func(obj kinds.Object) {
			spec := &obj.(*appsv1.Deployment).Spec
			spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
			affinity := cmp.Or(spec.Template.Spec.Affinity, &v1.Affinity{})
			affinity.PodAffinity = cmp.Or(affinity.PodAffinity, &v1.PodAffinity{})
			required := &affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			*required, spec.Template.Spec.Affinity = append(*required, term), affinity
		},
	})}
}

// waitsForOwnDisk reports whether an old pod of the workload has a disk that the new one cannot share.
func waitsForOwnDisk(p *problem.Problem) bool {
	if err, ok := errors.AsType[*sim.MultiAttachError](p.Err); ok {
		return slices.ContainsFunc(err.Users, p.IsOldPod)
	}
	return p.Fit != nil && slices.ContainsFunc(problem.OnePerClass(p.Fit.Misses), func(m *problem.Miss) bool {
		b := m.First(engine.VolumeInUse)
		return b != nil && slices.ContainsFunc(problem.Objects(b.Pods), p.IsOldPod)
	})
}
