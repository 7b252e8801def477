package resourceclaims

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
)

// kubeletWait returns what keeps a node's kubelet from preparing a pod's devices, or nil.
func (c *Controller) kubeletWait(p *store.Pod, n *store.Node) *kubelets.Wait {
	if c.unseenHolders.Has(p) {
		return nil
	}
	if refusal := c.store.ClaimRefusal(p); refusal != nil {
		return &kubelets.Wait{Reason: kubelet.UnpreparedReason, Message: refusal.Error(), Cause: refusal}
	}
	find := func(name string) *resourcev1.ResourceClaim { return c.claim(p.Object.Namespace, name) }
	if why := kubelet.WhyUnprepared(n.Object, p.Object, find); why != "" {
		return &kubelets.Wait{Reason: kubelet.UnpreparedReason, Message: why}
	}
	return nil
}
