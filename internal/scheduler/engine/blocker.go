package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A Blocker is one thing that keeps a pod off a node.
type Blocker struct {
	Rule   string
	Kind   BlockerKind
	Reason string // as kube-scheduler counts it
	Detail string // with the names and numbers

	// The facts behind Detail; Kind says which are set.
	Index       int // of the term or constraint in the pod's list; -1 if the pod has none for it
	Requirement *corev1.NodeSelectorRequirement
	Taint       *corev1.Taint
	Resource    corev1.ResourceName
	Needs, Free resource.Quantity
	Allocatable resource.Quantity
	Port        int32
	TopologyKey string
	// Selector words the pods that a term or constraint selects, with their namespaces. Labels words its
	// label selector alone, and Namespaces lists the namespaces unless there is a namespaceSelector.
	Selector, Labels string
	Namespaces       []string
	Skew             int
	// Domain is the node's. Emptiest has the fewest peers, and no Value where there are fewer than minDomains.
	Domain, Emptiest DomainCount
	Pods             []*Pod // that stand in the way; shared between blockers
	Claim            string
	Volume           string
	Unprovided       *UnprovidedClaim
	Devices          *DeviceFacts
}

// A BlockerKind says what sort of obstacle a Blocker is. Each rule's file lists its kinds, with the facts that they set.
type BlockerKind string

// listPods names the first pod and counts the rest.
func listPods(pods []*Pod) string {
	switch len(pods) {
	case 0:
		return "a nominated pod"
	case 1:
		return keyOf(pods[0].obj).String()
	default:
		return fmt.Sprintf("%s and %d more", keyOf(pods[0].obj), len(pods)-1)
	}
}

// podsWhere returns the node's pods that pass the test, by name.
func (n *node) podsWhere(test func(*Pod) bool) []*Pod {
	pods := slices.DeleteFunc(slices.Clone(n.pods), func(p *Pod) bool { return !test(p) })
	slices.SortFunc(pods, compareNames)
	return pods
}
