package devices

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/release"
)

// Options are an inventory's settings.
type Options struct {
	Release release.Release
	// NoCaches has the allocator asked for every answer. It changes only speed.
	NoCaches bool
	// NodeChanged is told that the answers for one node may have changed, and AllChanged that those for any may have.
	NodeChanged func(name string)
	AllChanged  func()
}

// An Inventory is a cluster's device classes, its devices, and the claims that hold them.
type Inventory struct {
	Options

	classes   classes
	providers map[corev1.ResourceName]*resourcev1.DeviceClass
	// classVersion counts the changes of classes and of the release, after which no earlier Demand is right.
	classVersion uint64

	rules  []*resourcev1.DeviceTaintRule // by name
	slices map[string]*resourcev1.ResourceSlice
	pools  map[poolID]*pool
	// A pool is listed under each node that it names, or else, if it selects nodes, as networked.
	local     map[string][]*pool
	networked []*pool

	nodes     map[string]nodeReach
	claimSets map[string]*claimSet
	selectors map[string]*selector
	// remembered counts the entries that the claim sets and the selectors keep.
	remembered int
}

// NewInventory returns one without any device.
func NewInventory(options Options) *Inventory {
	return &Inventory{
		Options: options, classes: classes{},
		slices: map[string]*resourcev1.ResourceSlice{}, pools: map[poolID]*pool{}, local: map[string][]*pool{},
		nodes: map[string]nodeReach{}, claimSets: map[string]*claimSet{}, selectors: map[string]*selector{},
	}
}

// SetRelease has the inventory answer as another release does. No earlier Demand may be used afterwards.
func (inv *Inventory) SetRelease(r release.Release) {
	inv.Release = r
	inv.classesChanged()
	inv.poolsChanged()
}

// SetClass adds or replaces a class, or with nil removes it. No earlier Demand may be used afterwards.
func (inv *Inventory) SetClass(name string, class *resourcev1.DeviceClass) {
	if delete(inv.classes, name); class != nil {
		inv.classes[name] = class
	}
	inv.classesChanged()
}

func (inv *Inventory) classesChanged() {
	inv.classVersion++
	inv.forgetAnswers()
	inv.providers = providersAmong(inv.classes, inv.Release)
}

// MissingClass returns the first of a claim's requests and alternatives whose class does not exist, or "".
func (inv *Inventory) MissingClass(claim *resourcev1.ResourceClaim) (request, class string) {
	for _, r := range claim.Spec.Devices.Requests {
		if r.Exactly != nil && inv.classes[r.Exactly.DeviceClassName] == nil {
			return r.Name, r.Exactly.DeviceClassName
		}
		for _, alternative := range r.FirstAvailable {
			if inv.classes[alternative.DeviceClassName] == nil {
				return resourceclaim.CreateSubRequestRef(r.Name, alternative.Name), alternative.DeviceClassName
			}
		}
	}
	return "", ""
}

// SetRule adds or replaces a taint rule, or with nil removes it.
func (inv *Inventory) SetRule(name string, rule *resourcev1.DeviceTaintRule) {
	at, known := slices.BinarySearchFunc(inv.rules, name, func(r *resourcev1.DeviceTaintRule, name string) int { return cmp.Compare(r.Name, name) })
	if known && rule != nil && equality.Semantic.DeepEqual(&inv.rules[at].Spec, &rule.Spec) {
		return // A controller reports its progress in the status.
	}
	if known {
		inv.rules = slices.Delete(inv.rules, at, at+1)
	}
	if rule != nil {
		inv.rules = slices.Insert(inv.rules, at, rule)
	}
	inv.poolsChanged()
}

func (inv *Inventory) poolsChanged() {
	for _, p := range inv.pools {
		p.content = nil
	}
	clear(inv.nodes)
	inv.AllChanged()
}

// SetSlice adds or replaces a slice, or with nil removes it.
func (inv *Inventory) SetSlice(name string, slice *resourcev1.ResourceSlice) {
	if old := inv.slices[name]; old != nil {
		delete(inv.slices, name)
		p := inv.pool(old.Spec.Driver, old.Spec.Pool.Name)
		inv.publish(p, slices.DeleteFunc(slices.Clone(p.published), func(s *resourcev1.ResourceSlice) bool { return s == old }))
	}
	if slice != nil {
		inv.slices[name] = slice
		p := inv.pool(slice.Spec.Driver, slice.Spec.Pool.Name)
		all := append(slices.Clone(p.published), slice)
		slices.SortFunc(all, func(a, b *resourcev1.ResourceSlice) int { return cmp.Compare(a.Name, b.Name) })
		inv.publish(p, all)
	}
}

