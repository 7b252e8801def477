package conformance

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/conformance/judge"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/testing/randomcluster"
)

// compareDevices compares the devices that were chosen, and all that is written with them but for a share's random id.
func (c *comparison) compareDevices(bindings []engine.ClaimBinding, upstream *judge.Devices) {
	var got, want []resourcev1.AllocationResult
	var gotMappings, wantMappings []corev1.ContainerExtendedResourceRequest
	for _, b := range bindings {
		if b.Result != nil {
			got, gotMappings = append(got, *b.Result.DeepCopy()), append(gotMappings, b.Mappings...)
		}
	}
	if upstream != nil {
		if err := json.Unmarshal(upstream.Allocations, &want); err != nil {
			c.disagree("%v", err)
		}
		_ = json.Unmarshal(upstream.Mappings, &wantMappings) // A release may have none.
	}
	// On a node that has a pod's extended resources itself, upstream goes on with a claim for them that has no request.
	want = slices.DeleteFunc(want, func(a resourcev1.AllocationResult) bool { return len(a.Devices.Results) == 0 })
	for _, a := range slices.Concat(got, want) {
		for i := range a.Devices.Results {
			r := &a.Devices.Results[i]
			if r.ShareID != nil {
				*r.ShareID = "some"
			}
			for name, amount := range r.ConsumedCapacity {
				r.ConsumedCapacity[name] = *resource.NewMilliQuantity(amount.MilliValue(), resource.DecimalSI)
			}
			if c.without != nil { // A feature is to show in which devices are chosen, and not only in being copied.
				*r = resourcev1.DeviceRequestAllocationResult{Driver: r.Driver, Pool: r.Pool, Device: r.Device}
			}
		}
	}
	if len(want) > 0 {
		c.seen[choseDevices]++
	}
	same(c, "devices", got, want)
	same(c, "requests of extended resources", gotMappings, wantMappings)
}

// A deviceFeature is something that objects can say about devices.
type deviceFeature struct {
	since release.Number
	// remove takes it out of an object.
	remove func(randomcluster.Object)
}

var v134, v136, v137 = release.Number{Major: 1, Minor: 34}, release.Number{Major: 1, Minor: 36}, release.Number{Major: 1, Minor: 37}

func fromEach[T randomcluster.Object](remove func(T)) func(randomcluster.Object) {
	return func(obj randomcluster.Object) {
		if typed, ok := obj.(T); ok {
			remove(typed)
		}
	}
}

func fromRequests(remove func(*resourcev1.ExactDeviceRequest)) func(randomcluster.Object) {
	return fromEach(func(claim *resourcev1.ResourceClaim) {
		for _, r := range claim.Spec.Devices.Requests {
			if r.Exactly != nil {
				remove(r.Exactly)
			}
		}
	})
}

func fromDevices(remove func(*resourcev1.Device)) func(randomcluster.Object) {
	return fromEach(func(slice *resourcev1.ResourceSlice) {
		for i := range slice.Spec.Devices {
			remove(&slice.Spec.Devices[i])
		}
	})
}

func withoutConstraints(distinct bool) func(randomcluster.Object) {
	return fromEach(func(claim *resourcev1.ResourceClaim) {
		d := &claim.Spec.Devices
		d.Constraints = slices.DeleteFunc(d.Constraints, func(c resourcev1.DeviceConstraint) bool { return distinct == (c.DistinctAttribute != nil) })
	})
}

var deviceFeatures = map[string]deviceFeature{
	"selectors of a request": {v134, fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Selectors = nil })},
	"selectors of a class":   {v134, fromEach(func(c *resourcev1.DeviceClass) { c.Spec.Selectors = nil })},
	"counts":                 {v134, fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Count = min(r.Count, 1) })},
	"All": {v134, fromRequests(func(r *resourcev1.ExactDeviceRequest) {
		r.AllocationMode, r.Count = resourcev1.DeviceAllocationModeExactCount, max(r.Count, 1)
	})},
	"matchAttribute": {v134, withoutConstraints(false)},
	"alternatives": {v134, fromEach(func(claim *resourcev1.ResourceClaim) {
		for i, r := range claim.Spec.Devices.Requests {
			claim.Spec.Devices.Requests[i].FirstAvailable = r.FirstAvailable[:min(len(r.FirstAvailable), 1)]
		}
	})},
	"admin access": {v134, fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.AdminAccess = nil })},
	"shared claims": {v134, fromEach(func(claim *resourcev1.ResourceClaim) {
		if claim.OwnerReferences == nil && claim.Status.Allocation != nil {
			claim.Status.Allocation.NodeSelector = nil
		}
	})},
	"the users of a claim": {v134, fromEach(func(claim *resourcev1.ResourceClaim) { claim.Status.ReservedFor = nil })},
	"slices that select nodes": {v134, fromEach(func(s *resourcev1.ResourceSlice) {
		if s.Spec.NodeSelector != nil {
			s.Spec.NodeSelector, s.Spec.AllNodes = nil, new(true)
		}
	})},
	"generations of a pool": {v134, fromEach(func(s *resourcev1.ResourceSlice) { s.Spec.Pool.Generation = 1 })},

	"distinctAttribute": {v136, withoutConstraints(true)},
	"partitions":        {v136, fromDevices(func(d *resourcev1.Device) { d.ConsumesCounters = nil })},
	"devices that select nodes": {v136, fromDevices(func(d *resourcev1.Device) {
		if d.NodeName != nil || d.NodeSelector != nil {
			d.NodeName, d.NodeSelector, d.AllNodes = nil, nil, new(true)
		}
	})},
	"shared devices":       {v136, fromDevices(func(d *resourcev1.Device) { d.AllowMultipleAllocations = nil })},
	"requests of capacity": {v136, fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Capacity = nil })},
	"device taints":        {v136, fromDevices(func(d *resourcev1.Device) { d.Taints = nil })},
	"device tolerations":   {v136, fromRequests(func(r *resourcev1.ExactDeviceRequest) { r.Tolerations = nil })},
	"binding conditions":   {v136, fromDevices(func(d *resourcev1.Device) { d.BindingConditions = nil })},
	"failed bindings":      {v136, fromEach(func(claim *resourcev1.ResourceClaim) { claim.Status.Devices = nil })},
	"extended resources":   {v136, fromEach(func(c *resourcev1.DeviceClass) { c.Spec.ExtendedResourceName = nil })},

	"taint rules": {v137, fromEach(func(rule *resourcev1.DeviceTaintRule) { rule.Spec.DeviceSelector = nil })},
}

func deviceFeaturesOf(r release.Release) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(deviceFeatures)), func(name string) bool { return r.Number().Compare(deviceFeatures[name].since) < 0 })
}

// withoutDeciding drops each feature that the exchanges depend on: if berth does not see it, berth disagrees with them.
func withoutDeciding(features []string, r release.Release, exchanges []exchange) []string {
	return slices.DeleteFunc(features, func(name string) bool {
		return (&comparison{release: r, seen: coverage{}, without: deviceFeatures[name].remove}).replay(exchanges) != nil
	})
}
