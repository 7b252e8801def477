package lookup

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/sim"
)

// Nodes are the nodes that a cluster had at one moment. They do not follow what later trials do to it.
type Nodes struct {
	All    []*v1.Node // in order of name
	labels labelindex.Values
	suffix *string
}

// NodesOf returns the cluster's nodes as they are now.
func NodesOf(c *sim.Cluster) *Nodes { return &Nodes{All: List[*v1.Node](c, "")} }

// Get returns the node of this name, or nil.
func (n *Nodes) Get(name string) *v1.Node {
	if i, ok := slices.BinarySearchFunc(n.All, name, func(node *v1.Node, name string) int { return strings.Compare(node.Name, name) }); ok {
		return n.All[i]
	}
	return nil
}

// Labels returns the labels that the nodes have.
func (n *Nodes) Labels() labelindex.Values {
	if n.labels == nil {
		n.labels = labelindex.Values{}
		for _, node := range n.All {
			for key, value := range node.Labels {
				n.labels.Add(key, value)
			}
		}
	}
	return n.labels
}
