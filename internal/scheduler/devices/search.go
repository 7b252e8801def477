package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/kube/release"
)

// Work is counted in devices that the allocator may look at, which take it about a quarter of a microsecond each.
const (
	// shortSearch is the steps of a search that hardly goes back. Any node may take that many.
	shortSearch = 256
	// longSearch is the work for one node, about a quarter of a second. allLongSearches is that for one set of claims.
	longSearch      = 1 << 20
	allLongSearches = 4 * longSearch
	// leastStep is the work of a step on a node that has few devices.
	leastStep = 16
)

var errGaveUp = errors.New("the search for devices took too long")

// A budget ends a search after so many steps, since the allocator asks its context at each whether to go on.
// A time limit would make two runs of one plan differ.
type budget struct {
	context.Context
	steps int
}

var silent = klog.NewContext(context.Background(), logr.Discard())

func (b *budget) Err() error {
	if b.steps--; b.steps < 0 {
		return errGaveUp
	}
	return nil
}

// A nodeAt is a node with what it reaches.
type nodeAt struct {
	*corev1.Node
	reach nodeReach
}

func (inv *Inventory) at(node *corev1.Node) nodeAt { return nodeAt{node, inv.reachOf(node)} }

func (n nodeAt) workOfStep() int {
	devices := 0
	for _, r := range n.reach {
		devices += len(r.offered)
	}
	return max(devices, leastStep)
}

// mostSteps is the length of the longest search that solve makes.
func (n nodeAt) mostSteps() int { return max(longSearch/n.workOfStep(), shortSearch) }

func (s *claimSet) solve(node nodeAt, ifUnused bool) Outcome {
	results, err := s.search(s.claims, node, ifUnused, &budget{silent, shortSearch})
	switch {
	case !errors.Is(err, errGaveUp):
	case s.surelyTooFew(node, ifUnused):
		// How the allocator words a failure depends on the pools alone.
		results, err = s.search(s.unsatisfiable(), node, ifUnused, &budget{silent, shortSearch})
	case s.longSearches < allLongSearches:
		b := &budget{silent, node.mostSteps()}
		results, err = s.search(s.claims, node, ifUnused, b)
		s.longSearches += (node.mostSteps() - b.steps) * node.workOfStep()
	}
	switch {
	case errors.Is(err, errGaveUp):
		return Outcome{Verdict: GaveUp}
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return Outcome{Verdict: InvalidPool}
	case err != nil:
		return Outcome{Verdict: Failed}
	case len(results) != len(s.claims):
		return Outcome{Verdict: NoFit}
	}
	o := Outcome{Verdict: Fits}
	for i, claim := range s.claims {
		o.Score += Score(claim, &results[i])
	}
	return o
}

// unsatisfiable returns a claim that fails at once.
func (s *claimSet) unsatisfiable() []*resourcev1.ResourceClaim {
	none := resourcev1.ExactDeviceRequest{
		DeviceClassName: s.requests[0].choices[0].DeviceClassName, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
		Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: "false"}}},
	}
	return []*resourcev1.ResourceClaim{claimFor(resourcev1.DeviceRequest{Name: "none", Exactly: &none})}
}

func claimFor(requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}}}
}

// search asks the allocator. It returns a result for each claim, or none if they do not fit.
//
// Every release is given all features that the newest has by default. Its API server drops the fields of those that are off, so a field
// that is there is one that the cluster's own scheduler reads.
func (s *claimSet) search(claims []*resourcev1.ResourceClaim, node nodeAt, ifUnused bool, b *budget) ([]resourcev1.AllocationResult, error) {
	kubernetes := s.inventory.Release
	features := structured.Features{
		AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true, DeviceBindingAndStatus: true, ConsumableCapacity: true,
	}
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	var shown []*resourcev1.ResourceSlice
	for _, r := range node.reach {
		if shown = append(shown, withCountersApart(s.slicesToShow(r))...); !ifUnused {
			r.addUsesTo(&state)
		}
	}
	allocator, err := structured.NewAllocator(b, features, state, s.inventory.classes, shown, compiled())
	if err != nil {
		return nil, err
	}
	order := searchOrder(claims, kubernetes, func(claim *resourcev1.ResourceClaim) bool {
		found, _ := allocator.Allocate(b, node.Node, []*resourcev1.ResourceClaim{claim})
		return found != nil
	})
	ordered := make([]*resourcev1.ResourceClaim, len(claims))
	for i, from := range order {
		ordered[i] = claims[from]
	}
	found, err := allocator.Allocate(b, node.Node, ordered)
	if err != nil || found == nil {
		return nil, asReleaseReports(err, node, kubernetes)
	}
	results := make([]resourcev1.AllocationResult, len(claims))
	for i, from := range order {
		results[from] = found[i]
	}
	return results, nil
}

