package extender

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Reads reports whether an extender may depend on any field of the object, such as an annotation, that no rule reads.
// One that keeps its own copy of the nodes is sent none, but their changes wake the pods that it has refused.
func (c Chain) Reads(obj kinds.Object) bool {
	return slices.ContainsFunc(c, func(x *Client) bool {
		switch obj := obj.(type) {
		case *v1.Node:
			return true
		case *v1.Pod:
			sentAsVictim := x.PreemptVerb != "" && !x.NodeCacheCapable
			return sentAsVictim || obj.Spec.NodeName == "" && x.Manages(obj)
		}
		return false
	})
}
