package randompools

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// NodePoolLabel names the pool of a node.
const NodePoolLabel = "karpenter.sh/nodepool"

// StartupTaint is the only startup taint of any pool. Whoever runs a case must remove it, as an agent on the node would.
var StartupTaint = v1.Taint{Key: "example.com/starting", Effect: v1.TaintEffectNoSchedule}

type (
	operator    = v1.NodeSelectorOperator
	requirement = v1.NodeSelectorRequirement
)

const (
	in           = v1.NodeSelectorOpIn
	notIn        = v1.NodeSelectorOpNotIn
	exists       = v1.NodeSelectorOpExists
	doesNotExist = v1.NodeSelectorOpDoesNotExist
	above        = v1.NodeSelectorOpGt
	below        = v1.NodeSelectorOpLt
	// Only a pool can have these.
	atLeast operator = "Gte"
	atMost  operator = "Lte"
)

func require(key string, o operator, values ...string) requirement {
	return requirement{Key: key, Operator: o, Values: values}
}

type pool struct {
	name         string
	requirements []requirement
	labels       map[string]string
	taints       []v1.Taint
	limits       v1.ResourceList
	weight       int
}

// addPool adds a NodePool that never takes a node away.
func (g *generator) addPool(p pool) {
	node := map[string]any{
		"nodeClassRef": map[string]string{"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"},
		"requirements": append(p.requirements, require(capacityTypeLabel, in, "on-demand")),
	}
	if len(p.taints) > 0 {
		node["taints"] = p.taints
	}
	if g.sometimes(4, startupTaint) {
		node["startupTaints"] = []v1.Taint{StartupTaint}
	}
	spec := map[string]any{
		"disruption": map[string]string{"consolidateAfter": "Never"},
		"template":   map[string]any{"metadata": metav1.ObjectMeta{Labels: p.labels}, "spec": node},
	}
	if p.limits != nil {
		spec["limits"] = p.limits
	}
	if p.weight > 0 {
		spec["weight"] = p.weight
	}
	g.Objects = append(g.Objects, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": map[string]any{"name": p.name}, "spec": spec,
	}})
}

// addPoolNodes adds nodes that a pool has bought earlier. The labels are those that its requirements leave open.
func (g *generator) addPoolNodes(p pool, count int, model *v1.Node, chosen map[string]string) {
	labels := map[string]string{NodePoolLabel: p.name, "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"}
	maps.Copy(labels, p.labels)
	maps.Copy(labels, chosen)
	for i := range count {
		g.use(existingNodes)
		g.addNode(fmt.Sprintf("%s-old-%d", p.name, i), model, labels, p.taints)
	}
}
