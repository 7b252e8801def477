package resourceclaims

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	corev1 "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// ReasonUnprepared is the reason of a pod whose kubelet cannot give it its devices.
const ReasonUnprepared = "FailedPrepareDynamicResources"

// kubeletWait returns what keeps a node's kubelet from preparing a pod's devices, or nil.
func (c *Controller) kubeletWait(p *store.Pod, n *store.Node) *kubelets.Wait {
	if c.unseenHolders.Has(p) {
		return nil
	}
	if refusal := c.store.ClaimRefusal(p); refusal != nil {
		return &kubelets.Wait{Reason: ReasonUnprepared, Message: refusal.Error(), Cause: refusal}
	}
	for i := range p.Object.Spec.ResourceClaims {
		if why := c.whyUnprepared(p.Object, &p.Object.Spec.ResourceClaims[i], n); why != "" {
			return &kubelets.Wait{Reason: ReasonUnprepared, Message: why}
		}
	}
	return nil
}

func (c *Controller) whyUnprepared(obj *v1.Pod, podClaim *v1.PodResourceClaim, n *store.Node) string {
	claim, needed := c.claimOf(obj, podClaim)
	switch {
	case !needed:
		return ""
	case claim == nil && podClaim.ResourceClaimName != nil:
		return fmt.Sprintf("ResourceClaim %q does not exist", *podClaim.ResourceClaimName)
	case claim == nil:
		return fmt.Sprintf("the ResourceClaim for %q has not been made", podClaim.Name)
	case claim.Status.Allocation == nil:
		return fmt.Sprintf("ResourceClaim %q has no devices: only a scheduler allocates them, and a pod that names its node skips it", claim.Name)
	case !resourceclaim.IsReservedForPod(obj, claim, false):
		return fmt.Sprintf("ResourceClaim %q is not reserved for the pod, since it is being deleted or has too many users", claim.Name)
	}
	if selector := claim.Status.Allocation.NodeSelector; selector != nil {
		// A term that does not parse matches nothing, so its error adds nothing.
		if matches, _ := corev1.MatchNodeSelectorTerms(n.Object, selector); !matches {
			return fmt.Sprintf("the devices of ResourceClaim %q are not on node %s", claim.Name, n.Name)
		}
	}
	return ""
}
