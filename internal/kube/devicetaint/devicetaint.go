// Package devicetaint says which devices a DeviceTaintRule taints.
package devicetaint

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// Selects reports whether the rule taints a device. A rule without a selector taints none.
func Selects(rule *resourcev1.DeviceTaintRule, driver, pool, device string) bool {
	s := rule.Spec.DeviceSelector
	return s != nil && ptr.Deref(s.Driver, driver) == driver && ptr.Deref(s.Pool, pool) == pool && ptr.Deref(s.Device, device) == device
}

// WithRules returns the slice, or a copy in which the devices have the rules' taints too.
func WithRules(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	tainted := slice
	for _, rule := range rules {
		for i := range slice.Spec.Devices {
			if !Selects(rule, slice.Spec.Driver, slice.Spec.Pool.Name, slice.Spec.Devices[i].Name) {
				continue
			}
			if tainted == slice {
				tainted = new(*slice)
				tainted.Spec.Devices = slices.Clone(slice.Spec.Devices)
			}
			d := &tainted.Spec.Devices[i]
			d.Taints = append(slices.Clip(d.Taints), rule.Spec.Taint)
		}
	}
	return tainted
}
