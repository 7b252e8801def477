package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// podClaims is what the pre-filter finds of one pod's claims. It is empty for a pod that needs no device.
type podClaims struct {
	unallocated []podClaim
	allocated   []allocatedClaim
	// leftover is a claim for extended resources from an attempt that never ended in a binding.
	leftover *resourcev1.ResourceClaim
	table    *deviceTable // nil if nothing is left to allocate
	awaited  []*Trigger
}

type allocatedClaim struct {
	podClaim
	selector *nodeSelector
	// failure is set if a device has reported that it cannot be bound.
	failure      error
	usedByOthers bool
	// rejected means that it was the reason on some node.
	rejected bool
}

func (c *allocatedClaim) isAvailableOn(n *node) bool { return c.failure == nil && c.selector.allows(n) }

// extendedRequests returns the attempt's extended resources by name, if a class provides any of them.
func (e *Engine) extendedRequests(s *shape) (names []corev1.ResourceName) {
	provided := false
	for id := firstScalar; int(id) < len(s.requests.asked); id++ {
		if name := e.resources.names[id]; s.requests.asked[id] > 0 && (isExtended(name) || strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix)) {
			names, provided = append(names, name), provided || e.devices.Provides(name)
		}
	}
	if !provided {
		return nil
	}
	slices.Sort(names)
	return names
}

func readResourceClaims(a *attempt) *Blocker {
	e, pod := a.engine, a.pod.obj
	if !a.extendedKnown {
		a.extended, a.extendedKnown = e.extendedRequests(a.shape), true
	}
	if len(pod.Spec.ResourceClaims)+len(a.extended) == 0 && !a.hasClaims {
		return nil
	}
	a.claims, a.hasClaims, a.pod.summary = podClaims{}, len(pod.Spec.ResourceClaims)+len(a.extended) > 0, ""
	found, refusal := e.sortClaims(a.pod, a.extended)
	if refusal != nil {
		a.claims.awaited = e.resourceClaimTriggers(pod)
		return refusal
	}
	switch a.claims = found; {
	case found.leftover != nil:
		a.singleUse, a.claims.awaited = true, []*Trigger{e.catalog.resourceClaimTriggers.of(keyOf(found.leftover))}
		return nil
	case len(pod.Spec.ResourceClaims) > 0:
		a.claims.table = a.layout.deviceTable(e.demandOf(a.pod, found, a.extended))
	case len(found.allocated) > 0:
		a.singleUse = true
	default:
		if a.extendedTable == nil {
			a.extendedTable = a.layout.deviceTable(e.demandOf(a.pod, found, a.extended))
		}
		a.claims.table = a.extendedTable
		return nil
	}
	// Replicas with claims of their own that are all still to be allocated fare alike, so they can wait as one.
	if len(found.allocated) > 0 || a.claims.table == nil || slices.ContainsFunc(found.unallocated, func(c podClaim) bool { return !c.own }) {
		a.claims.awaited = e.resourceClaimTriggers(pod)
		return nil
	}
	a.pod.summarise(e, &resourceClaimsField, a.claims.table.demand.Key())
	for _, c := range found.unallocated {
		c.waiter = a.pod
	}
	return nil
}

