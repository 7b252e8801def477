package store

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// A Node is the record of a node's name: of the Node, if there is one, and of the pods that name it.
type Node struct {
	Name string
	Pods []*Pod // in no order

	Object    *v1.Node   // nil if there is no such Node
	Down      bool       // not Ready, so its kubelet neither starts nor stops pods
	NoExecute []v1.Taint // its taints with that effect
}

// Node returns the record of a name, or nil if no Node or pod has ever had it.
func (s *Store) Node(name string) *Node { return s.nodes[name] }

// Nodes yields every record, in no order.
func (s *Store) Nodes() iter.Seq[*Node] { return maps.Values(s.nodes) }

// Exists reports whether the cluster has the Node. The record may be nil.
func (n *Node) Exists() bool { return n != nil && n.Object != nil }

// SortedPods returns the node's pods, oldest first.
func (n *Node) SortedPods() []*Pod { return slices.SortedFunc(slices.Values(n.Pods), ByOrder) }

// NodesByName orders nodes.
func NodesByName(a, b *Node) int { return cmp.Compare(a.Name, b.Name) }

func (s *Store) recordNode(name string) *Node {
	n := s.nodes[name]
	if n == nil {
		n = &Node{Name: name}
		s.nodes[name] = n
	}
	return n
}

func (s *Store) linkNode(obj *v1.Node, in bool) {
	n := s.recordNode(obj.Name)
	if !in {
		*n = Node{Name: n.Name, Pods: n.Pods}
		return
	}
	n.Object, n.Down = obj, kube.IsDown(obj)
	for _, taint := range obj.Spec.Taints {
		if taint.Effect == v1.TaintEffectNoExecute {
			n.NoExecute = append(n.NoExecute, taint)
		}
	}
}

// moveToNode keeps a pod in the list of the node that it names.
func (s *Store) moveToNode(p *Pod) {
	name := ""
	if p.Object != nil {
		name = p.Object.Spec.NodeName
	}
	if n := p.Node; n != nil && n.Name != name {
		n.Pods, p.Node = onNode.remove(n.Pods, p), nil
	}
	if p.Node == nil && name != "" {
		n := s.recordNode(name)
		n.Pods, p.Node = onNode.add(n.Pods, p), n
	}
}
