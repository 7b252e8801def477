package nodepools

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
)

// A PoolType is a type as a NodePool would launch it.
type PoolType struct {
	Type string
	// Node has the pool's labels and taints.
	Node *v1.Node
	// GuessedLabel, if set, is one that the pool requires of a machine, and the type does not state.
	GuessedLabel string
}

// PoolTypes returns what the NodePools can launch of the types that can be bought. Where a pool leaves the value of
// a label open, and that label matters, there is one for each value that it lists.
func (c *Controller) PoolTypes(matters func(labelKey string) bool) (types []PoolType) {
	const mostVariants = 16
	for _, p := range c.pools() {
		if p.Kind != NodePool || p.ownTypes || p.idle != "" && p.idle != Static {
			continue
		}
		for _, o := range p.offerings {
			variants := []*offering{o}
			for _, key := range slices.DeleteFunc(slices.Clone(o.open), func(key string) bool { return !matters(key) }) {
				values, listed := p.requirements.listed(key)
				if !listed && key == karpenter.CapacityTypeLabel {
					values = p.requirements.among(key, usualValues[key])
				}
				variants = c.withValues(variants, key, values, mostVariants)
			}
			for _, variant := range variants {
				types = append(types, PoolType{o.typeName, variant.node, variant.guessedLabel()})
			}
		}
	}
	return types
}
