package lease

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

const (
	// KubeScheduler is the name of kube-scheduler's Lease.
	KubeScheduler = "kube-scheduler"
	// SandboxIdentity is the holder of the Leases that a sandbox keeps on behalf of its scheduler.
	SandboxIdentity = "berth-sandbox"

	berth = "berth"
)

// NameFor returns the Lease in kube-system that goes by default with some scheduler names.
func NameFor(schedulers ...string) string {
	switch {
	case slices.Contains(schedulers, v1.DefaultSchedulerName):
		return KubeScheduler
	case slices.Contains(schedulers, berth):
		return berth
	}
	return berth + "-" + slices.Min(schedulers)
}
