package kube

// SystemCriticalPriority is the lowest priority of the system's own classes. A kubelet ends other pods to admit one that has it.
const SystemCriticalPriority = 2_000_000_000

// SystemPriority returns the value of a PriorityClass that every API server creates for itself.
func SystemPriority(class string) (value int32, ok bool) {
	switch class {
	case "system-cluster-critical":
		return SystemCriticalPriority, true
	case "system-node-critical":
		return SystemCriticalPriority + 1000, true
	}
	return 0, false
}
