package step

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// machines are what a roll's --like stands for in each zone.
type machines struct {
	s      *session
	named  nodeModel
	byZone map[string]nodeModel
}

// machinesLike also takes an instance type, since the zone of the type that is named does not count.
func (s *session) machinesLike(name string) (*machines, error) {
	model, err := s.findModel(name)
	catalog := s.NodeTypes()
	if i := slices.IndexFunc(catalog, func(t nodetype.Type) bool { return t.Node.Labels[v1.LabelInstanceTypeStable] == name }); i >= 0 && err != nil {
		model, err = s.modelOfType(catalog[i]), nil
	}
	if err != nil {
		return nil, err
	}
	return &machines{s, model, map[string]nodeModel{zoneOf(model.node): model}}, nil
}

// beside returns the machine in the zone of a node.
func (m *machines) beside(old *v1.Node) nodeModel {
	zone := zoneOf(old)
	if zone == "" {
		return m.named
	}
	if model, known := m.byZone[zone]; known {
		return model
	}
	model := m.named
	model.node = model.node.DeepCopy()
	moveToZone(model.node, zone, old)
	if model.isType && zoneOf(m.named.node) != "" {
		isThere := func(node *v1.Node) bool { _, same := nodetype.Catalog{{Node: model.node}}.TypeOf(node); return same }
		if t, offered := m.s.NodeTypes().TypeOf(model.node); offered {
			model = m.s.modelOfType(t)
		} else if !slices.ContainsFunc(m.s.nodes(), isThere) {
			m.s.Warn("type in zone", zone, fmt.Sprintf("the roll keeps each node in its zone, so it takes %s to be sold in a zone where --node-types lacks it: %s", m.named.node.Name, zone))
		}
	}
	m.byZone[zone] = model
	return model
}

// replacement returns the node that takes the place of another: the new machine, with the pool's own labels and taints.
// m may be nil, for the same machine.
func (m *machines) replacement(old nodeModel, name string) (*v1.Node, nodeModel) {
	same := nodetype.Like(old.node, name)
	if m == nil {
		return same, old
	}
	model := m.beside(old.node)
	node := nodetype.Like(model.node, name)
	maps.DeleteFunc(same.Labels, func(key, _ string) bool { return describesMachine(key, node) })
	// Another node's taints and other labels are those of its pool. A type's come with the machine, as a GPU's do.
	if !model.isType {
		node.Spec.Taints = nil
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return !describesMachine(key, node) })
	}
	node.Labels = labels.Merge(node.Labels, same.Labels)
	node.Spec.Taints = append(same.Spec.Taints, slices.DeleteFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return slices.ContainsFunc(same.Spec.Taints, matching(taint))
	})...)
	if model.drivers == nil {
		model.drivers = old.drivers
	}
	return node, model
}

// hardwareLabels are the beginnings of the keys under which clouds and agents describe a node's hardware.
var hardwareLabels = []string{
	v1.LabelInstanceTypeStable, v1.LabelInstanceType, "karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-", "karpenter.azure.com/sku-",
	"karpenter.kwok.sh/instance-", "cloud.google.com/machine-family", "cloud.google.com/gke-accelerator", "kubernetes.azure.com/accelerator",
	"k8s.amazonaws.com/accelerator", "nvidia.com/", "feature.node.kubernetes.io/",
}

// platformLabels are those of the old node unless the new machine has its own. A type that leaves them out fits any.
var platformLabels = []string{
	v1.LabelArchStable, v1.LabelOSStable, "beta.kubernetes.io/arch", "beta.kubernetes.io/os", "karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType",
}

// describesMachine reports whether a label is for the new machine to give, and not for the pool.
func describesMachine(key string, machine *v1.Node) bool {
	return slices.ContainsFunc(hardwareLabels, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) ||
		slices.Contains(platformLabels, key) && machine.Labels[key] != ""
}
