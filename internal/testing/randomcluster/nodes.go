package randomcluster

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

var (
	zones        = []string{"a", "b", "c"}
	topologyKeys = []string{corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyZone, "rack", "disk"}
)

func quantity(g *generator, choices ...string) resource.Quantity {
	return resource.MustParse(pick(g, choices...))
}

// nodeName is nearly always that of a node.
func (g *generator) nodeName() string {
	if len(g.nodes) == 0 || g.chance(0.05) {
		return "no-such-node"
	}
	return pick(g, g.nodes...).Name
}

func (g *generator) addNode() {
	node := &corev1.Node{ObjectMeta: g.meta("", "node")}
	// A node can come back to pods that outlived it.
	if len(g.pods) > 0 {
		name := pick(g, g.pods...).Spec.NodeName
		if name != "" && !slices.ContainsFunc(g.nodes, func(n *corev1.Node) bool { return n.Name == name }) {
			node.Name = name
		}
	}
	for _, part := range nodeParts {
		part(g, node)
	}
	g.nodes = append(g.nodes, node)
	g.set(node)
	g.setCSINode(node.Name)
	g.publishDevices(node.Name)
}

func (g *generator) removeNode() {
	if len(g.nodes) > 0 {
		node := pick(g, g.nodes...)
		g.nodes = drop(g.nodes, node)
		g.subject.Remove(node)
	}
}

func (g *generator) changeNode() {
	if len(g.nodes) > 0 {
		node := pick(g, g.nodes...).DeepCopy()
		pick(g, nodeParts...)(g, node)
		g.nodes = replace(g.nodes, node)
		g.set(node)
	}
}

func (g *generator) labelNode(node *corev1.Node) {
	node.Labels = map[string]string{}
	maybe := func(p float64, key, value string) {
		if g.chance(p) {
			node.Labels[key] = value
		}
	}
	maybe(1-g.density/8, corev1.LabelHostname, node.Name)
	maybe(g.density/10, corev1.LabelHostname, "cloned")
	maybe(1-g.density/3, corev1.LabelTopologyZone, pick(g, zones...))
	maybe(g.density/10, corev1.LabelTopologyZone, "")
	maybe(0.1, corev1.LabelFailureDomainBetaZone, pick(g, zones...))
	maybe(0.9, "rack", fmt.Sprint("r", g.IntN(2+g.Nodes/3)))
	maybe(0.7, "disk", pick(g, "ssd", "hdd"))
	maybe(0.7, "generation", pick(g, strconv.Itoa(g.IntN(6)), strconv.Itoa(g.IntN(6)), "new"))
}
