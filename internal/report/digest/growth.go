package digest

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// MoreNodes words a growth: "2 more nodes in zone-b, at 0.38 an hour".
func MoreNodes(g trial.Growth) string {
	const zonesNamed = 3
	text, zones := layout.Count(len(g.AddedNodes), "more node"), map[string]bool{}
	for _, n := range g.AddedNodes {
		zones[n.Zone] = true
	}
	switch names := slices.Sorted(maps.Keys(zones)); {
	case zones[""]:
	case len(names) == 1:
		text += " in " + names[0]
	case len(names) <= zonesNamed:
		text += " in " + strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
	default:
		text += " in " + layout.Count(len(names), "zone")
	}
	if g.AddedHourlyPrice != nil {
		text += ", at " + g.AddedHourlyPrice.String() + " an hour"
	}
	return text
}

// Estimate says how far added nodes can be trusted.
func Estimate(added []trial.AddedNode) string {
	text := "Which nodes are added is an estimate: a real autoscaler may buy others."
	var own []string
	for _, n := range added {
		if name := PoolOf(n).String(); n.FromOwnNodes && !slices.Contains(own, name) {
			own = append(own, name)
		}
	}
	if len(own) > 0 {
		text += " The types of " + layout.Some(own, 3) + " are taken from the nodes that are there; --node-types names others."
	}
	return text
}

// PoolOf returns the pool that added a node.
func PoolOf(n trial.AddedNode) sim.Pool { return sim.Pool{Kind: n.PoolKind, Name: n.Pool} }

// A Purchase is the added nodes of one pool, type, zone and step.
type Purchase struct {
	trial.AddedNode
	Names []string
}

// Purchases joins like nodes, in the order of the first of each.
func Purchases(added []trial.AddedNode) (purchases []Purchase) {
	places := map[trial.AddedNode]int{}
	for _, n := range added {
		key := n
		key.Name, key.HourlyPrice = "", nil
		place, known := places[key]
		if !known {
			place, places[key], purchases = len(purchases), len(purchases), append(purchases, Purchase{AddedNode: n})
		}
		purchases[place].Names = append(purchases[place].Names, n.Name)
	}
	return purchases
}

// TypeName words the type, which may be a node that stands for its like.
func (p Purchase) TypeName() string {
	if p.FromOwnNodes {
		return "like " + p.Type
	}
	return p.Type
}

// Price is that of each node, or "".
func (p Purchase) Price() string {
	if p.HourlyPrice == nil {
		return ""
	}
	return p.HourlyPrice.String()
}
