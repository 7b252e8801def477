package nodetype

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// Platform has the labels that every kubelet sets, each with the value that a type is taken to have if nothing tells.
var Platform = map[string]string{v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64"}

// IsZoneLabel is true of Kubernetes' labels for a zone, and of those that clouds and storage drivers keep beside them:
// topology.ebs.csi.aws.com/zone, topology.gke.io/zone, topology.k8s.aws/zone-id.
func IsZoneLabel(key string) bool {
	name := path.Base(key)
	return key == v1.LabelFailureDomainBetaZone || strings.Contains(key, "topology") && (name == "zone" || name == "zone-id")
}

// Twin returns one of the nodes that is the type's machine, in whichever zone, or nil.
func (t Type) Twin(nodes []*v1.Node) *v1.Node {
	anywhere := *t.Node
	anywhere.Labels = maps.Clone(anywhere.Labels)
	maps.DeleteFunc(anywhere.Labels, func(key, _ string) bool { return IsZoneLabel(key) })
	if i := slices.IndexFunc(nodes, func(node *v1.Node) bool { return sameMachine(&anywhere, node) }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Among returns the type's node with the labels that it would get on joining some nodes. DaemonSets select the kubelet's,
// and volumes those in which their storage drivers repeat the zone, yet a file of types often has neither.
func (t Type) Among(nodes []*v1.Node) *v1.Node {
	joined := t.Node.DeepCopy()
	twin := cmp.Or(t.Twin(nodes), &v1.Node{})
	for key, usual := range Platform {
		joined.Labels[key] = cmp.Or(joined.Labels[key], twin.Labels[key], usual)
	}
	zone := joined.Labels[v1.LabelTopologyZone]
	for _, node := range nodes {
		own := node.Labels[v1.LabelTopologyZone]
		for key, value := range node.Labels {
			if _, has := joined.Labels[key]; !has && zone != "" && (own == zone || own == value) && IsZoneLabel(key) {
				if joined.Labels[key] = zone; own == zone {
					joined.Labels[key] = value
				}
			}
		}
	}
	return joined
}
