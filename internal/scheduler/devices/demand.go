package devices

import (
	"errors"
	"slices"
	"strconv"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// A Verdict says whether a node has the devices for a pod.
type Verdict uint8

const (
	// Fits means that it has.
	Fits Verdict = iota
	// NoFit means that the claims cannot all be met.
	NoFit
	// NoneMatch is NoFit on a node where no device matches any request.
	NoneMatch
	// InvalidPool is NoFit on a node that has a pool which contradicts itself.
	InvalidPool
	// ResourceMissing means that the pod requests an extended resource which neither the node nor a class provides.
	ResourceMissing
	// Failed means that the allocator meets an error, such as a selector that reads an attribute which a device lacks.
	Failed
	// GaveUp means that the search was ended before it had an answer.
	GaveUp
	// Verdicts is how many there are.
	Verdicts
)

// An Outcome is what a pod would get on a node.
type Outcome struct {
	Verdict Verdict
	// Score is that of the alternatives that it would get.
	Score int64
}

// Score adds up, for each request that has alternatives, 8 less the index of the one that was taken.
func Score(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult) (score int64) {
	for _, r := range claim.Spec.Devices.Requests {
		for i, alternative := range r.FirstAvailable {
			name := resourceclaim.CreateSubRequestRef(r.Name, alternative.Name)
			if slices.ContainsFunc(allocation.Devices.Results, func(got resourcev1.DeviceRequestAllocationResult) bool { return got.Request == name }) {
				score += int64(resourcev1.FirstAvailableDeviceRequestMaxSize - i)
			}
		}
	}
	return score
}

// A Demand is the devices that a pod has yet to get: for its claims, and for the extended resources that a class provides.
// It is good until a class or the release changes.
type Demand struct {
	inventory *Inventory
	pod       *corev1.Pod
	claims    []*resourcev1.ResourceClaim
	// A class provides the first, on the nodes that lack them, and none provides the others.
	provided, others []corev1.ResourceName

	own *claimSet // of the claims alone
	key string
	// withResources has the claim sets by which of the provided resources a node lacks.
	withResources map[string]*claimSet
}

// Demand takes a pod's claims that have no allocation, and the extended resources that it requests, in order of name.
// It returns nil if the pod needs no device for them.
func (inv *Inventory) Demand(pod *corev1.Pod, claims []*resourcev1.ResourceClaim, extended []corev1.ResourceName) *Demand {
	d := &Demand{inventory: inv, pod: pod, claims: claims}
	for _, name := range extended {
		if inv.Provides(name) {
			d.provided = append(d.provided, name)
		} else {
			d.others = append(d.others, name)
		}
	}
	if len(claims)+len(d.provided) == 0 {
		return nil
	}
	d.own = inv.claimSet(claims)
	if d.key = d.own.key; len(d.provided) == 0 {
		d.others = nil
		return d
	}
	var key fingerprint
	key.text(d.own.key)
	for _, name := range extended {
		key.text(string(name))
		claim, _ := inv.extendedClaim(pod, []corev1.ResourceName{name})
		key.message(&claim.Spec)
	}
	d.key = string(key)
	return d
}

// Key is the same for demands that have the same outcome on every node.
func (d *Demand) Key() string { return d.key }

// lackedBy returns the resources that devices must provide on the node.
func (d *Demand) lackedBy(node *corev1.Node) []corev1.ResourceName {
	return slices.DeleteFunc(slices.Clone(d.provided), func(name corev1.ResourceName) bool { return !node.Status.Allocatable.Name(name, "").IsZero() })
}

func (d *Demand) missingFrom(node *corev1.Node) corev1.ResourceName {
	for _, name := range d.others {
		if _, listed := node.Status.Allocatable[name]; !listed {
			return name
		}
	}
	return ""
}

func (d *Demand) claimSetOn(node *corev1.Node) *claimSet {
	lacked := d.lackedBy(node)
	if len(lacked) == 0 {
		return d.own
	}
	var key fingerprint
	for _, name := range lacked {
		key.text(string(name))
	}
	if d.withResources[string(key)] == nil {
		if d.withResources == nil {
			d.withResources = map[string]*claimSet{}
		}
		claim, _ := d.inventory.extendedClaim(d.pod, lacked)
		d.withResources[string(key)] = d.inventory.claimSet(append(slices.Clone(d.claims), claim))
	}
	return d.withResources[string(key)]
}

// On returns what the pod would get on the node.
func (d *Demand) On(node *corev1.Node) Outcome {
	if d.missingFrom(node) != "" {
		return Outcome{Verdict: ResourceMissing}
	}
	s := d.claimSetOn(node)
	if len(s.claims) == 0 {
		return Outcome{Verdict: Fits}
	}
	return s.on(d.inventory.at(node), false)
}

// An Allocation is the devices for one claim.
type Allocation struct {
	Claim  *resourcev1.ResourceClaim
	Result *resourcev1.AllocationResult
	// Mappings is set if the claim is a new one, for extended resources. It says which container gets which request.
	Mappings []corev1.ContainerExtendedResourceRequest
}

var errNoFit = errors.New("cannot allocate all claims")

// Allocate chooses the devices on a node, and holds none of them. A new claim for extended resources gets the name.
// Where the verdict is Failed, the error is worded as kube-scheduler words it.
func (d *Demand) Allocate(node *corev1.Node, name string) ([]Allocation, error) {
	claims := slices.Clip(d.claims)
	var mappings []corev1.ContainerExtendedResourceRequest
	if lacked := d.lackedBy(node); len(lacked) > 0 {
		var claim *resourcev1.ResourceClaim
		claim, mappings = d.inventory.extendedClaim(d.pod, lacked)
		claim.Name, claims = name, append(claims, claim)
	}
	if len(claims) == 0 {
		return nil, nil
	}
	at := d.inventory.at(node)
	results, err := d.own.search(claims, at, false, &budget{silent, at.mostSteps()})
	if err != nil {
		return nil, err
	}
	if len(results) != len(claims) {
		return nil, errNoFit
	}
	allocations := make([]Allocation, len(claims))
	for i, claim := range claims {
		nameShares(claim, &results[i])
		if allocations[i] = (Allocation{Claim: claim, Result: &results[i]}); i == len(d.claims) {
			allocations[i].Mappings = mappings
		}
	}
	return allocations, nil
}

// nameShares replaces the allocator's random ids, so that a plan is the same each time.
func nameShares(claim *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult) {
	for i := range allocation.Devices.Results {
		if r := &allocation.Devices.Results[i]; r.ShareID != nil {
			name := claim.Namespace + "/" + claim.Name + "/" + string(claim.UID) + "/" + strconv.Itoa(i)
			r.ShareID = new(types.UID(uuid.NewSHA1(uuid.NameSpaceOID, []byte(name)).String()))
		}
	}
}
