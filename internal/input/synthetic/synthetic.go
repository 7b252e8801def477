// Package synthetic makes nodes, their GPUs and a storage class, for a plan or a sandbox that is given no cluster.
package synthetic

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/kube/validation"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

var zones = []string{"zone-a", "zone-b", "zone-c"}

// A Cluster describes the nodes to make.
type Cluster struct {
	// Nodes is how many to make, as node01, node02, …, unless NodeNames names them.
	Nodes     int
	NodeNames []string
	// Size is nil for DefaultSize.
	Size v1.ResourceList
	// ControlPlane names one more node, labelled and tainted as kubeadm's is.
	ControlPlane string
	// GPUs is how many each node but that one has.
	GPUs int
}

// DefaultSize returns what a synthetic node can hold.
func DefaultSize() v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:              resource.MustParse("4"),
		v1.ResourceMemory:           resource.MustParse("16Gi"),
		v1.ResourcePods:             resource.MustParse("110"),
		v1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
}

// ParseSize reads "cpu=8,memory=32Gi". What it leaves out keeps its default.
func ParseSize(text string) (v1.ResourceList, error) {
	size := DefaultSize()
	for part := range strings.SplitSeq(text, ",") {
		name, amount, ok := strings.Cut(strings.TrimSpace(part), "=")
		if !ok {
			return nil, fmt.Errorf("%q is not RESOURCE=AMOUNT, as in cpu=8,memory=32Gi", part)
		}
		_, standard := size[v1.ResourceName(name)]
		if !standard && !strings.Contains(name, "/") && !strings.HasPrefix(name, v1.ResourceHugePagesPrefix) {
			return nil, fmt.Errorf("%q is not cpu, memory, pods, ephemeral-storage, hugepages-SIZE or an extended resource such as example.com/gpu", name)
		}
		// The manifest reader guards against amounts that take ages to parse.
		node, err := manifest.Decode(kinds.Node, fmt.Appendf(nil, `{"status":{"capacity":{"amount":%q}}}`, amount))
		if err != nil || validation.CheckLimits(node) != nil || strings.HasPrefix(amount, "-") {
			return nil, fmt.Errorf("%q is not an amount of %s, such as 4, 500m or 16Gi", amount, name)
		}
		size[v1.ResourceName(name)] = node.(*v1.Node).Status.Capacity["amount"]
	}
	return size, nil
}

// Objects returns the nodes, Ready, their GPUs and their storage class; or nothing, if there are no nodes.
func (c Cluster) Objects() ([]kinds.Object, error) {
	if c.Nodes < 0 || c.Nodes > manifest.MaxNodes {
		return nil, fmt.Errorf("the number of nodes must be from 0 to the limit of %d", manifest.MaxNodes)
	}
	if c.GPUs < 0 || c.GPUs > MaxGPUs {
		return nil, fmt.Errorf("the number of GPUs must be from 0 to the limit of %d", MaxGPUs)
	}
	if c.GPUs > 0 && c.Nodes+len(c.NodeNames) == 0 {
		return nil, errors.New("--gpus is for the nodes that --nodes or --node-names make up, and there are none")
	}
	names := c.NodeNames
	for i := 0; len(c.NodeNames) == 0 && i < c.Nodes; i++ {
		names = append(names, fmt.Sprintf("node%02d", i+1))
	}
	if c.Size == nil {
		c.Size = DefaultSize()
	}
	var objects []kinds.Object
	if c.ControlPlane != "" {
		node := c.node(c.ControlPlane, zones[0])
		node.Labels[controlPlaneRole], node.Labels[v1.LabelNodeExcludeBalancers] = "", ""
		node.Spec.Taints = []v1.Taint{{Key: controlPlaneRole, Effect: v1.TaintEffectNoSchedule}}
		objects = append(objects, node)
	}
	var devices []kinds.Object
	for i, name := range names {
		node := c.node(name, zones[i%len(zones)])
		if objects = append(objects, node); c.GPUs > 0 {
			node.Annotations = map[string]string{GPUsAnnotation: strconv.Itoa(c.GPUs)}
			devices = append(devices, GPUSlice(node, c.GPUs))
		}
	}
	if c.GPUs > 0 {
		devices = append(devices, GPUClass())
	}
	if len(objects) == 0 {
		return nil, nil
	}
	return append(slices.Concat(objects, devices), StorageClass()), checkNames(objects)
}

func checkNames(nodes []kinds.Object) error {
	taken := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		name := node.GetName()
		if taken[name] {
			return fmt.Errorf("two nodes are named %q", name)
		}
		// The name is also the value of the hostname label.
		if problems := append(utilvalidation.IsDNS1123Subdomain(name), utilvalidation.IsValidLabelValue(name)...); len(problems) > 0 {
			return fmt.Errorf("%q cannot be a node's name: %s", name, problems[0])
		}
		taken[name] = true
	}
	return nil
}

func (c Cluster) node(name, zone string) *v1.Node {
	return &v1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: kinds.Node.APIVersion, Kind: kinds.Node.Name},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			v1.LabelHostname: name, v1.LabelTopologyZone: zone,
			v1.LabelOSStable: "linux", "beta.kubernetes.io/os": "linux",
			v1.LabelArchStable: "amd64", "beta.kubernetes.io/arch": "amd64",
		}},
		Status: v1.NodeStatus{
			Capacity:    maps.Clone(c.Size),
			Allocatable: maps.Clone(c.Size),
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady"}},
			// Of the features that scheduling reads, a kubelet has this one on by default.
			DeclaredFeatures: []string{"RestartAllContainersOnContainerExits"},
		},
	}
}

// StorageClass returns the default class of a synthetic cluster.
func StorageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{
		TypeMeta:          metav1.TypeMeta{APIVersion: kinds.StorageClass.APIVersion, Kind: kinds.StorageClass.Name},
		ObjectMeta:        metav1.ObjectMeta{Name: "standard", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}},
		Provisioner:       provision.Zonal,
		ReclaimPolicy:     ptr.To(v1.PersistentVolumeReclaimDelete),
		VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}
