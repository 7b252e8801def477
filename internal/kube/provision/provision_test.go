package provision

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhereAVolumeIsMade(t *testing.T) {
	var nodes []*v1.Node
	for name, zone := range map[string]string{"n1": "a", "n2": "a", "n3": "b", "n0": ""} {
		labels := map[string]string{v1.LabelHostname: name, v1.LabelTopologyZone: zone, "rack": "r-" + name}
		nodes = append(nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	only := func(key, value string) storagev1.StorageClass {
		return storagev1.StorageClass{AllowedTopologies: []v1.TopologySelectorTerm{{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: key, Values: []string{value}}}}}}
	}
	byRack := &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: "ebs.csi.aws.com", TopologyKeys: []string{"rack"}}}}}

	for name, c := range map[string]struct {
		claim   string
		mode    v1.PersistentVolumeAccessMode
		class   storagev1.StorageClass
		csiNode *storagev1.CSINode
		want    string
	}{
		"in the first zone":              {claim: "data", want: "topology.kubernetes.io/zone=a"},
		"dealt by ordinal":               {claim: "data-db-3", want: "topology.kubernetes.io/zone=b"},
		"everywhere if it is shared":     {mode: v1.ReadWriteMany},
		"on the node if it is local":     {class: storagev1.StorageClass{Provisioner: "rancher.io/local-path"}, want: "kubernetes.io/hostname=n1"},
		"by a migrated driver's own key": {class: storagev1.StorageClass{Provisioner: "kubernetes.io/aws-ebs"}, csiNode: byRack, want: "rack=r-n1"},
		"where the class allows":         {class: only("rack", "r-n2"), want: "rack=r-n2"},
		"even if no node is there":       {class: only("rack", "empty"), want: "rack=empty"},
	} {
		claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: c.claim}}
		claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{c.mode}
		var ties []string
		if affinity := Volume(claim, &c.class, PlacesOf(&c.class, nodes).For(claim), c.csiNode).Spec.NodeAffinity; affinity != nil {
			for _, tie := range affinity.Required.NodeSelectorTerms[0].MatchExpressions {
				ties = append(ties, tie.Key+"="+strings.Join(tie.Values, "|"))
			}
		}
		if got := strings.Join(ties, ","); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
