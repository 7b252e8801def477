package engine

import (
	"fmt"
	"slices"
	"time"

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

// ownDemand is for messages. The table's may be that of another pod, whose claims have other names.
func (f *deviceFilter) ownDemand() *devices.Demand {
	return f.attempt.engine.demandOf(f.attempt.pod, *f.podClaims, f.attempt.extended)
}

func (f *deviceFilter) errorOn(n *node) error {
	_, err := f.ownDemand().Allocate(n.obj, devices.ExtendedClaimPlaceholder)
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