// sortClaims tells the claims that have an allocation from those that need one, or says why the pod cannot have them.
func (e *Engine) sortClaims(p *Pod, extended []corev1.ResourceName) (found podClaims, refusal *Blocker) {
	claims, refusal := e.resourceClaimsOf(p.obj)
	if refusal != nil {
		return found, refusal
	}
	if c := e.extendedClaims[p.obj.UID]; c != nil && len(extended) > 0 {
		if p.obj.Spec.NodeName == "" || c.obj.Status.Allocation == nil {
			found.leftover = c.obj
		} else {
			claims = append(claims, podClaim{resourceClaim: c, index: -1})
		}
	}
	for _, c := range claims {
		status := &c.obj.Status
		switch {
		case status.Allocation == nil && c.pending != nil:
			return found, c.unusable(ClaimBeingAllocated, fmt.Sprintf("resource claim %s is in the process of being allocated", keyOf(c.obj)))
		case status.Allocation == nil:
			if refusal := e.missingClass(c); refusal != nil {
				return found, refusal
			}
			found.unallocated = append(found.unallocated, c)
		case len(status.ReservedFor) >= resourcev1.ResourceClaimReservedForMaxSize && !resourceclaim.IsReservedForPod(p.obj, c.obj, false):
			// Upstream would choose a node, and then fail for ever at adding the pod to the claim.
			refusal := c.unusable(ClaimFull, "resourceclaim in use")
			refusal.Detail = fmt.Sprintf("resource claim %s is shared by %d pods, which is the most that one can be", c.obj.Name, len(status.ReservedFor))
			return found, refusal
		default:
			_, failure := devices.AwaitedCondition(c.obj)
			found.allocated = append(found.allocated, allocatedClaim{
				podClaim: c, selector: compileNodeSelector(status.Allocation.NodeSelector), failure: failure,
				usedByOthers: slices.ContainsFunc(status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID != p.obj.UID }),
			})
		}
	}
	return found, nil
}

func (e *Engine) missingClass(c podClaim) *Blocker {
	request, class := e.devices.MissingClass(c.obj)
	if request == "" {
		return nil
	}
	return &Blocker{
		Kind: DeviceClassMissing, Reason: fmt.Sprintf("request %s: device class %s does not exist", request, class),
		Index: c.index, Claim: c.obj.Name, Devices: &DeviceFacts{Claim: c.obj, Shortfall: devices.Shortfall{Request: request, Class: class}},
	}
}

// demandOf returns nil if nothing is left to allocate.
func (e *Engine) demandOf(p *Pod, found podClaims, extended []corev1.ResourceName) *devices.Demand {
	claims := make([]*resourcev1.ResourceClaim, len(found.unallocated))
	for i, c := range found.unallocated {
		claims[i] = c.obj
	}
	if slices.ContainsFunc(found.allocated, func(c allocatedClaim) bool { return c.index < 0 }) {
		extended = nil // A placed pod has its devices for those.
	}
	return e.devices.Demand(p.obj, claims, extended)
}

// A ClaimToFree is one that keeps a pod from being placed, and serves no other pod.
type ClaimToFree struct {
	Claim *resourcev1.ResourceClaim
	// Delete is for a claim that a scheduler made. Any other is only to lose its allocation and its reservation.
	Delete bool
}

// ClaimToFree returns what the caller should do for a pod that fits nowhere, or nil. The pod wakes when that is done.
func (d Decision) ClaimToFree() *ClaimToFree {
	if d.failure == nil {
		return nil
	}
	return d.failure.claimToFree
}

func (c *podClaims) claimToFree() *ClaimToFree {
	for _, claim := range c.allocated {
		if claim.rejected && !claim.usedByOthers {
			return &ClaimToFree{Claim: claim.obj}
		}
	}
	if c.leftover != nil {
		return &ClaimToFree{Claim: c.leftover, Delete: true}
	}
	return nil
}

// postFilterClaims does what the plugin does for a pod that fits nowhere, if its turn is before preemption's, or else after.
func (a *attempt) postFilterClaims(f *failure, before bool) {
	if at := slices.Index(a.profile.postFilters, DynamicResources); at < 0 || before != (at == 0) {
		return
	}
	var remarks []string
	switch f.claimToFree = a.claims.claimToFree(); {
	case f.claimToFree != nil && f.claimToFree.Delete:
		remarks = []string{"deletion of ResourceClaim completed"}
	case f.claimToFree != nil:
		remarks = []string{"deallocation of ResourceClaim completed"}
	case !a.engine.release.Has(release.ClaimsRemark):
	case a.claims.table != nil || len(a.claims.allocated) > 0:
		remarks = stillNotSchedulable
	default:
		remarks = noNewClaims
	}
	if before {
		f.remarksBefore = remarks
	} else {
		f.remarksAfter = remarks
	}
}

var noNewClaims, stillNotSchedulable = []string{"no new claims to deallocate"}, []string{"still not schedulable"}
