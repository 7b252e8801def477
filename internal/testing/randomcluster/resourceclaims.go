package randomcluster

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// deviceNeeds are what each replica of a workload claims.
type deviceNeeds struct {
	own    []resourcev1.DeviceClaim
	shared string // the name of a claim, or ""
}

func (g *generator) addDeviceNeeds(t *template) {
	if !g.hasDevices() {
		return
	}
	if g.chance(0.55) {
		t.devices.own = several(g, pick(g, 1, 1, 2), g.deviceClaim)
		if g.chance(0.15) {
			admin := g.deviceRequest("gpu")
			admin.AdminAccess = new(true)
			t.devices.own = slices.Insert(t.devices.own, g.IntN(2), resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "watch", Exactly: &admin}}})
		}
	}
	if g.chance(0.2) {
		t.devices.shared = g.addResourceClaim(g.meta(t.pod.Namespace, "shared"), g.deviceClaim()).Name
	}
	if g.chance(0.25) {
		const ofClass = corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix)
		name := pick(g, gpu, gpu, gpu, ofClass+"gpu", ofClass+"nic")
		for _, c := range slices.Concat(t.pod.Spec.InitContainers, t.pod.Spec.Containers) {
			c.Resources.Requests[name] = quantity(g, "0", "1", "1", "1", "2", "3")
		}
	}
}

func (g *generator) deviceClaim() (claim resourcev1.DeviceClaim) {
	classes := []string{"gpu", "gpu", "gpu", "nic", "fabric"}
	if g.hasAllFeatures() {
		classes = append(classes, "partition", "partition", "nic", "nic", "fabric", "any")
	}
	if g.devices.onlyGPUs {
		classes = classes[:1]
	}
	class := pick(g, classes...)
	for i := range pick(g, 1, 1, 1, 2) {
		exactly := g.deviceRequest(class)
		r := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i), Exactly: &exactly}
		if g.chance(0.35) {
			r.Exactly = nil
			for j := range 2 + g.IntN(2) {
				x := g.deviceRequest(pick(g, class, class, pick(g, classes...)))
				// Before 1.36 a later alternative for all devices goes on as the first alternative after one device.
				if j > 0 && x.Count == 0 && !g.hasAllFeatures() {
					x.AllocationMode, x.Count = resourcev1.DeviceAllocationModeExactCount, 1
				}
				r.FirstAvailable = append(r.FirstAvailable, resourcev1.DeviceSubRequest{
					Name: fmt.Sprint("a", j), DeviceClassName: x.DeviceClassName, Selectors: x.Selectors,
					AllocationMode: x.AllocationMode, Count: x.Count, Tolerations: x.Tolerations, Capacity: x.Capacity,
				})
			}
		}
		claim.Requests, class = append(claim.Requests, r), pick(g, class, pick(g, classes...))
	}
	attribute := new(resourcev1.FullyQualifiedName(pick(g, rootAttribute, rootAttribute, gpuDriver+"/numa")))
	if class == "partition" {
		*attribute = partitionDriver + "/board"
	}
	switch constraint := (resourcev1.DeviceConstraint{Requests: pick(g, nil, nil, []string{"r0"})}); {
	case class == "fabric":
	case g.chance(0.25):
		constraint.MatchAttribute = attribute
		claim.Constraints = append(claim.Constraints, constraint)
	case g.isNewest() && g.chance(0.2) || g.hasAllFeatures() && isOneDeviceEach(claim):
		constraint.DistinctAttribute = attribute
		claim.Constraints = append(claim.Constraints, constraint)
	}
	return claim
}

// isOneDeviceEach reports whether there are two requests, each for one device. In 1.36
// a distinctAttribute compares only the last device of each request.
func isOneDeviceEach(claim resourcev1.DeviceClaim) bool {
	return len(claim.Requests) == 2 && !slices.ContainsFunc(claim.Requests, func(r resourcev1.DeviceRequest) bool { return r.Exactly == nil || r.Exactly.Count != 1 })
}

func (g *generator) deviceRequest(class string) resourcev1.ExactDeviceRequest {
	r := resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: pick[int64](g, 1, 1, 1, 2, 2, 3)}
	// In 1.36 a request for all devices leaves out the shared ones that are full.
	if g.chance(0.1) && (g.isNewest() || class != "nic" && class != "any") {
		r.AllocationMode, r.Count = resourcev1.DeviceAllocationModeAll, 0
	}
	const own = `device.attributes["` + gpuDriver + `"]`
	switch {
	case class == "gpu" && g.devices.quirky && g.chance(0.2):
		r.Selectors = selectors(own + `.cooling == "liquid"`)
	case class == "gpu" && g.chance(0.5):
		r.Selectors = selectors(several(g, 2, func() string {
			return pick(g, own+`.model == "kestrel"`, own+`["model"] in ["wren", "owl"]`, own+`.?cooling.orValue("air") == "air"`,
				`has(`+own+`.cooling) && `+own+`.cooling == "liquid"`, `"cooling" in `+own, `cel.bind(gpu, `+own+`, gpu.numa == 0)`,
				own+`.driverVersion.isGreaterThan(semver("2.0.0"))`, `device.capacity["`+gpuDriver+`"].memory.isGreaterThan(quantity("40Gi"))`)
		})...)
	case class == "partition" && g.chance(0.8):
		r.Selectors = selectors(fmt.Sprintf(`device.attributes[%q].quarters == %d`, partitionDriver, pick(g, 1, 1, 2, 4)))
	case class == "nic" && g.hasAllFeatures() && g.chance(0.7):
		r.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": quantity(g, "1", "1200m", "1200m", "2", "3", "6")}}
	}
	if taint := g.deviceTaint(); g.hasAllFeatures() && g.chance(0.3) {
		r.Tolerations = []resourcev1.DeviceToleration{pick(g,
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpExists},
			resourcev1.DeviceToleration{Operator: resourcev1.DeviceTolerationOpEqual, Key: taint.Key, Value: taint.Value},
		)}
	}
	return r
}

