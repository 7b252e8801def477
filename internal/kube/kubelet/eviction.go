package kubelet

import (
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// An Eviction is why a kubelet ended a pod that it had admitted.
type Eviction struct {
	Kind EvictionKind
	// Resource is the one that the node was low on, and Excess has the containers that used more of it than they request.
	Resource v1.ResourceName
	Excess   []Usage
}

// An EvictionKind is a reason for which a kubelet ends a pod.
type EvictionKind int

// The kinds of eviction.
const (
	// Unspecified is for a status that has lost its message, as those of a snapshot have.
	Unspecified EvictionKind = iota
	NodePressure
	// StorageLimit is a pod that wrote more than a limit of its own on local storage allows.
	StorageLimit
	// Preemption makes room for a critical pod.
	Preemption
	Shutdown
)

// A Usage is what a container used of a resource.
type Usage struct {
	Container string
	Amount    resource.Quantity
}

// A kubelet records these facts nowhere but in the pod's status message.
var (
	lowOnResource = regexp.MustCompile(`The node was low on resource: ([a-z-]+)\.`)
	overRequest   = regexp.MustCompile(`Container (\S+) was using (\S+),`)
	overLimit     = regexp.MustCompile(`ephemeral storage limit|ephemeral local storage usage exceeds|Usage of EmptyDir volume`)
)

// EvictionOf returns the eviction that a pod's status records, or nil.
func EvictionOf(pod *v1.Pod) *Eviction {
	status := &pod.Status
	switch {
	case status.Phase != v1.PodFailed || RejectionOf(pod) != nil:
		return nil
	case status.Reason == PreemptedReason:
		return &Eviction{Kind: Preemption}
	case status.Reason == "Terminated" || strings.HasSuffix(status.Reason, "Shutdown"):
		return &Eviction{Kind: Shutdown}
	case status.Reason != "Evicted":
		return nil
	case overLimit.MatchString(status.Message):
		return &Eviction{Kind: StorageLimit}
	}
	low := lowOnResource.FindStringSubmatch(status.Message)
	if low == nil {
		return &Eviction{Kind: Unspecified}
	}
	eviction := &Eviction{Kind: NodePressure, Resource: v1.ResourceName(low[1])}
	for _, match := range overRequest.FindAllStringSubmatch(status.Message, -1) {
		if amount, err := resource.ParseQuantity(match[2]); err == nil {
			eviction.Excess = append(eviction.Excess, Usage{match[1], amount})
		}
	}
	return eviction
}
