package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// A node is everything that goes by one node name. Pods and other objects can name
// a node that does not exist; it then has no object and is in no layout.
type node struct {
	name string
	obj  *corev1.Node
	// index is the node's place in the layout, while there is one and the node has an object.
	index int
	// version is new after each change to the node, its pods or their budgets. No two nodes ever have the same.
	version uint64
	// labelledAt is the engine's generation since which the node has been there with these labels.
	labelledAt uint64
	// tieBreak decides between nodes where preemption costs the same.
	tieBreak uint64
	// awaitsTest means that it is among the triggers' changedNodes.
	awaitsTest bool

	allocatable, used amounts
	pods              []*Pod
	sorted            bool  // pods is in order of importance
	lowestPriority    int32 // of pods
	nominees          []*Pod

	// references counts the objects, other than pods, for which a rule keeps something in nodeState.
	references int
	nodeState
}

func (e *Engine) node(name string) *node {
	n := e.nodes[name]
	if n == nil {
		n = &node{name: name, tieBreak: e.tieBreak(name), lowestPriority: math.MaxInt32}
		e.nodes[name] = n
	}
	return n
}

func (e *Engine) renew(n *node) {
	e.version++
	n.version = e.version
}

// forgetIfUnused drops a node that nothing names any more.
func (e *Engine) forgetIfUnused(n *node) {
	if n.obj == nil && len(n.pods)+len(n.nominees)+n.references == 0 {
		delete(e.nodes, n.name)
	}
}

// NodeChanged reports whether two versions of a node differ in anything that decides which pods fit there.
func (e *Engine) NodeChanged(old, next *corev1.Node) bool {
	return !maps.Equal(old.Labels, next.Labels) ||
		slices.ContainsFunc(e.rules.nodeFields, func(f *nodeField) bool { return !f.onlyScored && !f.equal(old, next) })
}

// setNode outdates no more than the change calls for: a heartbeat outdates nothing.
func (e *Engine) setNode(name string, obj *corev1.Node) {
	n := e.node(name)
	defer e.forgetIfUnused(n)
	old := n.obj
	switch {
	case old == obj:
		return
	case old == nil:
		e.present = append(e.present, n)
	case obj == nil:
		e.present = without(e.present, n)
	}
	comesOrGoes := old == nil || obj == nil
	var relabelled []string
	if !comesOrGoes {
		relabelled = differingKeys(old.Labels, obj.Labels)
	}
	if comesOrGoes || e.layout.keepsAnyOf(relabelled) {
		e.countPodsOn(n, -1)
		n.obj = obj
		e.patchLayout(n, old)
		e.countPodsOn(n, 1)
	}
	n.obj = obj

	outdates := comesOrGoes || len(relabelled) > 0
	bearsOnFit := outdates
	for _, f := range e.rules.nodeFields {
		if !comesOrGoes && f.equal(old, obj) {
			continue
		}
		if f.update != nil {
			f.update(e, n, old)
		}
		outdates, bearsOnFit = outdates || !f.readOnUse, bearsOnFit || !f.onlyScored
	}
	if outdates {
		e.generation++
		if e.layout != nil {
			e.layout.nodeChanges++
		}
	}
	if comesOrGoes || len(relabelled) > 0 {
		n.labelledAt = e.generation
	}
	if bearsOnFit {
		e.fireForNode(n, old, relabelled)
	}
}

func differingKeys(a, b map[string]string) (keys []string) {
	for key, value := range a {
		if other, ok := b[key]; !ok || other != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, ok := a[key]; !ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func (e *Engine) countPodsOn(n *node, by int) {
	for _, p := range n.pods {
		e.count(p, by)
	}
}

func (n *node) add(p *Pod) {
	n.pods = append(n.pods, p)
	n.sorted = false
	n.lowestPriority = min(n.lowestPriority, p.shape.priority)
	n.used.add(p.shape.requests.held, 1)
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
}

func (n *node) recountUsed() {
	n.used = nil
	for _, p := range n.pods {
		n.used.add(p.shape.requests.held, 1)
	}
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
