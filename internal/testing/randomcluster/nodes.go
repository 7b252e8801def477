package randomcluster

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	gpu       corev1.ResourceName = "example.com/gpu"
	licence   corev1.ResourceName = "vendor.example/licence"
	hugePages corev1.ResourceName = "hugepages-2Mi"
	restarts                      = "RestartAllContainersOnContainerExits"
)

var (
	zones        = []string{"a", "b", "c"}
	topologyKeys = []string{corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyZone, "rack", "disk"}
	taintKeys    = []string{"dedicated", "spot", "draining"}
	effects      = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectPreferNoSchedule}
	images       = []corev1.ContainerImage{
		{Names: []string{"web:1", "web@sha256:1"}, SizeBytes: 180 << 20},
		{Names: []string{"db:latest"}, SizeBytes: 900 << 20},
		{Names: []string{"host:5000/model:latest"}, SizeBytes: 5 << 30},
		{Names: []string{"tiny:1"}, SizeBytes: 3 << 20},
	}
)

func quantity(w *world, choices ...string) resource.Quantity {
	return resource.MustParse(pick(w, choices...))
}

// nodeName is nearly always that of a node.
func (w *world) nodeName() string {
	if len(w.nodes) == 0 || w.chance(0.05) {
		return "no-such-node"
	}
	return pick(w, w.nodes...).Name
}

func (w *world) addNode() {
	node := &corev1.Node{ObjectMeta: w.meta("", "node")}
	// A node can come back to pods that outlived it.
	if len(w.pods) > 0 {
		name := pick(w, w.pods...).Spec.NodeName
		if name != "" && !slices.ContainsFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == name }) {
			node.Name = name
		}
	}
	for _, part := range nodeParts {
		part(w, node)
	}
	w.nodes = append(w.nodes, node)
	w.set(node)
	w.setCSINode(node.Name)
}

func (w *world) removeNode() {
	if len(w.nodes) > 0 {
		node := pick(w, w.nodes...)
		w.nodes = drop(w.nodes, node)
		w.subject.Remove(node)
	}
}

func (w *world) changeNode() {
	if len(w.nodes) > 0 {
		node := pick(w, w.nodes...).DeepCopy()
		pick(w, nodeParts...)(w, node)
		w.nodes = replace(w.nodes, node)
		w.set(node)
	}
}

var nodeParts = []func(*world, *corev1.Node){(*world).labelNode, (*world).taintNode, (*world).sizeNode, (*world).stockNode}

func (w *world) labelNode(node *corev1.Node) {
	node.Labels = map[string]string{}
	maybe := func(p float64, key, value string) {
		if w.chance(p) {
			node.Labels[key] = value
		}
	}
	maybe(1-w.spice/8, corev1.LabelHostname, node.Name)
	maybe(w.spice/10, corev1.LabelHostname, "cloned")
	maybe(1-w.spice/3, corev1.LabelTopologyZone, pick(w, zones...))
	maybe(w.spice/10, corev1.LabelTopologyZone, "")
	maybe(0.1, corev1.LabelFailureDomainBetaZone, pick(w, zones...))
	maybe(0.9, "rack", fmt.Sprint("r", w.IntN(2+w.Nodes/3)))
	maybe(0.7, "disk", pick(w, "ssd", "hdd"))
	maybe(0.7, "generation", pick(w, strconv.Itoa(w.IntN(6)), strconv.Itoa(w.IntN(6)), "new"))
}

func (w *world) taintNode(node *corev1.Node) {
	node.Spec.Unschedulable = w.chance(w.spice / 3)
	node.Spec.Taints = nil
	for _, key := range taintKeys {
		if w.chance(w.spice / 2) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: pick(w, "", "yes", "5"), Effect: pick(w, effects...)})
		}
	}
	node.Status.DeclaredFeatures = pick(w, nil, []string{restarts}, []string{restarts, "UserNamespacesHostNetworkSupport"})
}

func (w *world) sizeNode(node *corev1.Node) {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    quantity(w, "2", "3900m", "4", "8", "16"),
		corev1.ResourceMemory: quantity(w, "4Gi", "7777Mi", "16Gi", "33G"),
		corev1.ResourcePods:   quantity(w, "3", "8", "110", "110", "110"),
	}
	for _, name := range []corev1.ResourceName{gpu, licence, hugePages, corev1.ResourceEphemeralStorage} {
		if w.chance(0.6) {
			size[name] = w.amountOf(name, 4)
		}
	}
	if w.chance(0.01) {
		delete(size, corev1.ResourceMemory)
	}
	node.Status.Allocatable = size
}

func (w *world) amountOf(name corev1.ResourceName, most int) resource.Quantity {
	unit := int64(1)
	if name == hugePages || name == corev1.ResourceEphemeralStorage {
		unit = 1 << 30
	}
	return *resource.NewQuantity(unit*int64(w.IntN(most+1)), resource.BinarySI)
}

func (w *world) stockNode(node *corev1.Node) {
	node.Status.Images = nil
	for _, image := range images {
		if w.chance(w.spice * 1.5) {
			node.Status.Images = append(node.Status.Images, image)
		}
	}
}
