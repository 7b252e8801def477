package randompools

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/testing/sizing"
)

const (
	// Karpenter's simulated cloud derives these two from a type's name and size.
	familyLabel = "karpenter.kwok.sh/instance-family"
	coresLabel  = "karpenter.kwok.sh/instance-cpu"

	capacityTypeLabel                 = "karpenter.sh/capacity-type"
	gpu               v1.ResourceName = "example.com/gpu"
)

var zones = sizing.Zones

type family struct {
	name, arch string
	gibPerCore int64
	cores      []int64
	hasGPUs    bool
}

var families = []family{
	{name: "c", arch: "amd64", gibPerCore: 2, cores: []int64{2, 4, 8, 16}},
	{name: "r", arch: "amd64", gibPerCore: 8, cores: []int64{2, 4, 8}},
	{name: "a", arch: "arm64", gibPerCore: 4, cores: []int64{2, 8, 16}},
	{name: "g", arch: "amd64", gibPerCore: 4, cores: []int64{4, 8}, hasGPUs: true},
}

func (g *generator) addTypes() {
	for _, f := range families {
		for _, cores := range f.cores {
			offered := zones
			if !g.evenZones && g.sometimes(3, missingOffering) {
				offered = some(g, zones)
			}
			for _, zone := range offered {
				g.Types = append(g.Types, f.node(cores, zone))
			}
		}
	}
}

// node reserves 100m and 10Mi, as the simulated cloud does. A pool's limit then counts the same capacity on both sides.
func (f family) node(cores int64, zone string) *v1.Node {
	name, gib := fmt.Sprintf("%s-%dx", f.name, cores), cores*f.gibPerCore
	node := kinds.Node.New().(*v1.Node)
	node.Name = name + "-" + zone
	node.Labels = map[string]string{
		v1.LabelInstanceTypeStable: name, v1.LabelTopologyZone: zone, v1.LabelOSStable: "linux", v1.LabelArchStable: f.arch,
		familyLabel: f.name, coresLabel: strconv.FormatInt(cores, 10), capacityTypeLabel: "on-demand",
	}
	node.Status.Capacity, node.Status.Allocatable = amounts(cores*1000, gib<<10), amounts(cores*1000-100, gib<<10-10)
	others := v1.ResourceList{v1.ResourcePods: resource.MustParse("110")}
	thousandths := 34*cores + 4*gib
	if f.hasGPUs {
		others[gpu] = *resource.NewQuantity(cores/4, resource.DecimalSI)
		thousandths += 100 * cores
	}
	maps.Copy(node.Status.Capacity, others)
	maps.Copy(node.Status.Allocatable, others)
	node.Annotations = map[string]string{nodetype.PriceAnnotation: fmt.Sprintf("%.3f", float64(thousandths)/1000)}
	return node
}

func amounts(millicores, mebibytes int64) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

// valuesOf lists the values that the types have for a label.
func (g *generator) valuesOf(key string) (values []string) {
	for _, node := range g.Types {
		values = append(values, node.Labels[key])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// addNode adds a node of a type that is there from the start.
func (g *generator) addNode(name string, model *v1.Node, labels map[string]string, taints []v1.Taint) {
	node := nodetype.Like(model, name)
	maps.Copy(node.Labels, labels)
	node.Labels[v1.LabelHostname] = name
	// Karpenter ignores a node of a pool until it has an id.
	node.Spec.ProviderID, node.Spec.Taints = "existing://"+name, taints
	g.Objects = append(g.Objects, node)
}