func (g *generator) addResourceClaim(meta metav1.ObjectMeta, devices resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: resourcev1.ResourceClaimSpec{Devices: devices}}
	g.setResourceClaim(claim)
	return claim
}

func (g *generator) setResourceClaim(claim *resourcev1.ResourceClaim) {
	g.devices.claims = replace(g.devices.claims, claim)
	g.set(claim)
}

func (g *generator) editResourceClaim(claim *resourcev1.ResourceClaim, edit func(*resourcev1.ResourceClaim)) {
	claim = claim.DeepCopy()
	edit(claim)
	g.setResourceClaim(claim)
}

func (g *generator) deleteResourceClaim(claim *resourcev1.ResourceClaim) {
	g.devices.claims = drop(g.devices.claims, claim)
	g.subject.Remove(claim)
}

// addResourceClaims does for a new pod what the claim controller does, which now and then has yet to make a claim.
func (g *generator) addResourceClaims(pod *corev1.Pod, needs deviceNeeds) {
	for i, devices := range needs.own {
		name := fmt.Sprint("claim", i)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &name})
		if g.chance(0.01) {
			continue
		}
		meta := g.meta(pod.Namespace, "claim")
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(g.chance(0.99))}}
		if g.chance(0.03) { // The template has been replaced.
			devices = g.deviceClaim()
		}
		pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses,
			corev1.PodResourceClaimStatus{Name: name, ResourceClaimName: &g.addResourceClaim(meta, devices).Name})
	}
	if needs.shared != "" {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: "shared", ResourceClaimName: &needs.shared})
	}
}

type claimInFlight struct {
	engine.ClaimBinding
	pod *corev1.Pod
}

func hasBindingConditions(b engine.ClaimBinding) bool {
	return b.Result != nil && len(b.Result.Devices.Results[0].BindingConditions) > 0
}

// finishClaims writes what was reserved.
func (g *generator) finishClaims() {
	for _, b := range g.devices.inFlight {
		claim := b.Claim.DeepCopy()
		if at := slices.IndexFunc(g.devices.claims, func(c *resourcev1.ResourceClaim) bool { return c.UID == claim.UID }); at >= 0 {
			claim = g.devices.claims[at].DeepCopy()
		} else {
			claim.UID = types.UID(claim.Name)
		}
		if b.Result != nil {
			claim.Status.Allocation, claim.Status.Devices = b.Result, g.reportConditions(b.Result)
		}
		if !resourceclaim.IsReservedForPod(b.pod, claim, false) {
			claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: b.pod.Name, UID: b.pod.UID})
		}
		g.setResourceClaim(claim)
	}
	g.devices.inFlight = nil
}

// reportConditions is what a driver may have said of the first device, if that has binding conditions.
func (g *generator) reportConditions(allocation *resourcev1.AllocationResult) []resourcev1.AllocatedDeviceStatus {
	r := allocation.Devices.Results[0]
	if len(r.BindingConditions) == 0 || g.chance(0.2) {
		return nil
	}
	reported := metav1.Condition{Type: pick(g, attached, attachFailed, attachFailed), Status: metav1.ConditionTrue}
	return []resourcev1.AllocatedDeviceStatus{{Driver: r.Driver, Pool: r.Pool, Device: r.Device, Conditions: []metav1.Condition{reported}}}
}

// releaseResourceClaims does for a pod that has gone what the controllers do. They may be late to deallocate a claim.
func (g *generator) releaseResourceClaims(pod *corev1.Pod) {
	for _, claim := range slices.Clone(g.devices.claims) {
		switch {
		case len(claim.OwnerReferences) > 0 && claim.OwnerReferences[0].UID == pod.UID:
			g.deleteResourceClaim(claim)
		case resourceclaim.IsReservedForPod(pod, claim, false):
			g.editResourceClaim(claim, func(c *resourcev1.ResourceClaim) {
				c.Status.ReservedFor = slices.DeleteFunc(c.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
				if len(c.Status.ReservedFor) == 0 && g.chance(0.5) {
					c.Status = resourcev1.ResourceClaimStatus{}
				}
			})
		}
	}
}

func (g *generator) freeClaim(free *engine.ClaimToFree) {
	at := slices.IndexFunc(g.devices.claims, func(c *resourcev1.ResourceClaim) bool { return c.UID == free.Claim.UID })
	if claim := g.devices.claims[at]; free.Delete {
		g.deleteResourceClaim(claim)
	} else {
		g.editResourceClaim(claim, func(c *resourcev1.ResourceClaim) { c.Status = resourcev1.ResourceClaimStatus{} })
	}
}

// changeResourceClaim has somebody delete a claim that is not in use.
func (g *generator) changeResourceClaim() {
	g.finishBindings()
	// Whether the nomination of a pod that is kept out of the queue holds room depends on when that began.
	nominated := g.podsWhere(func(p *corev1.Pod) bool { return p.Status.NominatedNodeName != "" && len(p.Spec.ResourceClaims) > 0 })
	if len(g.devices.claims) == 0 || len(nominated) > 0 || g.chance(0.5) {
		return
	}
	if claim := pick(g, g.devices.claims...); claim.Status.Allocation == nil && g.chance(0.5) {
		g.deleteResourceClaim(claim)
	} else if claim.Status.Allocation == nil {
		g.editResourceClaim(claim, func(c *resourcev1.ResourceClaim) { c.DeletionTimestamp = g.now() })
	}
}
