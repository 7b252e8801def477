package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// resourceClaimsField is each pod's own, since a template gives every pod a claim of its own.
var resourceClaimsField = podField{perPod: func(p *podInfo) bool { return len(p.obj.Spec.ResourceClaims) > 0 }}

// deviceReachField is there because a ResourceSlice can select its nodes by their labels.
var deviceReachField = nodeField{
	equal: func(a, b *corev1.Node) bool { return maps.Equal(a.Labels, b.Labels) },
	update: func(e *Engine, n *node, _ *corev1.Node) {
		if e.devices.ForgetNode(n.name) {
			e.usageChanged(n)
		}
	},
	readOnUse: true,
}

// deviceWatches outdate no attempt but for a class. The inventory names the nodes that any other change concerns.
var deviceWatches = []*watch{
	watching(func(e *Engine, obj *resourcev1.DeviceClass, exists bool) {
		e.devices.SetClass(obj.Name, orNil(obj, exists))
		e.deviceClassesChanged()
	}),
	watching(func(e *Engine, obj *resourcev1.ResourceSlice, exists bool) {
		e.devices.SetSlice(obj.Name, orNil(obj, exists))
	}),
	watching(func(e *Engine, obj *resourcev1.DeviceTaintRule, exists bool) {
		e.devices.SetRule(obj.Name, orNil(obj, exists))
	}),
	watching((*Engine).setResourceClaim),
}

// deviceState holds the objects that DynamicResources reads.
type deviceState struct {
	devices        *devices.Inventory
	resourceClaims map[key]*resourceClaim
	// extendedClaims has the claims for extended resources, by their pods.
	extendedClaims map[types.UID]*resourceClaim
	// provided are the resources that a class provides.
	provided []resourceID
}

func newDeviceState(e *Engine) deviceState {
	changed := func(n *node) {
		e.usageChanged(n)
		e.mayHaveRoom(n)
	}
	return deviceState{
		resourceClaims: map[key]*resourceClaim{}, extendedClaims: map[types.UID]*resourceClaim{},
		devices: devices.NewInventory(devices.Options{
			Release: e.release, NoCaches: e.noCaches,
			NodeChanged: func(name string) {
				if n := e.named(name); n != nil {
					changed(n)
				}
			},
			AllChanged: func() {
				for _, n := range e.present {
					changed(n)
				}
			},
		}),
	}
}

// deviceClassesChanged drops the layout, whose tables were made for the classes as they were.
func (e *Engine) deviceClassesChanged() {
	before := e.provided
	e.provided = nil
	for _, name := range slices.Sorted(e.devices.Provided()) {
		if id, counted := e.resources.id(name); counted {
			e.provided = append(e.provided, id)
		}
	}
	if e.dropLayout(); !slices.Equal(before, e.provided) {
		for _, n := range e.present {
			n.allocatable = e.allocatableOf(n.obj)
			e.renew(n)
		}
	}
	e.outdateAttempts(&e.triggers.cluster)
}

// A resourceClaim is everything that goes by one claim's name.
type resourceClaim struct {
	obj *resourcev1.ResourceClaim // nil if there is none
	// pending is the allocation that was chosen for it, until its object shows one.
	pending *pendingAllocation
	// waiter is the pod that was last taken to be like its replicas because of how this claim was.
	waiter *Pod
}

type pendingAllocation struct {
	*resourcev1.AllocationResult
	keepers int
}

func (c *resourceClaim) allocation() *resourcev1.AllocationResult {
	switch {
	case c.pending != nil:
		return c.pending.AllocationResult
	case c.obj != nil:
		return c.obj.Status.Allocation
	}
	return nil
}

// changeResourceClaim has the inventory, and the pods that wait, follow a change of a claim.
func (e *Engine) changeResourceClaim(k key, change func(*resourceClaim)) {
	c := e.resourceClaims[k]
	if c == nil {
		c = &resourceClaim{}
		e.resourceClaims[k] = c
	}
	before := c.allocation()
	change(c)
	if c.obj == nil && c.pending == nil {
		delete(e.resourceClaims, k)
	}
	e.devices.SetAllocation(types.NamespacedName{Namespace: k.namespace, Name: k.name}, before, c.allocation())
	if e.fire(e.catalog.resourceClaimTriggers[k]); c.waiter != nil {
		e.reclassify(c.waiter)
		c.waiter = nil
	}
}

