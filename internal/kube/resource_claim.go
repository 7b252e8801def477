package kube

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// UsesResourceClaims reports whether a pod names a ResourceClaim or a template, or has a claim for its extended resources.
func UsesResourceClaims(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil
}

// AdminRequest returns the index of a claim's first request for admin access, or -1.
func AdminRequest(spec *resourcev1.ResourceClaimSpec) int {
	for i := range spec.Devices.Requests {
		if exactly := spec.Devices.Requests[i].Exactly; exactly != nil && exactly.AdminAccess != nil && *exactly.AdminAccess {
			return i
		}
	}
	return -1
}

// ResourceClaimSpec returns the spec of a ResourceClaim, or that which a template gives its claims. For any other object it is nil.
func ResourceClaimSpec(obj runtime.Object) *resourcev1.ResourceClaimSpec {
	switch obj := obj.(type) {
	case *resourcev1.ResourceClaim:
		return &obj.Spec
	case *resourcev1.ResourceClaimTemplate:
		return &obj.Spec.Spec
	}
	return nil
}

// RequestedClasses yields the DeviceClass of each of a claim's requests and alternatives.
func RequestedClasses(spec *resourcev1.ResourceClaimSpec) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range spec.Devices.Requests {
			request := &spec.Devices.Requests[i]
			if request.Exactly != nil && !yield(request.Exactly.DeviceClassName) {
				return
			}
			for j := range request.FirstAvailable {
				if !yield(request.FirstAvailable[j].DeviceClassName) {
					return
				}
			}
		}
	}
}
