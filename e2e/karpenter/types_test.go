package karpenter_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// An instanceType is an entry in the file that Karpenter's provider reads.
type instanceType struct {
	Name             string          `json:"name"`
	Architecture     string          `json:"architecture"`
	OperatingSystems []string        `json:"operatingSystems"`
	Resources        v1.ResourceList `json:"resources"`
	Offerings        []offering      `json:"offerings"`
}

type offering struct {
	Price        nodetype.Price
	Requirements []v1.NodeSelectorRequirement
}

// reserved is what the provider takes off the resources of every type.
var reserved = v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("10Mi")}

// writeInstanceTypes turns the Nodes of --node-types into on-demand offerings with the same allocatable, zone and price.
func writeInstanceTypes(t *testing.T, dir string, nodes []*v1.Node) string {
	t.Helper()
	var types []instanceType
	for _, node := range nodes {
		name := node.Labels[v1.LabelInstanceTypeStable]
		i := slices.IndexFunc(types, func(known instanceType) bool { return known.Name == name })
		if i < 0 {
			resources := node.Status.Allocatable.DeepCopy()
			for name, amount := range reserved {
				amount.Add(resources[name])
				resources[name] = amount
			}
			i, types = len(types), append(types, instanceType{
				Name: name, Architecture: node.Labels[v1.LabelArchStable], OperatingSystems: []string{node.Labels[v1.LabelOSStable]}, Resources: resources,
			})
		}
		types[i].Offerings = append(types[i].Offerings, offering{Price: priceOfType(t, node), Requirements: []v1.NodeSelectorRequirement{
			{Key: "karpenter.sh/capacity-type", Operator: v1.NodeSelectorOpIn, Values: []string{"on-demand"}},
			{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{node.Labels[v1.LabelTopologyZone]}},
		}})
	}
	text, err := json.Marshal(types)
	check(t, err)
	path := filepath.Join(dir, "instance-types.json")
	check(t, os.WriteFile(path, text, 0o600))
	return path
}

func priceOfType(t *testing.T, node *v1.Node) nodetype.Price {
	t.Helper()
	price, err := nodetype.ParsePrice(node.Annotations[nodetype.PriceAnnotation])
	check(t, err)
	return price
}

// typeOf returns the type of a node that Karpenter has bought, and ends the test if the two differ in size.
func (c *cluster) typeOf(t *testing.T, node *v1.Node) *v1.Node {
	t.Helper()
	i := slices.IndexFunc(c.types, func(model *v1.Node) bool {
		return model.Labels[v1.LabelInstanceTypeStable] == node.Labels[v1.LabelInstanceTypeStable] &&
			model.Labels[v1.LabelTopologyZone] == node.Labels[v1.LabelTopologyZone]
	})
	if i < 0 || !equality.Semantic.DeepEqual(c.types[i].Status.Allocatable, node.Status.Allocatable) {
		t.Fatalf("Karpenter bought a node of no given type: labels %v, allocatable %v", node.Labels, node.Status.Allocatable)
	}
	return c.types[i]
}
