package step

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/nodetype"
)

func zoneOf(node *v1.Node) string { return node.Labels[v1.LabelTopologyZone] }

// firstInZone returns nil if no node is there.
func firstInZone(nodes []*v1.Node, zone string) *v1.Node {
	if i := slices.IndexFunc(nodes, func(node *v1.Node) bool { return zoneOf(node) == zone }); i >= 0 && zone != "" {
		return nodes[i]
	}
	return nil
}

// moveToZone changes every label that tells a new node's zone. neighbour is a node that is there, or nil. Without one,
// a label that spells the zone in some other way is dropped.
func moveToZone(node *v1.Node, zone string, neighbour *v1.Node) {
	from := zoneOf(node)
	if from == zone {
		return
	}
	var known map[string]string
	if neighbour != nil {
		known = neighbour.Labels
	}
	for key, value := range node.Labels {
		switch {
		case !nodetype.IsZoneLabel(key):
		case known[key] != "":
			node.Labels[key] = known[key]
		case value == from && zone != "":
			node.Labels[key] = zone
		default:
			delete(node.Labels, key)
		}
	}
	if region := known[v1.LabelTopologyRegion]; region != "" && node.Labels[v1.LabelTopologyRegion] != "" {
		node.Labels[v1.LabelTopologyRegion] = region
	}
}
