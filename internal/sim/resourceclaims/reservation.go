package resourceclaims

import (
	"cmp"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A reservation is a claim, and a pod that no longer needs it. The pod is "" where the claim is only to be looked at.
type reservation struct {
	claim store.Key
	pod   types.UID
}

func (r reservation) compare(other reservation) int {
	return cmp.Or(r.claim.Compare(other.claim), cmp.Compare(r.pod, other.pod))
}

// reserve adds a pod that has a node to those of its claims that are allocated.
func (c *Controller) reserve(p *store.Pod) {
	obj := p.Object
	for i := range obj.Spec.ResourceClaims {
		claim, _ := c.claimOf(obj, &obj.Spec.ResourceClaims[i])
		if claim == nil || claim.Status.Allocation == nil || claim.DeletionTimestamp != nil ||
			resourceclaim.IsReservedForPod(obj, claim, false) || len(claim.Status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize {
			continue
		}
		claim = store.Copy(claim)
		claim.Status.ReservedFor = append(slices.Clip(claim.Status.ReservedFor),
			resourcev1.ResourceClaimConsumerReference{Resource: kinds.Pod.Resource, Name: obj.Name, UID: obj.UID})
		c.store.Put(claim)
	}
}

// release ends a reservation, and with the last one the allocation. One for a pod that the input never had stays, since
// a dump may merely leave that pod out.
func (c *Controller) release(r reservation) {
	stored := c.claim(r.claim.Namespace, r.claim.Name)
	if stored == nil {
		return
	}
	claim := store.Copy(stored)
	claim.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), func(user resourcev1.ResourceClaimConsumerReference) bool {
		return user.UID == r.pod
	})
	changed, unused := len(claim.Status.ReservedFor) < len(stored.Status.ReservedFor), len(claim.Status.ReservedFor) == 0
	owner := c.ownerOf(claim)
	switch {
	case unused && (claim.DeletionTimestamp != nil || owner != nil && owner.Is(store.Finished)):
		c.store.Remove(stored)
	case changed && unused && isProtected(claim): // Without the finalizer, something other than a scheduler has allocated it.
		claim.Status = resourcev1.ResourceClaimStatus{}
		claim.Finalizers = slices.DeleteFunc(slices.Clone(claim.Finalizers), func(name string) bool { return name == resourcev1.Finalizer })
		fallthrough
	case changed:
		c.store.Put(claim)
	}
}

func isProtected(claim *resourcev1.ResourceClaim) bool {
	return slices.Contains(claim.Finalizers, resourcev1.Finalizer)
}

// delete leaves a claim that is in use until it is free.
func (c *Controller) delete(claim *resourcev1.ResourceClaim) {
	switch {
	case len(claim.Status.ReservedFor) == 0:
		c.store.Remove(claim)
	case claim.DeletionTimestamp == nil:
		claim = store.Copy(claim)
		claim.DeletionTimestamp = new(c.store.Now())
		c.store.Put(claim)
	}
}
