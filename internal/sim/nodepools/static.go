package nodepools

import (
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// fillStaticPools adds the nodes that the pools with replicas lack, and reports whether there were any.
func (c *Controller) fillStaticPools() (grew bool) {
	lacksNodes := func(obj *karpenter.NodePool) bool {
		return whyIdle(obj) == Static && int64(c.Size(Pool{NodePool, obj.Name})) < *obj.Spec.Replicas
	}
	some := false
	for obj := range c.store.All(kinds.NodePool, "") {
		some = some || lacksNodes(obj.(*karpenter.NodePool))
	}
	if !some {
		return false
	}
	for _, p := range c.pools() {
		if p.Kind != NodePool || !lacksNodes(p.object) {
			continue
		}
		if len(p.offerings) == 0 && p.ownTypes {
			c.noteOnce(kube.RefOf(p.object), "it lacks nodes for its replicas, and has none to show their type; name the types with --node-types")
		}
		offerings := slices.SortedStableFunc(slices.Values(p.offerings), cheaperFirst)
		for lacksNodes(p.object) && c.store.Err() == nil {
			i := slices.IndexFunc(offerings, func(o *offering) bool { return c.whyUnavailable(o).Cause == "" })
			if i < 0 {
				break
			}
			c.store.Warn("static pools", p.Name, "%s keeps to its replicas only if Karpenter's feature gate StaticCapacity is on, as the plan assumes", p.Pool)
			c.launch(offerings[i], c.newNamer().next(p))
			grew = true
		}
	}
	return grew
}
