// Package devicetaints plays the controller that evicts the pods whose devices have a NoExecute taint.
package devicetaints

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// ReasonDeviceTaint is the reason for the eviction of a pod whose claim does not tolerate a device's taint.
const ReasonDeviceTaint = "DeletionByDeviceTaintManager"

// A Controller is the actor.
//
// A toleration that runs out lets the scheduler give the device to the next pod, which is evicted at once. Such a workload
// would never settle. So its pod that comes back to the device is left running, and reported as a loop.
type Controller struct {
	store *store.Store
	taints

	pods     *store.Queue[*store.Pod]
	deadline *store.Timers[*store.Pod]
	// changedPools are those whose pods are to be looked at again. The zero pool stands for all.
	changedPools *store.Queue[pool]

	// Changed through the journal.
	evictedAt map[visit]int // the place in the order of creation at which such a pod was first evicted
	looping   index.Set[*store.Pod]
}

// A visit is an owner's use of a device that has one taint.
type visit struct {
	owner *store.Owner
	cause cause
}

// New starts the controller. It does nothing in a release that lacks device taints.
func New(s *store.Store) *Controller {
	c := &Controller{
		store: s, pods: store.NewQueue(s, store.ByOrder), changedPools: store.NewQueue(s, pool.compare),
		evictedAt: map[visit]int{}, looping: index.Set[*store.Pod]{},
	}
	c.deadline = store.NewTimers(s, c.pods.Add)
	if s.Engine.Kubernetes().Treats("Device.taints") != release.Kept {
		return c
	}
	c.indexTaints()
	s.WatchKind(kinds.ResourceSlice, func(old, updated kinds.Object) {
		was, _ := old.(*resourcev1.ResourceSlice)
		// A new generation ends the taints of a pool's other slices.
		if changed := poolOf(cmp.Or(updated, old).(*resourcev1.ResourceSlice)); c.tainted[changed] != nil || was != nil && hasEvictingTaint(was) {
			c.changedPools.Add(changed)
		}
	})
	store.Watch(s, func(*resourcev1.DeviceTaintRule, bool) { c.changedPools.Add(pool{}) })
	store.Watch(s, func(claim *resourcev1.ResourceClaim, _ bool) {
		if c.anyEvicts() {
			c.enqueueUsers(claim)
		}
	})
	s.WatchPods(func(p, was *store.Pod) {
		switch {
		case !kube.UsesResourceClaims(cmp.Or(p.Object, was.Object)):
		case store.Lost(p, was):
			c.deadline.Cancel(p)
			store.DeleteKey(s, c.looping, p)
		case p.Node != was.Node && c.anyEvicts():
			c.pods.Add(p)
		}
	})
	s.AddFinder(c)
	return c
}

func (c *Controller) enqueueUsers(claim *resourcev1.ResourceClaim) {
	for _, user := range claim.Status.ReservedFor {
		if p := c.store.Pod(claim.Namespace, user.Name); p != nil {
			c.pods.Add(p)
		}
	}
}

// Sync evicts the pods that are due, and sets or cancels the deadlines of the others.
func (c *Controller) Sync() {
	if changed := c.changedPools.Take(); len(changed) > 0 {
		c.enqueueUsersOf(changed)
	}
	for _, p := range c.pods.Take() {
		if p.Is(store.Active) && p.Node != nil {
			c.enforce(p)
		}
	}
}

// enqueueUsersOf takes pools in order.
func (c *Controller) enqueueUsersOf(pools []pool) {
	isChanged := func(result resourcev1.DeviceRequestAllocationResult) bool {
		_, found := slices.BinarySearchFunc(pools, pool{result.Driver, result.Pool}, pool.compare)
		return found || pools[0] == pool{}
	}
	for obj := range c.store.All(kinds.ResourceClaim, "") {
		if claim := obj.(*resourcev1.ResourceClaim); claim.Status.Allocation != nil && slices.ContainsFunc(claim.Status.Allocation.Devices.Results, isChanged) {
			c.enqueueUsers(claim)
		}
	}
}

func (c *Controller) enforce(p *store.Pod) {
	s := c.store
	first, evicts := c.evictionOf(p)
	key := visit{p.Owner, first.cause}
	since, evictedBefore := c.evictedAt[key]
	store.DeleteKey(s, c.looping, p)
	switch {
	case !evicts:
		c.deadline.Cancel(p)
	case first.due.After(s.Now().Time):
		c.deadline.Set(p, first.due.Sub(s.Now().Time))
	case evictedBefore && p.Order > since:
		store.AssignKey(s, c.looping, p, struct{}{})
	default:
		if p.Owner != nil && !evictedBefore {
			store.AssignKey(s, c.evictedAt, key, s.IDs.Inputs()+int(s.IDs.Next()))
		}
		s.Evict(p, store.Disruption{Reason: ReasonDeviceTaint, Message: "Device Taint manager: deleting due to NoExecute taint"}, nil)
	}
}

// evictionOf returns the earliest eviction that the devices of a pod's claims call for.
func (c *Controller) evictionOf(p *store.Pod) (first eviction, evicts bool) {
	for name := range resourceclaim.PodClaims(p.Object) {
		claim := store.Lookup[*resourcev1.ResourceClaim](c.store, p.Object.Namespace, name)
		if claim == nil || claim.Status.Allocation == nil || !resourceclaim.IsReservedForPod(p.Object, claim, false) {
			continue
		}
		for i := range claim.Status.Allocation.Devices.Results {
			for _, e := range c.evictions(&claim.Status.Allocation.Devices.Results[i]) {
				if !evicts || e.compare(first) < 0 {
					first, evicts = e, true
				}
			}
		}
	}
	return first, evicts
}

// Candidates yields the workloads whose pods would be evicted for ever.
func (c *Controller) Candidates() iter.Seq[store.Root] { return store.RootsOf(c.looping) }

// Findings tells of those pods.
func (c *Controller) Findings(root store.Root) []store.Finding {
	if len(c.looping) == 0 {
		return nil
	}
	looping := store.Filter(root.Pods(), c.looping.Has)
	if len(looping) == 0 {
		return nil
	}
	first, _ := c.evictionOf(looping[0])
	return []store.Finding{{Kind: workload.Loop, Pod: looping[0].Object, Count: len(looping), Message: fmt.Sprintf(
		"never settles: the NoExecute taint %s of device %s in pool %s evicts its pod, and each replacement gets that device again",
		first.key, first.device, first.pool.name)}}
}
