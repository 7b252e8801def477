package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// DynamicResources keeps a pod on the nodes that have the devices for its ResourceClaims, and prefers those
// that have the earlier alternatives. Package devices says what a node has.
const DynamicResources = "DynamicResources"

var dynamicResourcesRule = rule{
	name:        DynamicResources,
	points:      PreEnqueue | PreFilter | Filter | PostFilter | Score | Reserve | PreBind | PodGroupPostFilter,
	filterNeeds: PreFilter,
	scoreNeeds:  PreFilter,
	weight:      2,
	onlyWith:    []release.Behaviour{release.DynamicResources},
	defaults:    func(p *Profile) { p.DeviceBindingTimeout = 10 * time.Minute },
	podFields:   []*podField{&requestsField, &resourceClaimsField},
	nodeFields:  []*nodeField{&allocatableField, &deviceReachField},
	watches:     deviceWatches,
	unsupported: needsBetaAPI,
	preEnqueue:  awaitResourceClaims,
	preFilter:   readResourceClaims,
	filter:      filterDevices,
	score:       scoreDevices,
	awaits:      func(a *attempt) []*Trigger { return a.claims.awaited },
	reserve:     holdDevices,
}

func needsBetaAPI(a *attempt) string {
	if claims := a.pod.obj.Spec.ResourceClaims; len(claims) > 0 && !a.engine.release.Has(release.DynamicResources) {
		return fmt.Sprintf("the pod has the resource claim %q, and berth allocates devices only from Kubernetes 1.34", claims[0].Name)
	}
	return ""
}

func awaitResourceClaims(e *Engine, p *Pod) (*Blocker, []*Trigger) {
	if len(p.obj.Spec.ResourceClaims) == 0 {
		return nil, nil
	}
	if _, unusable := e.resourceClaimsOf(p.obj); unusable != nil {
		return unusable, e.resourceClaimTriggers(p.obj)
	}
	return nil, nil
}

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

// A deviceFilter reads the claims of the attempt's present pod.
type deviceFilter struct {
	attempt *attempt
	*podClaims
}

func filterDevices(a *attempt) filter {
	if len(a.pod.obj.Spec.ResourceClaims) == 0 && a.engine.extendedRequests(a.shape) == nil {
		return nil
	}
	return &deviceFilter{a, &a.claims}
}

var deviceReasons = [devices.Verdicts]string{
	devices.NoFit:           "cannot allocate all claims",
	devices.NoneMatch:       "cannot allocate all claims",
	devices.InvalidPool:     "invalid resource pools were encountered",
	devices.ResourceMissing: "cannot fit resource",
	devices.Failed:          "cannot evaluate a request for devices",
	devices.GaveUp:          "timed out trying to allocate devices",
}

// check never finds an eviction of use. A victim's devices are free only once a controller has released its claim.
func (f *deviceFilter) check(n *node, v *verdict) {
	if f.leftover != nil {
		v.rejectUnresolvable("cannot schedule extended resource claim")
		return
	}
	if got := f.table.verdictOn(n); got != devices.Fits {
		v.rejectUnresolvable(deviceReasons[got])
		v.failed, v.gaveUp = got == devices.Failed, got == devices.GaveUp
		return
	}
	for i := range f.allocated {
		if c := &f.allocated[i]; !c.isAvailableOn(n) {
			if c.rejected = true; v.passes() {
				v.rejectUnresolvable("resourceclaim not available on the node")
			}
		}
	}
}

func (f *deviceFilter) availableOn(c *allocatedClaim) nodeset.Set {
	switch l := f.attempt.layout; {
	case c.failure != nil:
		return l.none()
	case c.selector == nil:
		return l.all
	default:
		return l.matching(c.selector)
	}
}

func (f *deviceFilter) narrow(nodes nodeset.Set) {
	if f.leftover != nil {
		clear(nodes)
	}
	if f.table != nil {
		f.table.learn(nodes)
		nodes.And(f.table.by[devices.Fits])
	}
	for i := range f.allocated {
		nodes.And(f.availableOn(&f.allocated[i]))
	}
}

func (f *deviceFilter) divide(d *division) {
	if f.table != nil {
		f.table.learn(d.layout.all)
		d.by(f.table.by[:]...)
	}
	for i := range f.allocated {
		d.by(f.availableOn(&f.allocated[i]))
	}
}

func (f *deviceFilter) addUnanswered(nodes nodeset.Set) {
	if f.table != nil {
		f.table.forgetChanged()
		nodes.Or(f.table.by[devices.Failed])
		nodes.Or(f.table.by[devices.GaveUp])
	}
}

func (f *deviceFilter) errorOn(n *node) error {
	_, err := f.attempt.engine.demandOf(f.attempt.pod, *f.podClaims, f.attempt.extended).Allocate(n.obj, devices.ExtendedClaimPlaceholder)
	return err
}

// obstacle lets a pod wake for a node where it would meet an error, so that it comes to say so.
func (f *deviceFilter) obstacle(evictable) obstacle {
	var demand *devices.Demand
	if f.table != nil {
		demand = f.table.demand
	}
	// A claim that is of no use on a node with room is to be deallocated, unless others have it.
	inUse := slices.DeleteFunc(slices.Clone(f.allocated), func(c allocatedClaim) bool { return !c.usedByOthers })
	return func(n *node) bool {
		if demand != nil {
			if got := demand.On(n.obj).Verdict; got != devices.Fits {
				return got != devices.Failed
			}
		}
		return slices.ContainsFunc(inUse, func(c allocatedClaim) bool { return !c.isAvailableOn(n) })
	}
}

func (f *deviceFilter) writeObstacle(_ *attempt, key *fingerprinter) {
	if key.flag(f.table != nil) {
		key.text(f.table.demand.Key())
	}
	for _, c := range f.allocated {
		key.flag(c.failure != nil)
		key.flag(c.usedByOthers)
		key.text(c.obj.Status.Allocation.NodeSelector.String())
	}
}

type deviceScorer struct{ *podClaims }

func scoreDevices(a *attempt) scorer {
	if len(a.pod.obj.Spec.ResourceClaims) == 0 || filterOf[*deviceFilter](a) == nil || !a.engine.release.Has(release.AlternativesScore) {
		return nil
	}
	return deviceScorer{&a.claims}
}

func (s deviceScorer) inputs(sets []nodeset.Set) []nodeset.Set {
	if s.table == nil {
		return sets
	}
	return append(sets, s.table.scores.Planes()...)
}

// score counts the claims that have their devices too, but as upstream only if another has yet to get them.
func (s deviceScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	if clear(scores); s.table == nil {
		return
	}
	var settled int64
	for _, c := range s.allocated {
		settled += devices.Score(c.obj, c.obj.Status.Allocation)
	}
	for i, node := range samples {
		scores[i] = settled + s.table.scores.Get(node)
	}
	scaleToHighest(scores)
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
