package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Names reports whether a ref, whose kind is spelt as a user has typed it, names a workload or one of its owners.
// The workload's object may be nil.
func (r Ref) Names(workload Ref, obj kinds.Object) bool {
	if r.Namespace != workload.Namespace {
		return false
	}
	names := func(kind, name string) bool { return name == r.Name && kinds.Spells(r.Kind, kind) }
	return kinds.Named(workload.Kind) == nil && names(workload.Kind, workload.Name) ||
		obj != nil && slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return names(owner.Kind, owner.Name) })
}
