package sim

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim/daemonset"
)

// DaemonTolerations returns those of a DaemonSet's template, and those that its controller adds.
func DaemonTolerations(set *appsv1.DaemonSet) []v1.Toleration {
	return daemonset.Tolerations(&set.Spec.Template.Spec)
}

// DaemonNode returns the node that a DaemonSet's pod is on or is meant for, or "".
func DaemonNode(pod *v1.Pod) string { return daemonset.TargetNode(pod) }
