package nodetype

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// machineLabels tell which machine a node is, where it is and how it is paid for.
var machineLabels = []string{
	v1.LabelInstanceTypeStable, v1.LabelInstanceType, v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelArchStable, v1.LabelOSStable,
	"karpenter.sh/capacity-type", "eks.amazonaws.com/capacityType", "cloud.google.com/gke-spot", "cloud.google.com/gke-provisioning",
	"kubernetes.azure.com/scalesetpriority",
}

// TypeOf returns the type that a node is one of: the same machine in the same zone, paid for in the same way.
// Where either does not name its instance type, their sizes are compared. Of several, the one that shares most labels wins.
func (c Catalog) TypeOf(node *v1.Node) (best Type, found bool) {
	most := 0
	for _, t := range c {
		if !sameMachine(t.Node, node) {
			continue
		}
		shared := 0
		for key, value := range t.Node.Labels {
			if own, ok := node.Labels[key]; ok && own == value {
				shared++
			} else if key != v1.LabelHostname {
				shared--
			}
		}
		if !found || shared > most {
			best, found, most = t, true, shared
		}
	}
	return best, found
}

func sameMachine(a, b *v1.Node) bool {
	for _, key := range machineLabels {
		if x, y := a.Labels[key], b.Labels[key]; x != "" && y != "" && x != y {
			return false
		}
	}
	if instanceType(a) != "" && instanceType(b) != "" {
		return instanceType(a) == instanceType(b)
	}
	return sizeOf(a, false) == sizeOf(b, false)
}

func instanceType(node *v1.Node) string {
	if name := node.Labels[v1.LabelInstanceTypeStable]; name != "" {
		return name
	}
	return node.Labels[v1.LabelInstanceType]
}

// sizeOf writes a node's allocatable as a key. Machines of one type differ a little in their bytes, which roughly leaves out.
func sizeOf(node *v1.Node, roughly bool) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
		amount := node.Status.Allocatable[name]
		if inBytes := name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage; !amount.IsZero() && (!roughly || !inBytes) {
			fmt.Fprintf(&b, "%s=%.0f,", name, kube.Thousandths(amount))
		}
	}
	return b.String()
}

// Alike reports whether a node of a type has the type's lasting taints, its size but for a few bytes, and its labels among those that matter.
func Alike(t, node *v1.Node, matters func(labelKey string) bool) bool {
	for _, one := range []*v1.Node{t, node} {
		for key := range one.Labels {
			a, inType := t.Labels[key]
			b, inNode := node.Labels[key]
			if key != v1.LabelHostname && !namesNode(one, key) && matters(key) && (a != b || inType != inNode) {
				return false
			}
		}
	}
	const slight = 0.02
	listed, own := t.Status.Allocatable.Memory().AsApproximateFloat64(), node.Status.Allocatable.Memory().AsApproximateFloat64()
	return math.Abs(listed-own) <= slight*listed && sizeOf(t, true) == sizeOf(node, true) && slices.Equal(taintKeys(t), taintKeys(node))
}

func taintKeys(node *v1.Node) (keys []string) {
	for _, taint := range LastingTaints(node) {
		keys = append(keys, "taint "+taint.ToString())
	}
	slices.Sort(keys)
	return keys
}

// A Group is nodes that are alike.
type Group struct {
	// Model stands for them all. It has the least memory, so that a node like it promises no more than any of them.
	Model *v1.Node
	Nodes []*v1.Node
}

// Groups sorts nodes into those that are the same machine, with the same lasting taints and the same labels among those
// that matter. A label that names the node never does. Groups and their nodes keep the order of the argument.
func Groups(nodes []*v1.Node, matters func(labelKey string) bool) []Group {
	var groups []Group
	positions := map[string]int{}
	for _, node := range nodes {
		key := signature(node, matters)
		i, seen := positions[key]
		if !seen {
			i, positions[key], groups = len(groups), len(groups), append(groups, Group{Model: node})
		}
		if groups[i].Nodes = append(groups[i].Nodes, node); node.Status.Allocatable.Memory().Cmp(*groups[i].Model.Status.Allocatable.Memory()) < 0 {
			groups[i].Model = node
		}
	}
	return groups
}

func signature(node *v1.Node, matters func(labelKey string) bool) string {
	parts := []string{sizeOf(node, instanceType(node) != ""), node.Annotations[PriceAnnotation]}
	for key, value := range node.Labels {
		if !namesNode(node, key) && (slices.Contains(machineLabels, key) || matters(key)) {
			parts = append(parts, "label "+key+"="+value)
		}
	}
	slices.Sort(parts[2:])
	return strings.Join(append(parts, taintKeys(node)...), "\n")
}
