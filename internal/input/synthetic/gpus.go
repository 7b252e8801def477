package synthetic

import (
	"fmt"

	"github.com/google/uuid"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

const (
	// GPUDriver is the driver of the made-up GPUs, and the name of their DeviceClass.
	GPUDriver = "gpu.example.com"
	// GPUsAnnotation says on a Node how many of them it has. In a sandbox, the driver publishes so many.
	GPUsAnnotation = "sandbox.berth.dev/gpus"
	// MaxGPUs is the most that one slice can hold, if some are tainted.
	MaxGPUs = resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
)

// GPUClass returns the class of all made-up GPUs.
func GPUClass() *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: kinds.DeviceClass.APIVersion, Kind: kinds.DeviceClass.Name},
		ObjectMeta: metav1.ObjectMeta{Name: GPUDriver},
		Spec: resourcev1.DeviceClassSpec{
			Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", GPUDriver)}}},
		},
	}
}

// GPUSliceName names the slice that has a node's made-up GPUs.
func GPUSliceName(node string) string { return node + "-" + GPUDriver }

// GPUSlice returns a node's pool of GPUs. Those in the first zone are a larger model, so that a selector has something to
// choose, and each pair shares a PCIe root, so that a constraint has.
func GPUSlice(node *v1.Node, count int) *resourcev1.ResourceSlice {
	model, memory := "small", resource.MustParse("24Gi")
	if node.Labels[v1.LabelTopologyZone] == zones[0] {
		model, memory = "large", resource.MustParse("80Gi")
	}
	slice := &resourcev1.ResourceSlice{
		TypeMeta:   metav1.TypeMeta{APIVersion: kinds.ResourceSlice.APIVersion, Kind: kinds.ResourceSlice.Name},
		ObjectMeta: metav1.ObjectMeta{Name: GPUSliceName(node.Name)},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: GPUDriver, NodeName: new(node.Name), Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
		},
	}
	for i := range count {
		name := fmt.Sprint("gpu-", i)
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name: name,
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
				"model":         {StringValue: &model},
				"index":         {IntValue: new(int64(i))},
				"uuid":          {StringValue: new("GPU-" + uuid.NewSHA1(uuid.NameSpaceDNS, []byte(name+"."+node.Name)).String())},
				"driverVersion": {VersionValue: new("1.0.0")},

				"resource.kubernetes.io/pcieRoot": {StringValue: new(fmt.Sprintf("pci0000:%02x", i/2))},
			},
			Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: memory}},
		})
	}
	return slice
}
