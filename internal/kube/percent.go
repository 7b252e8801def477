package kube

import "k8s.io/apimachinery/pkg/util/intstr"

// A Rounding says which way a percentage that is no whole number of pods goes.
type Rounding bool

// The roundings.
const (
	RoundUp   Rounding = true
	RoundDown Rounding = false
)

// Scaled resolves a count or a percentage of total, such as maxSurge. It is 0 for one that is unset,
// negative or malformed.
func Scaled(value *intstr.IntOrString, total int, rounding Rounding) int {
	if value == nil {
		return 0
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, bool(rounding))
	return max(n, 0)
}
