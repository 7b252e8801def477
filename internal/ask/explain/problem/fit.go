package problem

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/lists"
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
	Node   string
	Labels map[string]string
	*Class
}

// WorkersFirst yields the misses in order, but those of the control plane last.
func WorkersFirst(misses []*Miss) iter.Seq[*Miss] {
	return func(yield func(*Miss) bool) {
		for _, controlPlane := range []bool{false, true} {
			for _, m := range misses {
				if kube.IsControlPlane(m.Labels) == controlPlane && !yield(m) {
					return
				}
			}
		}
	}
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
	elsewhere := []engine.Blocker{{Rule: engine.NodeName, Kind: engine.OtherNodeNamed, Detail: "the pod names the node " + name}}
	for i, v := range verdicts {
		blockers := elsewhere
		if v.Node == name {
			blockers = lists.Filter(v.Blockers, func(b engine.Blocker) bool {
				return b.Rule == engine.NodeResourcesFit || b.Rule == engine.NodeAffinity || b.Rule == engine.NodePorts ||
					b.Taint != nil && b.Taint.Effect == v1.TaintEffectNoExecute
			})
		}
		verdicts[i] = engine.Verdict{Node: v.Node, Labels: v.Labels, Fits: len(blockers) == 0, Blockers: blockers}
	}
}

// NewFit arranges the engine's explanation of a pod.
func NewFit(x engine.Explanation, pod *v1.Pod) *Fit {
	f := &Fit{General: x.Blockers, Verdicts: x.Nodes}
	owner := metav1.GetControllerOfNoCopy(pod)
	daemon := owner != nil && owner.Kind == kinds.DaemonSet.Name
	misses := make([]Miss, 0, len(x.Nodes))
	var classes []*Class
	byBlockers := map[*engine.Blocker]*Class{}
	for i := range x.Nodes {
		v := &x.Nodes[i]
		if v.Fits || len(v.Blockers) == 0 {
			continue
		}
		c := byBlockers[&v.Blockers[0]]
		if c == nil {
			c = newClass(v.Blockers, daemon)
			c.number, classes, byBlockers[&v.Blockers[0]] = len(classes), append(classes, c), c
		}
		misses = append(misses, Miss{v.Node, v.Labels, c})
	}
	f.Misses = nearestFirst(misses, classes)
	f.Groups = GroupBy(f.Misses, func(c *Class) string { return c.signature })
	return f
}

// nearestFirst keeps the order of the nodes that are equally near. It sorts only the classes, and then counts the nodes into place.
func nearestFirst(misses []Miss, classes []*Class) []*Miss {
	distances := make([]float64, len(classes))
	for i, c := range classes {
		distances[i] = c.distance
	}
	slices.Sort(distances)
	ranks, next := make([]int, len(classes)), make([]int, len(classes)+1)
	for i, c := range classes {
		ranks[i], _ = slices.BinarySearch(distances, c.distance)
	}
	for _, m := range misses {
		next[ranks[m.number]+1]++
	}
	for rank := range classes {
		next[rank+1] += next[rank]
	}
	sorted := make([]*Miss, len(misses))
	for i := range misses {
		place := &next[ranks[misses[i].number]]
		sorted[*place] = &misses[i]
		*place++
	}
	return sorted
}

// Eligible returns the misses, less the nodes that the pod is not meant for.
func (f *Fit) Eligible() []*Miss {
	return Where(f.Misses, func(c *Class) bool { return !c.Ineligible })
}

// NodesWithout names the eligible misses that have no blocker of these kinds.
func (f *Fit) NodesWithout(unwanted ...engine.BlockerKind) []string {
	return NodeNames(Where(f.Misses, func(c *Class) bool { return !c.Ineligible && !c.Has(unwanted...) }))
}

// FitsCordonedNode reports whether nothing but a cordon keeps the pod off some node.
func (f *Fit) FitsCordonedNode() bool {
	return len(f.General) == 0 && slices.ContainsFunc(f.Groups, func(group []*Miss) bool {
		return len(group[0].Blockers) == 1 && group[0].Has(engine.Cordoned)
	})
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
