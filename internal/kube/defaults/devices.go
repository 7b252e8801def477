package defaults

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func defaultDeviceClaim(claim *resourcev1.DeviceClaim) {
	for i := range claim.Requests {
		request := &claim.Requests[i]
		if exactly := request.Exactly; exactly != nil {
			defaultDeviceRequest(&exactly.AllocationMode, &exactly.Count, exactly.Tolerations)
		}
		for j := range request.FirstAvailable {
			alternative := &request.FirstAvailable[j]
			defaultDeviceRequest(&alternative.AllocationMode, &alternative.Count, alternative.Tolerations)
		}
	}
}

func defaultDeviceRequest(mode *resourcev1.DeviceAllocationMode, count *int64, tolerations []resourcev1.DeviceToleration) {
	if fill(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
		fill(count, 1)
	}
	for i := range tolerations {
		fill(&tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

// SetTaintTimes dates the device taints that a client has written without a time. It is apart from [Set], which has no clock.
// old is the stored object, or nil.
func SetTaintTimes(obj, old runtime.Object, now metav1.Time) {
	switch obj := obj.(type) {
	case *resourcev1.ResourceSlice:
		for i := range obj.Spec.Devices {
			for j := range obj.Spec.Devices[i].Taints {
				fillPointer(&obj.Spec.Devices[i].Taints[j].TimeAdded, now)
			}
		}
	case *resourcev1.DeviceTaintRule:
		taint := &obj.Spec.Taint
		// Tolerations count from when the taint got its present effect.
		if was, ok := old.(*resourcev1.DeviceTaintRule); ok && was.Spec.Taint.Effect != taint.Effect && was.Spec.Taint.TimeAdded.Equal(taint.TimeAdded) {
			taint.TimeAdded = nil
		}
		fillPointer(&taint.TimeAdded, now)
	}
}
