package podspec

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

// Requests returns what the scheduler counts for a pod with this spec.
func Requests(spec *v1.PodSpec) v1.ResourceList {
	return kube.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

// Amount counts cpu in millicores, and any other resource in its own unit.
func Amount(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

// Quantity is the inverse of Amount, in the format in which people write the resource.
func Quantity(name v1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case kube.IsExtended(name) || name == v1.ResourcePods:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
	return resource.NewQuantity(amount, resource.BinarySI)
}