func (inv *Inventory) pool(driver, name string) *pool {
	id := poolID{driver, name}
	if inv.pools[id] == nil {
		inv.pools[id] = &pool{poolID: id}
	}
	return inv.pools[id]
}

func (inv *Inventory) dropIfUnused(p *pool) {
	if len(p.published)+len(p.uses) == 0 {
		delete(inv.pools, p.poolID)
	}
}

// publish replaces a pool's slices.
func (inv *Inventory) publish(p *pool, published []*resourcev1.ResourceSlice) {
	isIt := func(other *pool) bool { return other == p }
	before, wasNetworked := p.nodeNames, p.networked
	for _, name := range before {
		if inv.local[name] = slices.DeleteFunc(inv.local[name], isIt); len(inv.local[name]) == 0 {
			delete(inv.local, name)
		}
	}
	if wasNetworked {
		inv.networked = slices.DeleteFunc(inv.networked, isIt)
	}
	p.published, p.content, p.reached = published, nil, nil
	p.nodeNames, p.networked = nodesNamedBy(published)
	for _, name := range p.nodeNames {
		inv.local[name] = append(inv.local[name], p)
	}
	if p.networked {
		inv.networked = append(inv.networked, p)
	}
	inv.dropIfUnused(p)

	if wasNetworked || p.networked {
		clear(inv.nodes)
		inv.AllChanged()
		return
	}
	// All are forgotten first, since whoever is told may ask at once.
	affected := slices.Concat(before, p.nodeNames)
	for _, name := range affected {
		delete(inv.nodes, name)
	}
	for _, name := range affected {
		inv.NodeChanged(name)
	}
}

// ForgetNode is for a node that has gone or has new labels. It reports whether the answers for it may have changed.
func (inv *Inventory) ForgetNode(name string) bool {
	delete(inv.nodes, name)
	for _, p := range inv.networked {
		delete(p.reached, name)
	}
	return len(inv.networked) > 0
}

// SetAllocation has a claim hold the devices of next in place of those of old. Either may be nil.
func (inv *Inventory) SetAllocation(claim types.NamespacedName, old, next *resourcev1.AllocationResult) {
	if old == next {
		return
	}
	before, after := heldBy(old), heldBy(next)
	if slices.EqualFunc(before, after, holdsTheSame) {
		return
	}
	var changed []*pool
	poolOf := func(r *resourcev1.DeviceRequestAllocationResult) *pool {
		p := inv.pool(r.Driver, r.Pool)
		if !slices.Contains(changed, p) {
			changed = append(changed, p)
		}
		return p
	}
	for _, r := range before {
		poolOf(r).release(claim, r.Device)
	}
	for _, r := range after {
		poolOf(r).hold(claim, r)
	}
	for _, p := range changed {
		inv.dropIfUnused(p)
		for _, name := range p.nodeNames {
			inv.NodeChanged(name)
		}
		if p.networked {
			for _, name := range slices.Collect(maps.Keys(p.reached)) {
				inv.NodeChanged(name)
			}
		}
	}
}

// heldBy leaves out the devices that are given for admin access, which stay free for others.
func heldBy(allocation *resourcev1.AllocationResult) (held []*resourcev1.DeviceRequestAllocationResult) {
	if allocation == nil {
		return nil
	}
	for i := range allocation.Devices.Results {
		if r := &allocation.Devices.Results[i]; r.AdminAccess == nil || !*r.AdminAccess {
			held = append(held, r)
		}
	}
	return held
}

func holdsTheSame(a, b *resourcev1.DeviceRequestAllocationResult) bool {
	return a.Driver == b.Driver && a.Pool == b.Pool && a.Device == b.Device && a.ShareID == nil && b.ShareID == nil
}

// rememberedLimit keeps the remembered answers to some 30 MiB.
const rememberedLimit = 1 << 18

func (inv *Inventory) remember() {
	if inv.remembered++; inv.remembered > rememberedLimit {
		inv.forgetAnswers()
	}
}

// forgetAnswers leaves the claim sets that a Demand still has usable, and empty.
func (inv *Inventory) forgetAnswers() {
	for _, s := range inv.claimSets {
		s.views, s.outcomes = nil, nil
	}
	for _, s := range inv.selectors {
		s.answers = nil
	}
	clear(inv.claimSets)
	clear(inv.selectors)
	inv.remembered = 0
}
