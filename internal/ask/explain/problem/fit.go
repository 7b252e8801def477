package problem

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// A Fit is what the engine says about one pod on every node, arranged by how near each comes to taking it.
type Fit struct {
	// General stand in the way whatever the node.
	General  []engine.Blocker
	Verdicts []engine.Verdict
	// Misses are the nodes that do not fit, nearest first. Groups are the same, gathered by their blockers.
	Misses []*Miss
	Groups [][]*Miss
}

// A Miss is a node that does not take the pod.
type Miss struct {
	Node     string
	Blockers []engine.Blocker
	// Ineligible means that the pod is meant for another node, as a DaemonSet's is.
	Ineligible bool
	distance   float64
}

// FitOf asks the engine about one of the cluster's pods.
func FitOf(c *sim.Cluster, pod *v1.Pod) *Fit {
	x := c.Engine().Explain(c.Handle(pod.Namespace, pod.Name))
	if name := pod.Spec.NodeName; name != "" && !kube.IsRunning(pod) {
		keepKubeletChecks(x.Nodes, name)
	}
	return NewFit(x, pod)
}

// keepKubeletChecks rewrites the verdicts for a pod that names its node. Such a pod skips the
// scheduler, so only the rules that the node's kubelet checks can stop it.
func keepKubeletChecks(verdicts []engine.Verdict, name string) {
	for i, v := range verdicts {
		blockers := []engine.Blocker{{Rule: engine.NodeName, Kind: engine.OtherNodeNamed, Detail: "the pod names the node " + name}}
		if v.Node == name {
			blockers = lists.Filter(v.Blockers, func(b engine.Blocker) bool {
				return b.Rule == engine.NodeResourcesFit || b.Rule == engine.NodeAffinity || b.Rule == engine.NodePorts ||
					b.Taint != nil && b.Taint.Effect == v1.TaintEffectNoExecute
			})
		}
		verdicts[i] = engine.Verdict{Node: v.Node, Fits: len(blockers) == 0, Blockers: blockers}
	}
}

// NewFit arranges the engine's explanation of a pod.
func NewFit(x engine.Explanation, pod *v1.Pod) *Fit {
	f := &Fit{General: x.Blockers, Verdicts: x.Nodes}
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && owner.Kind == kinds.DaemonSet.Name
	for _, v := range x.Nodes {
		if v.Fits || len(v.Blockers) == 0 {
			continue
		}
		m := &Miss{Node: v.Node, Blockers: v.Blockers}
		if m.Has(engine.Cordoned) {
			// A cordon and the taint that it brings are one obstacle.
			m.Blockers = lists.Filter(m.Blockers, func(b engine.Blocker) bool { return b.Taint == nil || b.Taint.Key != v1.TaintNodeUnschedulable })
		}
		if pin := m.First(engine.OtherNodeNamed, engine.NodeAffinityName); pin != nil && (daemon || pin.Kind == engine.OtherNodeNamed) {
			m.Blockers, m.Ineligible, m.distance = []engine.Blocker{*pin}, true, 100
		}
		for i := range m.Blockers {
			m.distance += distanceOf(&m.Blockers[i])
		}
		f.Misses = append(f.Misses, m)
	}
	slices.SortStableFunc(f.Misses, func(a, b *Miss) int { return cmp.Compare(a.distance, b.distance) })
	f.Groups = lists.GroupBy(f.Misses, (*Miss).signature)
	return f
}

// Eligible returns the misses, less the nodes that the pod is not meant for.
func (f *Fit) Eligible() []*Miss {
	return lists.Filter(f.Misses, func(m *Miss) bool { return !m.Ineligible })
}

// NodesWithout names the eligible misses that have no blocker of these kinds.
func (f *Fit) NodesWithout(unwanted ...engine.BlockerKind) []string {
	return NodeNames(lists.Filter(f.Eligible(), func(m *Miss) bool { return !m.Has(unwanted...) }))
}

// Distance is how far the pod is from fitting the nearest node.
func (f *Fit) Distance() (distance float64) {
	for i := range f.General {
		distance += distanceOf(&f.General[i])
	}
	if len(f.Misses) > 0 {
		distance += f.Misses[0].distance
	}
	return distance
}

// signature is equal for nodes whose blockers have the same identities.
func (m *Miss) signature() string {
	ids := make([]string, len(m.Blockers))
	for i := range m.Blockers {
		ids[i] = Identity(&m.Blockers[i])
	}
	return strings.Join(ids, "\n")
}

// First returns the node's first blocker of one of the kinds, or nil.
func (m *Miss) First(wanted ...engine.BlockerKind) *engine.Blocker {
	for i := range m.Blockers {
		if slices.Contains(wanted, m.Blockers[i].Kind) {
			return &m.Blockers[i]
		}
	}
	return nil
}

// Has reports whether the node has a blocker of one of the kinds.
func (m *Miss) Has(wanted ...engine.BlockerKind) bool { return m.First(wanted...) != nil }

// Like returns the node's blocker with the identity of b, or nil.
func (m *Miss) Like(b *engine.Blocker) *engine.Blocker {
	for i := range m.Blockers {
		if own := &m.Blockers[i]; own.Kind == b.Kind && Identity(own) == Identity(b) {
			return own
		}
	}
	return nil
}

// NodeNames returns the names of the nodes.
func NodeNames(misses []*Miss) []string {
	names := make([]string, len(misses))
	for i, m := range misses {
		names[i] = m.Node
	}
	return names
}

// Objects returns the pods behind the engine's handles.
func Objects(handles []*engine.Pod) []*v1.Pod {
	pods := make([]*v1.Pod, len(handles))
	for i, handle := range handles {
		pods[i] = handle.Object()
	}
	return pods
}
