package devices

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitedCondition returns a binding condition that one of an allocated claim's devices has yet to report, or "".
// A pod is bound only when there is none. The error is for a device that reports a failure.
func AwaitedCondition(claim *resourcev1.ResourceClaim) (string, error) {
	for _, r := range claim.Status.Allocation.Devices.Results {
		if len(r.BindingConditions) == 0 {
			continue
		}
		var reported []metav1.Condition
		if at := slices.IndexFunc(claim.Status.Devices, func(s resourcev1.AllocatedDeviceStatus) bool {
			return s.Driver == r.Driver && s.Pool == r.Pool && s.Device == r.Device
		}); at >= 0 {
			reported = claim.Status.Devices[at].Conditions
		}
		for _, name := range r.BindingFailureConditions {
			if c := meta.FindStatusCondition(reported, name); c != nil && c.Status == metav1.ConditionTrue {
				return "", fmt.Errorf("device binding failed: claim=%s, reason=%s, message=%q", claim.Name, c.Reason, c.Message)
			}
		}
		for _, name := range r.BindingConditions {
			if !meta.IsStatusConditionTrue(reported, name) {
				return name, nil
			}
		}
	}
	return "", nil
}