func (e *Engine) setResourceClaim(obj *resourcev1.ResourceClaim, exists bool) {
	e.changeResourceClaim(keyOf(obj), func(c *resourceClaim) {
		if c.obj != nil && e.extendedClaims[devices.ExtendedClaimOwner(c.obj)] == c {
			delete(e.extendedClaims, devices.ExtendedClaimOwner(c.obj))
		}
		if c.obj = orNil(obj, exists); !exists {
			return
		}
		if obj.Status.Allocation != nil {
			c.pending = nil
		}
		if owner := devices.ExtendedClaimOwner(obj); owner != "" {
			e.extendedClaims[owner] = c
		}
	})
}

// A podClaim is one of a pod's claims, which exists.
type podClaim struct {
	*resourceClaim
	index int // in spec.resourceClaims, or -1
	// own means that it was made from a template for this pod.
	own bool
}

// resourceClaimsOf returns the pod's claims, each once, or why one of them cannot be used.
func (e *Engine) resourceClaimsOf(pod *corev1.Pod) (claims []podClaim, unusable *Blocker) {
	for i := range pod.Spec.ResourceClaims {
		name, own, err := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i])
		if err != nil {
			b := &Blocker{Kind: ResourceClaimUnusable, Reason: err.Error(), Index: i, Devices: &DeviceFacts{Unusable: ClaimNotMade}}
			if errors.Is(err, resourceclaim.ErrClaimNotFound) {
				b.Detail = "waits for its resource claim to be made from the template " + *pod.Spec.ResourceClaims[i].ResourceClaimTemplateName
			}
			return nil, b
		}
		if name == nil { // The controller has found that the pod needs none.
			continue
		}
		k := key{pod.Namespace, *name}
		c := podClaim{e.resourceClaims[k], i, own}
		if c.resourceClaim == nil || c.obj == nil {
			return nil, &Blocker{
				Kind: ResourceClaimUnusable, Reason: fmt.Sprintf("could not find ResourceClaim %q", k), Detail: fmt.Sprintf("resource claim %s does not exist", k.name),
				Index: i, Claim: k.name, Devices: &DeviceFacts{Unusable: ClaimMissing},
			}
		}
		if c.obj.DeletionTimestamp != nil {
			return nil, c.unusable(ClaimBeingDeleted, fmt.Sprintf("resourceclaim %q is being deleted", k.name))
		}
		if own {
			if err := resourceclaim.IsForPod(pod, c.obj, false); err != nil {
				return nil, c.unusable(ClaimOfAnother, err.Error())
			}
		}
		if !slices.ContainsFunc(claims, func(other podClaim) bool { return other.resourceClaim == c.resourceClaim }) {
			claims = append(claims, c)
		}
	}
	return claims, nil
}

func (c podClaim) unusable(why UnusableClaim, reason string) *Blocker {
	return &Blocker{Kind: ResourceClaimUnusable, Reason: reason, Index: c.index, Claim: c.obj.Name, Devices: &DeviceFacts{Claim: c.obj, Unusable: why}}
}

// resourceClaimTriggers has those of the claims that the pod names so far. The caller queues it again when it names more.
func (e *Engine) resourceClaimTriggers(pod *corev1.Pod) (triggers []*Trigger) {
	for i := range pod.Spec.ResourceClaims {
		if name, _, _ := resourceclaim.Name(pod, &pod.Spec.ResourceClaims[i]); name != nil {
			triggers = append(triggers, e.catalog.resourceClaimTriggers.of(key{pod.Namespace, *name}))
		}
	}
	return triggers
}

// NeedsDevices reports whether a pod has a resource claim, or requests a resource that a class provides.
func (e *Engine) NeedsDevices(pod *corev1.Pod) bool {
	for c := range kube.Containers(&pod.Spec) {
		for name, amount := range c.Resources.Requests {
			if e.devices.Provides(name) && !amount.IsZero() {
				return true
			}
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// ProvidesWithDevices reports whether a class provides the resource, on the nodes that lack it.
func (e *Engine) ProvidesWithDevices(name corev1.ResourceName) bool { return e.devices.Provides(name) }

// CountDevices counts the devices of the nodes, each once.
func (e *Engine) CountDevices(scope devices.Scope, nodes ...*corev1.Node) []devices.Count {
	if e.devices.IsEmpty() {
		return nil
	}
	known := make([]*corev1.Node, 0, len(nodes))
	for _, obj := range nodes {
		if n := e.named(obj.Name); n != nil {
			known = append(known, n.obj)
		}
	}
	return e.devices.Count(scope, known)
}
