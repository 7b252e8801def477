package kubelet

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	corev1 "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// UnpreparedReason is that of the event of a pod whose kubelet cannot give it its devices. Such a pod is not rejected, and waits.
const UnpreparedReason = "FailedPrepareDynamicResources"

// WhyUnprepared says what keeps a node's kubelet from preparing the devices of a pod's claims, or is "".
// find returns a claim of the pod's namespace, or nil.
func WhyUnprepared(node *v1.Node, pod *v1.Pod, find func(name string) *resourcev1.ResourceClaim) string {
	for i := range pod.Spec.ResourceClaims {
		name, _, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil {
			return fmt.Sprintf("the ResourceClaim for %q has not been made", pod.Spec.ResourceClaims[i].Name)
		}
		if name == nil {
			continue
		}
		switch claim := find(*name); {
		case claim == nil:
			return fmt.Sprintf("ResourceClaim %q does not exist", *name)
		case claim.Status.Allocation == nil:
			return fmt.Sprintf("ResourceClaim %q has no devices: only a scheduler allocates them, and a pod that names its node skips it", *name)
		case !resourceclaim.IsReservedForPod(pod, claim, false):
			return fmt.Sprintf("ResourceClaim %q is not reserved for the pod", *name)
		case !isAvailableOn(node, claim.Status.Allocation):
			return fmt.Sprintf("the devices of ResourceClaim %q are not on node %s", *name, node.Name)
		}
	}
	return ""
}

func isAvailableOn(node *v1.Node, allocation *resourcev1.AllocationResult) bool {
	if allocation.NodeSelector == nil {
		return true
	}
	// A term that does not parse matches nothing, so its error adds nothing.
	matches, _ := corev1.MatchNodeSelectorTerms(node, allocation.NodeSelector)
	return matches
}
