// Package nodetype says what a new node of some kind would be like, what it costs, and which nodes are of one kind.
package nodetype

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Type is a kind of node that can be bought, in one zone.
type Type struct {
	// Node has its name, labels, taints and size. It must not be changed.
	Node *v1.Node
	// Price is nil if it is not known.
	Price *Price
}

// A Catalog is the types that --node-types names, in the order of their file. Either all have a price or none does.
type Catalog []Type

// Named returns the type with a name.
func (c Catalog) Named(name string) (Type, bool) {
	if i := slices.IndexFunc(c, func(t Type) bool { return t.Node.Name == name }); i >= 0 {
		return c[i], true
	}
	return Type{}, false
}

// Like returns a fresh node from model's pool: its size, labels and taints, but not its images, its conditions or its transient taints.
func Like(model *v1.Node, name string) *v1.Node {
	model = model.DeepCopy()
	node := kinds.Node.New().(*v1.Node)
	node.Name, node.Labels = name, maps.Clone(model.Labels)
	for key := range model.Labels {
		if namesNode(model, key) {
			node.Labels[key] = name
		}
	}
	if price, ok := model.Annotations[PriceAnnotation]; ok {
		node.Annotations = map[string]string{PriceAnnotation: price}
	}
	node.Spec.Taints = LastingTaints(model)
	node.Status = v1.NodeStatus{
		Capacity: model.Status.Capacity, Allocatable: model.Status.Allocatable, NodeInfo: model.Status.NodeInfo,
		Features: model.Status.Features, DeclaredFeatures: model.Status.DeclaredFeatures, RuntimeHandlers: model.Status.RuntimeHandlers,
	}
	return node
}

// namesNode reports whether a label is the hostname, or a storage driver's own copy of it.
func namesNode(node *v1.Node, key string) bool {
	own := key == v1.LabelHostname || strings.HasSuffix(key, "hostname") || strings.HasSuffix(key, "/node") || strings.HasSuffix(key, "/nodename")
	hostname, hasHostname := node.Labels[v1.LabelHostname]
	return own && (node.Labels[key] == node.Name || hasHostname && node.Labels[key] == hostname)
}

// LastingTaints returns those that a new node of the same pool would have too.
func LastingTaints(node *v1.Node) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), isTransient)
}

// isTransient reports whether a controller put the taint there for the state that one node is in.
func isTransient(taint v1.Taint) bool {
	return kube.IsTerminationTaint(&taint) || kube.IsStartupTaint(&taint) || slices.Contains([]string{
		v1.TaintNodeNotReady, v1.TaintNodeUnreachable, v1.TaintNodeUnschedulable, v1.TaintNodeMemoryPressure, v1.TaintNodeDiskPressure,
		v1.TaintNodePIDPressure, v1.TaintNodeNetworkUnavailable, v1.TaintNodeOutOfService,
		"node.cloudprovider.kubernetes.io/uninitialized", "node.cloudprovider.kubernetes.io/shutdown",
		"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "karpenter.sh/disrupted",
	}, taint.Key)
}
