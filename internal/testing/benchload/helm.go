package benchload

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// HelmShaped is a cluster as Helm charts shape it: many small releases, each with its own selector, Service,
// disruption budget, spread and anti-affinity, on pools of nodes in three zones.
type HelmShaped struct {
	Nodes int
	Seed  uint64

	// How many of each there are for one node. Stuck workloads cannot get all their pods placed, for six reasons in turn.
	Deployments, StatefulSets, Stuck, Namespaces float64

	DaemonSets int
	// Pinned is the share of releases that select one pool.
	Pinned float64
}

// UsualHelmShaped returns the proportions that berth's targets are set on, which come to about 16 pods a node.
func UsualHelmShaped(nodes int) HelmShaped {
	return HelmShaped{Nodes: nodes, Seed: 1, Deployments: 2, StatefulSets: 0.1, Stuck: 0.1, Namespaces: 0.1, DaemonSets: 8, Pinned: 0.3}
}

// NodeName returns the name of a node. Consecutive nodes are in different pools.
func (HelmShaped) NodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

// Manifests returns the cluster as input for a plan. It is the same every time, and Stuck changes no other object.
func (h HelmShaped) Manifests() iter.Seq[kinds.Object] {
	var objects []kinds.Object
	for i := range h.Nodes {
		objects = append(objects, h.node(i))
	}
	for i, name := range []string{"low", "mid", "high", "agent"} {
		objects = append(objects, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: 1000 * int32(i+1)})
	}
	objects = append(objects, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: diskClass},
		Provisioner: "disk.csi.example.com", VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer),
	})
	for i := range max(1, h.count(h.Namespaces)) {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: h.namespace(i)}})
	}
	for i := range h.DaemonSets {
		objects = append(objects, agent(fmt.Sprint("agent-", i)))
	}
	random := rand.New(rand.NewPCG(h.Seed, 0))
	for i := range h.count(h.Deployments) {
		r := h.release(random, "app", i)
		objects = append(append(objects, r.deployment(), r.service()), r.budgets()...)
	}
	for i := range h.count(h.StatefulSets) {
		r := h.release(random, "db", i)
		r.replicas = 3
		objects = append(append(objects, r.statefulSet(), r.service()), r.budgets()...)
	}
	for i := range h.count(h.Stuck) {
		r := h.release(random, "stuck", i)
		mistakes[i%len(mistakes)](r)
		objects = append(objects, r.deployment(), r.service())
	}
	return slices.Values(objects)
}

func (h HelmShaped) count(perNode float64) int { return int(perNode*float64(h.Nodes) + 0.5) }

func (h HelmShaped) namespace(i int) string {
	return fmt.Sprint("team-", i%max(1, h.count(h.Namespaces)))
}

// A pool is a number for nodes of one size.
type pool int

const poolLabel = "pool"

// The pools take these sizes in turn, and those of the last size are tainted.
var nodeSizes = [...]struct{ cores, gibibytes int64 }{{8, 32}, {16, 64}, {8, 64}, {16, 32}, {4, 16}, {32, 128}}

const dedicatedPool = pool(len(nodeSizes) - 1)

func (h HelmShaped) pools() int {
	if h.Nodes < 2000 {
		return 2 * len(nodeSizes)
	}
	return 5 * len(nodeSizes)
}

func (p pool) name() string { return fmt.Sprint("pool-", int(p)) }

func (p pool) taints() []corev1.Taint {
	if p%pool(len(nodeSizes)) != dedicatedPool {
		return nil
	}
	return []corev1.Taint{{Key: "dedicated", Value: p.name(), Effect: corev1.TaintEffectNoSchedule}}
}

func (h HelmShaped) node(i int) *corev1.Node {
	name, p := h.NodeName(i), pool(i%h.pools())
	size := nodeSizes[int(p)%len(nodeSizes)]
	room := resources(1000*size.cores-90, 950*size.gibibytes)
	room[corev1.ResourcePods], room[corev1.ResourceEphemeralStorage] = resource.MustParse("110"), resource.MustParse("100Gi")
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelTopologyZone: zones[i/h.pools()%len(zones)], poolLabel: p.name(),
			corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelInstanceTypeStable: fmt.Sprintf("m%d-%d", size.cores, size.gibibytes),
		}},
		Spec: corev1.NodeSpec{Taints: p.taints()},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func agent(name string) *appsv1.DaemonSet {
	labels := map[string]string{nameLabel: name}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				PriorityClassName: "agent",
				Tolerations:       []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers:        chartContainers("agent", resources(50, 64)),
			}},
		},
	}
}