// slicesToShow makes a pool look complete for a release that uses incomplete ones, as it does unless a request is for all devices.
func (s *claimSet) slicesToShow(r *reach) []*resourcev1.ResourceSlice {
	if s.inventory.Release.Has(release.IncompletePoolsUnused) {
		return r.slices
	}
	own := r.ownSlices()
	if s.anyChoice((*choice).wantsAll) {
		return own
	}
	for i, slice := range own {
		own[i] = new(*slice)
		own[i].Spec.Pool.ResourceSliceCount = int64(len(own))
	}
	return own
}

// withCountersApart gives the counters of a pool's partitions slices of their own, which is the only form that the allocator reads.
// In 1.34 they are in the slice of their devices.
func withCountersApart(pool []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
	hasBoth := func(s *resourcev1.ResourceSlice) bool {
		return len(s.Spec.SharedCounters) > 0 && len(s.Spec.Devices) > 0
	}
	if !slices.ContainsFunc(pool, hasBoth) {
		return pool
	}
	var apart []*resourcev1.ResourceSlice
	added := map[int64]int64{} // by generation
	for _, s := range pool {
		own := new(*s)
		if apart = append(apart, own); hasBoth(s) {
			counters := new(*s)
			counters.Name, counters.Spec.Devices, own.Spec.SharedCounters = s.Name+"/counters", nil, nil
			apart = append(apart, counters)
			added[s.Spec.Pool.Generation]++
		}
	}
	for _, s := range apart {
		s.Spec.Pool.ResourceSliceCount += added[s.Spec.Pool.Generation]
	}
	return apart
}

// searchOrder puts the claims for admin access last in a release where they never take a device from the pod's others.
// One that cannot be met keeps its place, since that decides which error the search meets.
func searchOrder(claims []*resourcev1.ResourceClaim, kubernetes release.Release, fitsAlone func(*resourcev1.ResourceClaim) bool) []int {
	var first, last []int
	isOrdinary := func(r resourcev1.DeviceRequest) bool {
		return r.Exactly == nil || r.Exactly.AdminAccess == nil || !*r.Exactly.AdminAccess
	}
	for i, claim := range claims {
		if kubernetes.Has(release.AdminAccessTakesNothing) && !slices.ContainsFunc(claim.Spec.Devices.Requests, isOrdinary) && fitsAlone(claim) {
			last = append(last, i)
		} else {
			first = append(first, i)
		}
	}
	return append(first, last...)
}

// laterWords are what the newest allocator adds to the message of a selector that fails.
var laterWords = regexp.MustCompile(`(?s) on device \S+(: CEL runtime error: .*?)(\. consider using CEL optional chaining .*)?$`)

func asReleaseReports(err error, node nodeAt, kubernetes release.Release) error {
	if errors.Is(err, structured.ErrFailedAllocationOnNode) && !kubernetes.Has(release.IncompletePoolsUnused) {
		for _, r := range node.reach {
			if name := r.repeatedDevice(); name != "" {
				return fmt.Errorf("pool %s is invalid: duplicate device name %s", r.name, name)
			}
		}
	}
	if err != nil && !kubernetes.Has(release.SelectorErrorNamesDevice) && laterWords.MatchString(err.Error()) {
		return errors.New(laterWords.ReplaceAllString(err.Error(), "$1"))
	}
	return err
}

// classes are listed for the allocator.
type classes map[string]*resourcev1.DeviceClass

func (c classes) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(c)), nil
}

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) {
	if c[name] == nil {
		return nil, fmt.Errorf("device class %s does not exist", name)
	}
	return c[name], nil
}
