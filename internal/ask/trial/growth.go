package trial

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/sim"
)

// An AddedNode is one that a pool has added.
type AddedNode struct {
	Name     string       `json:"name"`
	Pool     string       `json:"pool"`
	PoolKind sim.PoolKind `json:"poolKind"`
	Type     string       `json:"type"`
	// FromOwnNodes means that the pool's types were taken from the nodes that it has.
	FromOwnNodes bool            `json:"fromOwnNodes,omitempty"`
	Zone         string          `json:"zone,omitempty"`
	HourlyPrice  *nodetype.Price `json:"hourlyPrice,omitempty"`
	Step         int             `json:"step"`
}

// A Growth is the nodes that pools have added. They are an estimate of what a real autoscaler would buy.
type Growth struct {
	AddedNodes []AddedNode `json:"addedNodes,omitempty"`
	// AddedHourlyPrice is nil unless every one of them has a price.
	AddedHourlyPrice *nodetype.Price `json:"addedHourlyPrice,omitempty"`
}

// GrowthOf sums up added nodes.
func GrowthOf(added []sim.AddedNode) (g Growth) {
	sum, priced := nodetype.Price(0), len(added) > 0
	for _, n := range added {
		g.AddedNodes = append(g.AddedNodes, AddedNode{
			Name: n.Name, Pool: n.Pool.Name, PoolKind: n.Pool.Kind, Type: n.Type, FromOwnNodes: n.LikeOwn, Zone: n.Zone, HourlyPrice: n.Price, Step: n.Step,
		})
		if priced = priced && n.Price != nil; priced {
			sum += *n.Price
		}
	}
	if priced {
		g.AddedHourlyPrice = &sum
	}
	return g
}

// Added returns the nodes that pools have added since the trial began.
func (t *Trial) Added() []sim.AddedNode { return t.cluster.AddedNodes()[t.addedBefore:] }

// LoseDomain keeps every pool from adding nodes with these labels, for the rest of the trial.
func (t *Trial) LoseDomain(domain labels.Selector) { t.cluster.LoseDomain(domain) }
