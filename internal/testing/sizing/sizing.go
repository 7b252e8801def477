// Package sizing makes seeded problems for berth size: workloads, and priced types of node to run them on.
package sizing

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// Zones are those of every problem.
var Zones = []string{"zone-a", "zone-b", "zone-c"}

// A Problem is what to run, and what can be bought.
type Problem struct {
	// Workloads are three DaemonSets, and then the Deployments.
	Workloads []kinds.Object
	// Types are three families in five sizes, in each zone.
	Types []*v1.Node
}

// New makes a problem with this many Deployments. A third of them spread over zones, and a fifth keep their pods on separate nodes.
func New(seed uint64, deployments int) Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	p := Problem{Types: nodeTypes(r)}
	for _, name := range []string{"network", "logs", "metrics"} {
		set := kinds.DaemonSet.New().(*appsv1.DaemonSet)
		set.Name, set.Namespace = name, metav1.NamespaceDefault
		set.Spec.Selector, set.Spec.Template = template(name, pick(r, 50, 100, 200), pick(r, 64, 128, 256))
		set.Spec.Template.Spec.PriorityClassName = "system-node-critical"
		set.Spec.Template.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		p.Workloads = append(p.Workloads, set)
	}
	// Some problems lean towards CPU and some towards memory, so that no one family is always right.
	mebibytesPerCore := pick(r, 1536, 2048, 3072, 4096)
	for i := range deployments {
		p.Workloads = append(p.Workloads, deployment(r, fmt.Sprintf("app-%04d", i), mebibytesPerCore))
	}
	return p
}

func pick(r *rand.Rand, from ...int64) int64 { return from[r.IntN(len(from))] }

func deployment(r *rand.Rand, name string, mebibytesPerCore int64) *appsv1.Deployment {
	d := kinds.Deployment.New().(*appsv1.Deployment)
	d.Name, d.Namespace = name, metav1.NamespaceDefault
	millicores := pick(r, 100, 100, 250, 250, 500, 500, 500, 1000, 1000, 2000, 4000)
	d.Spec.Replicas = new(int32(pick(r, 1, 2, 2, 3, 3, 3, 4, 5, 6, 8, 10, 12)))
	d.Spec.Selector, d.Spec.Template = template(name, millicores, millicores*mebibytesPerCore/1000*pick(r, 1, 2, 4, 4, 6, 12)/4)
	if r.IntN(3) == 0 {
		d.Spec.Template.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: d.Spec.Selector},
		}
	}
	if r.IntN(5) == 0 {
		d.Spec.Template.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: d.Spec.Selector}},
		}}
	}
	return d
}

func template(name string, millicores, mebibytes int64) (*metav1.LabelSelector, v1.PodTemplateSpec) {
	labels := map[string]string{"app": name}
	return &metav1.LabelSelector{MatchLabels: labels}, v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: v1.PodSpec{Containers: []v1.Container{
			{Name: "app", Image: "app:1", Resources: v1.ResourceRequirements{Requests: amounts(millicores, mebibytes)}},
		}},
	}
}

func amounts(millicores, mebibytes int64) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(millicores, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(mebibytes<<20, resource.BinarySI),
	}
}

// nodeTypes are priced as clouds price them, by the core and the gibibyte, and then up to 4% either way.
func nodeTypes(r *rand.Rand) (types []*v1.Node) {
	for _, family := range []struct {
		name       string
		gibPerCore int64
	}{{"c", 2}, {"m", 4}, {"r", 8}} {
		for _, cores := range []int64{2, 4, 8, 16, 32} {
			name, gib := fmt.Sprintf("%s-%dx", family.name, cores), cores*family.gibPerCore
			price := (0.034*float64(cores) + 0.0038*float64(gib)) * (0.96 + 0.08*r.Float64())
			for _, zone := range Zones {
				node := kinds.Node.New().(*v1.Node)
				node.Name, node.Annotations = name+"-"+zone, map[string]string{nodetype.PriceAnnotation: fmt.Sprintf("%.4f", price)}
				node.Labels = map[string]string{
					v1.LabelInstanceTypeStable: name, v1.LabelTopologyZone: zone, v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64",
				}
				node.Status.Capacity, node.Status.Allocatable = amounts(cores*1000, gib<<10), amounts(cores*1000-100, gib<<10-512)
				node.Status.Capacity[v1.ResourcePods], node.Status.Allocatable[v1.ResourcePods] = resource.MustParse("110"), resource.MustParse("110")
				types = append(types, node)
			}
		}
	}
	return types
}

// Write puts the problem in two files of a folder, and returns their paths.
func (p Problem) Write(folder string) (workloads, types string, err error) {
	workloads, types = filepath.Join(folder, "workloads.json"), filepath.Join(folder, "types.json")
	if err := WriteList(workloads, p.Workloads); err != nil {
		return "", "", err
	}
	return workloads, types, WriteList(types, p.Types)
}

// WriteList writes objects to a file, as one JSON List.
func WriteList[T kinds.Object](path string, objects []T) error {
	text, err := json.Marshal(struct {
		metav1.TypeMeta
		Items []T `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, objects})
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
