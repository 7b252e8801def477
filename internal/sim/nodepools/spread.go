package nodepools

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// domainsOf returns the values of a label that a NodePool's nodes could have.
func (p *pool) domainsOf(key string) []string {
	values, known := p.domains[key]
	if known {
		return values
	}
	if values, known = p.requirements.listed(key); !known {
		for _, o := range p.offerings {
			if value, has := o.node.Labels[key]; has && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	p.domains[key] = values
	return values
}

// skewOn says why Karpenter would not put a pod on a node of its batch that the scheduler would take. The cause is "" if it would.
// The scheduler compares a domain with those that have nodes, and Karpenter also with those in which any pool could launch one.
func (c *Controller) skewOn(d *demand, limits []engine.SpreadLimit, node *v1.Node) Refusal {
	for _, limit := range limits {
		if limit.PeersWith(node.Name) <= int(limit.MaxSkew) {
			continue
		}
		key := limit.TopologyKey
		if key == v1.LabelHostname {
			return Refusal{Cause: EmptyDomain, TopologyKey: key}
		}
		honoursTaints := ptr.Deref(limit.NodeTaintsPolicy, "") == v1.NodeInclusionPolicyHonor
		for _, p := range c.catalog.pools {
			if p.Kind != NodePool || p.idle != "" ||
				honoursTaints && untolerated(d.pod, p.object.Spec.Template.Spec.Taints, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute) != nil {
				continue
			}
			for _, value := range p.domainsOf(key) {
				if !limit.Counts(value) && d.termFor(node).allow(key, value) {
					return Refusal{Cause: EmptyDomain, TopologyKey: key, Domain: value}
				}
			}
		}
	}
	return Refusal{}
}
