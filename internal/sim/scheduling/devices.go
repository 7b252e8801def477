package scheduling

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// bindClaims allocates and reserves a pod's ResourceClaims. It changes nothing if it fails.
func (e *effects) bindClaims(p *store.Pod, n *store.Node) error {
	bindings, err := e.store.Engine.ChooseDevices(p.Handle, n.Name)
	if err != nil || len(bindings) == 0 {
		return err
	}
	if last := &bindings[len(bindings)-1]; last.Mappings != nil {
		if last.Claim, err = e.admitExtendedClaim(p, last); err != nil {
			return err
		}
	}
	for _, b := range bindings {
		claim := store.Copy(b.Claim)
		if b.Result != nil {
			if claim.Status.Allocation = b.Result; !slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
				claim.Finalizers = append(slices.Clip(claim.Finalizers), resourcev1.Finalizer)
			}
		}
		if !resourceclaim.IsReservedForPod(p.Object, claim, false) {
			claim.Status.ReservedFor = append(slices.Clip(claim.Status.ReservedFor),
				resourcev1.ResourceClaimConsumerReference{Resource: kinds.Pod.Resource, Name: p.Object.Name, UID: p.Object.UID})
		}
		e.store.Put(claim)
		if awaited, _ := devices.AwaitedCondition(claim); awaited != "" {
			e.store.NotJudged(p.Root().Ref(), fmt.Sprintf("its pods are bound only once a driver reports the condition %s of their devices, and the plan assumes that it does", awaited))
		}
	}
	return nil
}

func (e *effects) admitExtendedClaim(p *store.Pod, b *engine.ClaimBinding) (*resourcev1.ResourceClaim, error) {
	claim := store.Copy(b.Claim)
	if err := e.store.Admission.AdmitGenerated(claim); err != nil {
		return nil, fmt.Errorf("create claim for extended resources %s/%s: %w", claim.Namespace, devices.ExtendedClaimPlaceholder, err)
	}
	claim.UID, claim.CreationTimestamp = e.store.IDs.UID(), e.store.Now()
	obj := store.Copy(p.Object)
	obj.Status.ExtendedResourceClaimStatus = &v1.PodExtendedResourceClaimStatus{ResourceClaimName: claim.Name, RequestMappings: b.Mappings}
	e.store.UpdatePod(p, obj)
	return claim, nil
}

func (e *effects) freeClaim(free *engine.ClaimToFree) {
	if free.Delete {
		e.store.Remove(free.Claim)
		return
	}
	claim := store.Copy(free.Claim)
	claim.Status = resourcev1.ResourceClaimStatus{}
	e.store.Put(claim)
}
