// Package karpenter has berth's own types for the part of Karpenter's API that it reads. Fields are named as in
// karpenter.sh/v1. Durations stay text, since berth does not play the removal of nodes.
package karpenter

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API that berth reads.
const (
	GroupName  = "karpenter.sh"
	APIVersion = GroupName + "/v1"
)

// The labels that Karpenter puts on its nodes.
const (
	NodePoolLabel     = GroupName + "/nodepool"
	CapacityTypeLabel = GroupName + "/capacity-type"
)

// The operators that a requirement has beyond those of a node selector.
const (
	NodeSelectorOpGte v1.NodeSelectorOperator = "Gte"
	NodeSelectorOpLte v1.NodeSelectorOperator = "Lte"
)

// ResourceNodes is the limit on the number of a pool's nodes.
const ResourceNodes v1.ResourceName = "nodes"

// A NodePool says which nodes Karpenter may add.
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   NodePoolSpec   `json:"spec"`
	Status NodePoolStatus `json:"status,omitzero"`
}

// NodePoolSpec is what a user writes.
type NodePoolSpec struct {
	Template   NodeClaimTemplate `json:"template"`
	Disruption Disruption        `json:"disruption,omitzero"`
	// Limits bound the sum of the capacities of the pool's nodes.
	Limits v1.ResourceList `json:"limits,omitempty"`
	// Weight is from 1 to 100. A heavier pool is tried first, and one without a weight last.
	Weight *int32 `json:"weight,omitempty"`
	// Replicas makes the pool static: it has this many nodes, whether or not pods wait.
	Replicas *int64 `json:"replicas,omitempty"`
}

// A NodeClaimTemplate describes the pool's nodes.
type NodeClaimTemplate struct {
	NodeMeta `json:"metadata,omitzero"`
	Spec     NodeClaimTemplateSpec `json:"spec"`
}

// NodeMeta is what every node of the pool gets.
type NodeMeta struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// NodeClaimTemplateSpec narrows down the types of node, and taints the nodes.
type NodeClaimTemplateSpec struct {
	Taints []v1.Taint `json:"taints,omitempty"`
	// StartupTaints are taken off by an agent on the node, so a pod need not tolerate them.
	StartupTaints []v1.Taint          `json:"startupTaints,omitempty"`
	Requirements  []Requirement       `json:"requirements,omitzero"`
	NodeClassRef  *NodeClassReference `json:"nodeClassRef,omitempty"`

	TerminationGracePeriod string `json:"terminationGracePeriod,omitempty"`
	ExpireAfter            string `json:"expireAfter,omitempty"`
}

// A Requirement is a node selector's, with more operators.
type Requirement struct {
	Key      string                  `json:"key"`
	Operator v1.NodeSelectorOperator `json:"operator"`
	Values   []string                `json:"values,omitempty"`
	// MinValues is how many values of the label the types that could serve a new node must have among them.
	MinValues *int `json:"minValues,omitempty"`
}

// A NodeClassReference names the cloud provider's settings, which berth does not read.
type NodeClassReference struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

// Disruption says when Karpenter takes nodes away.
type Disruption struct {
	ConsolidateAfter    string   `json:"consolidateAfter,omitempty"`
	ConsolidationPolicy string   `json:"consolidationPolicy,omitempty"`
	Budgets             []Budget `json:"budgets,omitempty"`
}

// A Budget bounds how many nodes Karpenter takes away at once.
type Budget struct {
	Reasons  []string `json:"reasons,omitempty"`
	Nodes    string   `json:"nodes,omitempty"`
	Schedule string   `json:"schedule,omitempty"`
	Duration string   `json:"duration,omitempty"`
}

// NodePoolStatus is what Karpenter last wrote. A plan does not keep it up to date.
type NodePoolStatus struct {
	Resources                   v1.ResourceList    `json:"resources,omitempty"`
	Nodes                       *int64             `json:"nodes,omitempty"`
	NodeClassObservedGeneration int64              `json:"nodeClassObservedGeneration,omitempty"`
	Conditions                  []metav1.Condition `json:"conditions,omitempty"`
}
