package problem

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// A MissingDriver is a storage driver that the pod's volume needs, and that is not on a node which would otherwise do.
type MissingDriver struct {
	Name, Claim string
	Node        *v1.Node
	// DaemonSet runs the driver on other nodes, or is nil. Taints are those of the node that it does not tolerate.
	DaemonSet *appsv1.DaemonSet
	Taints    []v1.Taint
	// Deselected means that the DaemonSet's own selection leaves the node out.
	Deselected bool
}

// MissingDriver returns the one that holds the pod up, or nil.
func (p *Problem) MissingDriver() *MissingDriver {
	d := p.findMissingDriver()
	if d == nil {
		return nil
	}
	if d.DaemonSet = p.daemonSetOf(d.Name); d.DaemonSet != nil {
		spec := &d.DaemonSet.Spec.Template.Spec
		d.Taints = lists.Filter(d.Node.Spec.Taints, func(taint v1.Taint) bool {
			return taint.Effect != v1.TaintEffectPreferNoSchedule && !IsConditionTaint(&taint) && !kube.Tolerates(spec.Tolerations, &taint)
		})
		selected, _ := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(d.Node) // A selector that is not valid selects nothing.
		d.Deselected = !selected
	}
	return d
}

func (p *Problem) findMissingDriver() *MissingDriver {
	if err, ok := errors.AsType[*sim.MissingDriverError](p.Err); ok && p.Nodes.Get(err.Node) != nil {
		return &MissingDriver{Name: err.Driver, Claim: err.Claim, Node: p.Nodes.Get(err.Node)}
	}
	if p.Fit == nil {
		return nil
	}
	// The driver gives a node the topology labels that its volumes ask for, so without it the node seems to be elsewhere.
	for _, m := range Where(p.Fit.Misses, func(c *Class) bool { return len(c.Blockers) == 1 && c.Has(engine.VolumeElsewhere) }) {
		volume, node := lookup.Get[*v1.PersistentVolume](p.Cluster, "", m.Blockers[0].Volume), p.Nodes.Get(m.Node)
		if volume != nil && volume.Spec.CSI != nil && node != nil && lacksTopologyLabel(node, volume) &&
			provision.Lacks(lookup.Get[*storagev1.CSINode](p.Cluster, "", m.Node), volume.Spec.CSI.Driver) {
			return &MissingDriver{Name: volume.Spec.CSI.Driver, Claim: m.Blockers[0].Claim, Node: node}
		}
	}
	return nil
}

func lacksTopologyLabel(node *v1.Node, volume *v1.PersistentVolume) bool {
	affinity := volume.Spec.NodeAffinity
	return affinity != nil && affinity.Required != nil && slices.ContainsFunc(affinity.Required.NodeSelectorTerms, func(term v1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool { return !labels.Set(node.Labels).Has(r.Key) })
	})
}

// daemonSetOf finds a driver's DaemonSet by the folder of its socket, which has the driver's name, or else by its own name.
func (p *Problem) daemonSetOf(driver string) *appsv1.DaemonSet {
	all := lookup.List[*appsv1.DaemonSet](p.Cluster, "")
	found := lists.Filter(all, func(ds *appsv1.DaemonSet) bool {
		return slices.ContainsFunc(ds.Spec.Template.Spec.Volumes, func(v v1.Volume) bool { return v.HostPath != nil && strings.Contains(v.HostPath.Path, driver) })
	})
	if len(found) == 0 {
		own := lists.Filter(suggest.Words(driver), func(word string) bool { return word != "csi" })
		found = lists.Filter(all, func(ds *appsv1.DaemonSet) bool {
			words := suggest.Words(ds.Name)
			return len(own) > 0 && slices.Contains(words, "csi") && slices.Contains(words, own[0])
		})
	}
	if len(found) == 0 {
		return nil
	}
	// A chart may have a second one for Windows, which has no pods.
	return slices.MaxFunc(found, func(a, b *appsv1.DaemonSet) int {
		wa, _ := p.Cluster.Workload(kube.RefOf(a))
		wb, _ := p.Cluster.Workload(kube.RefOf(b))
		return cmp.Compare(wa.Running, wb.Running)
	})
}
