package karpenter

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// DeepCopyObject makes a NodePool a runtime.Object.
func (p *NodePool) DeepCopyObject() runtime.Object { return p.DeepCopy() }

// DeepCopy returns a pool that shares nothing with p.
func (p *NodePool) DeepCopy() *NodePool {
	out := new(*p)
	out.ObjectMeta = *p.ObjectMeta.DeepCopy()

	spec := &out.Spec
	spec.Limits, spec.Weight, spec.Replicas = spec.Limits.DeepCopy(), clone(spec.Weight), clone(spec.Replicas)
	spec.Disruption.Budgets = cloneEach(spec.Disruption.Budgets, func(b *Budget) { b.Reasons = slices.Clone(b.Reasons) })
	spec.Template.Labels, spec.Template.Annotations = maps.Clone(spec.Template.Labels), maps.Clone(spec.Template.Annotations)

	node := &spec.Template.Spec
	unshareTaint := func(t *v1.Taint) { t.TimeAdded = t.TimeAdded.DeepCopy() }
	node.Taints, node.StartupTaints = cloneEach(node.Taints, unshareTaint), cloneEach(node.StartupTaints, unshareTaint)
	node.Requirements = cloneEach(node.Requirements, func(r *Requirement) { r.Values, r.MinValues = slices.Clone(r.Values), clone(r.MinValues) })
	node.NodeClassRef = clone(node.NodeClassRef)

	status := &out.Status
	status.Resources, status.Nodes, status.Conditions = status.Resources.DeepCopy(), clone(status.Nodes), slices.Clone(status.Conditions)
	return out
}

func clone[T int | int32 | int64 | NodeClassReference](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

func cloneEach[T Budget | Requirement | v1.Taint](list []T, unshare func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		unshare(&list[i])
	}
	return list
}
