package kube

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// IsDown reports whether a node's Ready condition is False or Unknown.
func IsDown(obj *v1.Node) bool {
	return NodeCondition(obj, v1.NodeReady, v1.ConditionTrue) != v1.ConditionTrue
}

// IsControlPlane reports whether a node with these labels has a role of the control plane, tainted or not.
func IsControlPlane(nodeLabels labels.Set) bool {
	return slices.ContainsFunc(ControlPlaneRoles, nodeLabels.Has)
}

// NodeCondition returns the status of one of a node's conditions, or otherwise if the node does not report it.
func NodeCondition(obj *v1.Node, kind v1.NodeConditionType, otherwise v1.ConditionStatus) v1.ConditionStatus {
	for i := range obj.Status.Conditions {
		if obj.Status.Conditions[i].Type == kind {
			return obj.Status.Conditions[i].Status
		}
	}
	return otherwise
}

// ZoneOf returns a node's zone label, or "".
func ZoneOf(obj *v1.Node) string {
	return cmp.Or(obj.Labels[v1.LabelTopologyZone], obj.Labels[v1.LabelFailureDomainBetaZone])
}
