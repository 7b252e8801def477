package kube

import (
	"slices"
	"strings"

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

// ControlPlaneRoles are the keys of the labels and taints that mark a node of the control plane. The last two are Rancher's.
var ControlPlaneRoles = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/etcd",
}

// IsSystemTaint reports whether a taint keeps a node for the control plane or for the cluster's own add-ons.
func IsSystemTaint(taint *v1.Taint) bool {
	return slices.Contains(ControlPlaneRoles, taint.Key) || taint.Key == "CriticalAddonsOnly" || taint.Key == "components.gke.io/gke-managed-components"
}

// IsTerminationTaint reports whether a taint gives notice that a node's machine is about to go, as for a spot instance.
func IsTerminationTaint(taint *v1.Taint) bool {
	return strings.Contains(taint.Key, "node-termination") || strings.HasPrefix(taint.Key, "cloud.google.com/") && strings.Contains(taint.Key, "maintenance")
}

// IsStartupTaint reports whether a taint keeps pods off a new node until an agent there removes it.
func IsStartupTaint(taint *v1.Taint) bool {
	return taint.Key == "karpenter.sh/unregistered" || strings.HasSuffix(taint.Key, "/agent-not-ready")
}
