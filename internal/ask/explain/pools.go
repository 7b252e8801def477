package explain

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/sim"
)

// A PoolRefusal is why one pool adds no node for a pod. Its cause says which of the facts are set.
type PoolRefusal struct {
	Pool     string        `json:"pool"`
	PoolKind sim.PoolKind  `json:"poolKind"`
	Cause    sim.PoolCause `json:"cause"`
	Detail   string        `json:"detail"`
	// Unsure means that the real autoscaler might add one all the same.
	Unsure       bool `json:"unsure,omitempty"`
	FromOwnNodes bool `json:"fromOwnNodes,omitempty"`

	Taint       *v1.Taint                   `json:"taint,omitempty"`
	Requirement *v1.NodeSelectorRequirement `json:"requirement,omitempty"`
	MinValues   int                         `json:"minValues,omitempty"`
	Resource    v1.ResourceName             `json:"resource,omitempty"`
	Needs       *resource.Quantity          `json:"needs,omitempty"`
	Free        *resource.Quantity          `json:"free,omitempty"`
	Limit       *resource.Quantity          `json:"limit,omitempty"`
	Used        *resource.Quantity          `json:"used,omitempty"`
	Rule        string                      `json:"rule,omitempty"`
	TopologyKey string                      `json:"topologyKey,omitempty"`
	Domain      string                      `json:"domain,omitempty"`
}

// PoolRefusals words the pools' answers.
func PoolRefusals(refusals []sim.PoolRefusal) (all []PoolRefusal) {
	for _, r := range refusals {
		next := PoolRefusal{
			Pool: r.Pool.Name, PoolKind: r.Pool.Kind, Cause: r.Cause, Detail: phrase.Sentence(r.String()), Unsure: r.IsUnsure(), FromOwnNodes: r.OwnTypes,
			Taint: r.Taint, Requirement: r.Requirement, MinValues: r.MinValues, TopologyKey: r.TopologyKey, Domain: r.Domain,
		}
		switch r.Cause {
		case sim.PoolTooSmall:
			next.Resource, next.Needs, next.Free = r.Resource, new(r.Needs()), new(r.Free())
		case sim.PoolLimitReached:
			next.Resource, next.Needs, next.Limit, next.Used = r.Limit.Resource, &r.Limit.Needs, &r.Limit.Max, &r.Limit.Used
		case sim.PoolBlocked:
			next.Rule = r.Blocker.Rule
		}
		all = append(all, next)
	}
	return all
}
