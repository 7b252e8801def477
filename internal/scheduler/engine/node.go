package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// A node is everything that goes by one node name. Pods and storage objects can name
// a node that does not exist; it then has no object and is in no layout.
type node struct {
	name string
	obj  *corev1.Node
	// index is the node's place in the layout, while there is one and the node has an object.
	index int
	// version counts the changes to the node and its pods.
	version uint64

	allocatable, used amounts
	pods              []*Pod
	sorted            bool  // pods is in order of importance
	lowestPriority    int32 // of pods
	nominees          []*Pod

	csi         *storagev1.CSINode
	lowestLimit int // of the drivers in csi, if it is set
	attachments map[string]*storagev1.VolumeAttachment
	volumes     int // of its pods, that might count against an attachment limit
}

func (e *Engine) node(name string) *node {
	n := e.nodes[name]
	if n == nil {
		n = &node{name: name, lowestPriority: math.MaxInt32}
		e.nodes[name] = n
	}
	return n
}

// forgetIfUnused drops a node that nothing names any more.
func (e *Engine) forgetIfUnused(n *node) {
	if n.obj == nil && n.csi == nil && len(n.pods)+len(n.nominees)+len(n.attachments) == 0 {
		delete(e.nodes, n.name)
	}
}

// setNode outdates no more than the change calls for: a heartbeat outdates nothing.
func (e *Engine) setNode(name string, obj *corev1.Node) {
	n := e.node(name)
	old := n.obj
	n.obj = obj
	e.setImages(n, old, obj)
	switch {
	case obj == nil:
		if old != nil {
			e.present = without(e.present, n)
			e.dropLayout()
			e.fire(&e.triggers.cluster)
		}
		e.forgetIfUnused(n)
		return
	case old == nil:
		e.present = append(e.present, n)
		e.dropLayout()
		e.fire(&e.triggers.cluster)
	case !maps.Equal(old.Labels, obj.Labels):
		e.dropLayout()
		e.fire(&e.triggers.cluster)
	case !admitsAlike(old, obj):
		if e.layout != nil {
			e.layout.taints = nil
		}
		e.outdateAttempts(&e.triggers.cluster)
	}
	if allocatable := e.resources.allocatable(obj); !slices.Equal(allocatable, n.allocatable) {
		n.allocatable = allocatable
		e.usageChanged(n)
		e.fire(&e.triggers.cluster)
	}
}

func admitsAlike(a, b *corev1.Node) bool {
	sameTaint := func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return a.Spec.Unschedulable == b.Spec.Unschedulable &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, sameTaint) &&
		slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures)
}

func (n *node) add(p *Pod) {
	n.pods = append(n.pods, p)
	n.sorted = false
	n.lowestPriority = min(n.lowestPriority, p.shape.priority)
	n.used.add(p.shape.requests.held, 1)
	n.volumes += p.volumes
}

func (n *node) remove(p *Pod) {
	n.pods = without(n.pods, p)
	if p.shape.priority == n.lowestPriority {
		n.lowestPriority = math.MaxInt32
		for _, other := range n.pods {
			if n.lowestPriority = min(n.lowestPriority, other.shape.priority); n.lowestPriority == p.shape.priority {
				break
			}
		}
	}
	n.used.add(p.shape.requests.held, -1)
	n.volumes -= p.volumes
}

// byImportance returns the node's own slice of pods, most important first.
func (n *node) byImportance() []*Pod {
	if !n.sorted {
		slices.SortFunc(n.pods, compareImportance)
		n.sorted = true
	}
	return n.pods
}

// compareImportance puts higher priority first, then the earlier start. Upstream leaves
// the rest to chance; names make it repeatable.
func compareImportance(a, b *Pod) int {
	if c := cmp.Or(cmp.Compare(b.shape.priority, a.shape.priority), cmp.Compare(a.started, b.started)); c != 0 {
		return c
	}
	return compareNames(a, b)
}

func compareNames(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.obj.Namespace, b.obj.Namespace), cmp.Compare(a.obj.Name, b.obj.Name))
}

// PodsOn returns the pods that are bound to the node or reserved on it, most important first.
func (e *Engine) PodsOn(nodeName string) []*Pod {
	if n := e.nodes[nodeName]; n != nil {
		return slices.Clone(n.byImportance())
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
