package benchload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpuDriver   = "gpu.example.com"
	gpusPerNode = 8
)

func text(value string) resourcev1.DeviceAttribute {
	return resourcev1.DeviceAttribute{StringValue: &value}
}

func selecting(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

// AddGPUs gives each node eight, as a GPU's driver publishes them: each has a serial number, so that no two nodes are alike.
// A partitionable one is offered whole and in two halves.
func (l *Load) AddGPUs(partitionable bool) {
	l.Cluster = append(l.Cluster, &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: gpuDriver}, Spec: resourcev1.DeviceClassSpec{Selectors: selecting(`device.driver == "` + gpuDriver + `"`)},
	})
	for _, node := range l.nodes {
		model := []string{"large", "large", "small"}[l.random.IntN(3)]
		var devices, counters resourcev1.ResourceSliceSpec
		for i := range gpusPerNode {
			name, serial := fmt.Sprint("gpu-", i), fmt.Sprintf("GPU-%016x", l.random.Uint64())
			add := func(name, profile, memory string, halves ...string) {
				d := resourcev1.Device{
					Name: name, Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse(memory)}},
					Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
						"uuid": text(serial + name), "parentUUID": text(serial), "model": text(model), "profile": text(profile),
						"index": {IntValue: new(int64(i))}, "driverVersion": {VersionValue: new("580.1.0")},
					},
				}
				if partitionable {
					d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: fmt.Sprint("gpu-", i), Counters: oneOfEach(halves...)}}
				}
				devices.Devices = append(devices.Devices, d)
			}
			if add(name, "whole", "80Gi", "lower", "upper"); partitionable {
				add(name+"-lower", "half", "40Gi", "lower")
				add(name+"-upper", "half", "40Gi", "upper")
				counters.SharedCounters = append(counters.SharedCounters, resourcev1.CounterSet{Name: name, Counters: oneOfEach("lower", "upper")})
			}
		}
		specs := []resourcev1.ResourceSliceSpec{devices}
		if partitionable {
			specs = append(specs, counters)
		}
		for _, spec := range specs {
			spec.Driver, spec.NodeName, spec.Pool = gpuDriver, &node.Name, resourcev1.ResourcePool{Name: node.Name, ResourceSliceCount: int64(len(specs))}
			slice := &resourcev1.ResourceSlice{ObjectMeta: l.meta(node.Name), Spec: spec}
			slice.Namespace, l.Cluster = "", append(l.Cluster, slice)
		}
	}
}

func oneOfEach(names ...string) map[string]resourcev1.Counter {
	counters := map[string]resourcev1.Counter{}
	for _, name := range names {
		counters[name] = resourcev1.Counter{Value: resource.MustParse("1")}
	}
	return counters
}

func gpuRequest(count int64, selector string) resourcev1.DeviceRequest {
	request := &resourcev1.ExactDeviceRequest{DeviceClassName: gpuDriver, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count}
	if selector != "" {
		request.Selectors = selecting(`device.attributes["` + gpuDriver + `"].` + selector)
	}
	return resourcev1.DeviceRequest{Name: "gpu", Exactly: request}
}

// claimedGPUs are sets of 500 that take turns with three templates.
func (l *Load) claimedGPUs(pods int) {
	l.AddGPUs(false)
	l.setsWithClaims(pods,
		resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{gpuRequest(1, "")}},
		resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{gpuRequest(1, `model == "large"`)}},
		resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{gpuRequest(2, `model == "small"`)}},
	)
}

// claimedPartitions ask for both halves of one GPU, or for a half of each of two.
func (l *Load) claimedPartitions(pods int) {
	l.AddGPUs(true)
	parent, halves := new(resourcev1.FullyQualifiedName(gpuDriver+"/parentUUID")), []resourcev1.DeviceRequest{gpuRequest(2, `profile == "half"`)}
	l.setsWithClaims(pods,
		resourcev1.DeviceClaim{Requests: halves, Constraints: []resourcev1.DeviceConstraint{{MatchAttribute: parent}}},
		resourcev1.DeviceClaim{Requests: halves, Constraints: []resourcev1.DeviceConstraint{{DistinctAttribute: parent}}},
	)
}

// setsWithClaims gives each pod the claim that the controller would have made for it.
func (l *Load) setsWithClaims(pods int, templates ...resourcev1.DeviceClaim) {
	setsOf500(func(pod *corev1.Pod) {
		pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new(pod.Name)}}
	})(l, pods)
	for i, pod := range l.Pods {
		claim := &resourcev1.ResourceClaim{ObjectMeta: l.meta(pod.Name), Spec: resourcev1.ResourceClaimSpec{Devices: *templates[i/500%len(templates)].DeepCopy()}}
		claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
		pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: &claim.Name}}
		l.Cluster = append(l.Cluster, claim)
	}
}
