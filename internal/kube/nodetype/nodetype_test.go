package nodetype

import (
	"encoding/json"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func node(t *testing.T, name, labelled, memory string, taints ...v1.Taint) *v1.Node {
	set, err := labels.ConvertSelectorToLabelsMap(labelled)
	if err != nil {
		t.Fatal(err)
	}
	set[v1.LabelHostname] = name
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}, Spec: v1.NodeSpec{Taints: taints},
		Status: v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourceCPU: resource.MustParse("4"), v1.ResourceMemory: resource.MustParse(memory)}},
	}
}

func TestPrices(t *testing.T) {
	for text, want := range map[string]string{"0.192": "0.192", " 3 ": "3.00", "1e-6": "0.000001", "28.1": "28.10"} {
		price, err := ParsePrice(text)
		if err != nil || price.String() != want {
			t.Errorf("%q is %v, %v; want %s", text, price, err, want)
		}
	}
	for _, text := range []string{"", "$1", "0,19", "0", "-1", "NaN", "Inf", "1e30", "1e-9"} {
		if price, err := ParsePrice(text); err == nil {
			t.Errorf("%q is taken for %v", text, price)
		}
	}
	if text, _ := json.Marshal(PriceFrom(0.1) + PriceFrom(0.2)); string(text) != "0.3" {
		t.Errorf("the sum is written as %s", text)
	}
}

func TestTypeOf(t *testing.T) {
	const large, inA, inB = v1.LabelInstanceTypeStable + "=large,", v1.LabelTopologyZone + "=a", v1.LabelTopologyZone + "=b"
	catalog := Catalog{
		{Node: node(t, "spot-a", large+inA+",karpenter.sh/capacity-type=spot", "16Gi")},
		{Node: node(t, "large-a", large+inA+",karpenter.sh/capacity-type=on-demand", "16Gi")},
		{Node: node(t, "large-b", large+inB, "16Gi")},
	}
	for _, c := range []struct{ labels, memory, want string }{
		{large + inA + ",karpenter.sh/capacity-type=on-demand,pool=web", "15Gi", "large-a"},
		{large + inA + ",karpenter.sh/capacity-type=spot", "16Gi", "spot-a"},
		{inB, "16Gi", "large-b"},
		{inB, "8Gi", ""},
		{v1.LabelInstanceTypeStable + "=other," + inB, "16Gi", ""},
		{large + v1.LabelTopologyZone + "=c", "16Gi", ""},
	} {
		got := ""
		if found, ok := catalog.TypeOf(node(t, "n", c.labels, c.memory)); ok {
			got = found.Node.Name
		}
		if got != c.want {
			t.Errorf("a node with %s and %s is of type %q, want %q", c.labels, c.memory, got, c.want)
		}
	}
}

func TestGroups(t *testing.T) {
	const large = v1.LabelInstanceTypeStable + "=large,"
	groups := Groups([]*v1.Node{
		node(t, "a", large+"id=1,pool=web", "16000Mi"),
		node(t, "b", large+"id=2,pool=web", "15990Mi", v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}),
		node(t, "c", large+"id=3,pool=batch", "16000Mi"),
		node(t, "d", large+"id=4,pool=web", "16000Mi", v1.Taint{Key: "gpu", Effect: v1.TaintEffectNoSchedule}),
	}, func(key string) bool { return key != "id" })
	if len(groups) != 3 || len(groups[0].Nodes) != 2 || groups[0].Model.Name != "b" {
		t.Errorf("got %d groups, the first with %d nodes like %s", len(groups), len(groups[0].Nodes), groups[0].Model.Name)
	}
}
