package admission

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/release"
)

// AdmitGenerated is Create for a claim that is made from a stored template, whose spec has its defaults and is valid.
// It changes nothing, so the two can share that spec.
func (c *Chain) AdmitGenerated(claim *resourcev1.ResourceClaim) error {
	if err := c.checkAdminAccess(claim); err != nil {
		return err
	}
	return c.runValidatingPlugins(claim)
}

// checkAdminAccess refuses a new claim or template that asks for it in a namespace that does not allow it.
func (c *Chain) checkAdminAccess(obj kinds.Object) error {
	spec := kube.ResourceClaimSpec(obj)
	if spec == nil || kube.AdminRequest(spec) < 0 || c.adminNamespaces[obj.GetNamespace()] {
		return nil
	}
	return invalid(obj, field.ErrorList{field.Forbidden(field.NewPath("spec", "devices", "requests").Index(kube.AdminRequest(spec)).Child("adminAccess"),
		fmt.Sprintf("admin access to devices requires the `%s: true` label on the containing namespace", resourcev1.DRAAdminNamespaceLabelKey))})
}

// extendedNames has the extended resource that each DeviceClass provides, by the class's name.
type extendedNames map[string]string

// setExtendedName counts every claim anew, if the name has changed.
func (c *Chain) setExtendedName(class *resourcev1.DeviceClass, exists bool) {
	name := ""
	if exists && c.release.Has(release.DeviceClassResources) {
		name = ptr.Deref(class.Spec.ExtendedResourceName, "")
	}
	if c.extendedNames[class.Name] == name {
		return
	}
	c.extendedNames[class.Name] = name
	for namespace, q := range c.quotas {
		for obj := range c.contents(namespace) {
			if claim, ok := obj.(*resourcev1.ResourceClaim); ok {
				q.add(claim)
			}
		}
	}
}

// addDevices charges for the most that a claim could be given, whether or not it is allocated.
func (c *cost) addDevices(claim *resourcev1.ResourceClaim, extended extendedNames) {
	most := func(mode resourcev1.DeviceAllocationMode, count int64) int64 {
		if mode == resourcev1.DeviceAllocationModeAll {
			return resourcev1.AllocationResultsMaxSize
		}
		return count
	}
	charge := func(name string, devices int64) {
		sum := c.usage[v1.ResourceName(name)]
		sum.Add(*resource.NewQuantity(devices, resource.DecimalSI))
		c.usage[v1.ResourceName(name)] = sum
	}
	for _, request := range claim.Spec.Devices.Requests {
		byClass := map[string]int64{}
		if exactly := request.Exactly; exactly != nil {
			byClass[exactly.DeviceClassName] = most(exactly.AllocationMode, exactly.Count)
		}
		for _, alternative := range request.FirstAvailable {
			byClass[alternative.DeviceClassName] = max(byClass[alternative.DeviceClassName], most(alternative.AllocationMode, alternative.Count))
		}
		for class, devices := range byClass {
			charge(class+v1.ResourceClaimsPerClass, devices)
			// The pod whose extended resources a claim stands for has been charged for them.
			if extended[class] != "" && claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] != "true" {
				charge(v1.DefaultResourceRequestsPrefix+extended[class], devices)
				charge(v1.ResourceImplicitExtendedClaimsPerClass+class, devices)
			}
		}
	}
}
