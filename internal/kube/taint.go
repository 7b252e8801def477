package kube

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
)

// Tolerates reports whether one of the tolerations covers the taint.
func Tolerates(tolerations []v1.Toleration, taint *v1.Taint) bool {
	// The operators Gt and Lt are behind a feature gate that is off, so they tolerate nothing.
	const comparisons = false
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, taint, comparisons) {
			return true
		}
	}
	return false
}
