package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// kube-controller-manager's defaults for tainting the nodes that are down.
const (
	taintInterval        = 10 * time.Second  // --node-eviction-rate
	slowTaintInterval    = 100 * time.Second // --secondary-node-eviction-rate
	unhealthyZonePercent = 55                // --unhealthy-zone-threshold
	largeZone            = 50                // --large-cluster-size-threshold
)

const excludeDisruptionLabel = "node.kubernetes.io/exclude-disruption"

// A zone is a failure domain as the node controller sees it. Nodes with no zone label form one too.
type zone struct {
	up, down int
	// The nodes that are down, with and without their NoExecute taint.
	tainted, untainted orderedSet[*node]

	lastTaint *time.Duration // changed through the journal
	nextTaint *timer
}

func (c *Cluster) zoneOf(obj *v1.Node) *zone {
	name := cmp.Or(obj.Labels[v1.LabelTopologyRegion], obj.Labels[v1.LabelFailureDomainBetaRegion]) + "/" + kube.ZoneOf(obj)
	z := c.zones[name]
	if z == nil {
		z = &zone{tainted: newOrderedSet(nodesByName), untainted: newOrderedSet(nodesByName)}
		c.zones[name] = z
	}
	return z
}

func (z *zone) link(n *node, in bool) {
	if _, excluded := n.obj.Labels[excludeDisruptionLabel]; !excluded {
		z.up += sign(in) * one(!n.down)
		z.down += sign(in) * one(n.down)
	}
	switch {
	case !n.down:
	case hasTaint(n.obj, downTaint(n.obj), v1.TaintEffectNoExecute):
		z.tainted.include(n, in)
	default:
		z.untainted.include(n, in)
	}
}

// interval returns the time between two NoExecute taints, and false if there are to be none: most
// of a small zone going quiet looks like a fault in the network, though all of it does not.
func (z *zone) interval() (time.Duration, bool) {
	size := z.up + z.down
	if z.up == 0 || z.down <= 2 || z.down*100 < size*unhealthyZonePercent {
		return taintInterval, true
	}
	return slowTaintInterval, size > largeZone
}

func (c *Cluster) allNodesDown() bool {
	up, down := 0, 0
	for _, z := range c.zones {
		up, down = up+z.up, down+z.down
	}
	return up == 0 && down > 0
}

// syncZones gives the nodes that are down their NoExecute taints, at each zone's rate.
func (c *Cluster) syncZones() {
	c.dirtyZones = false
	allDown := c.allNodesDown()
	for _, name := range slices.Sorted(maps.Keys(c.zones)) {
		z := c.zones[name]
		c.timers.cancel(z.nextTaint)
		if allDown {
			c.spare(z)
			continue
		}
		n, waiting := z.untainted.Min()
		interval, evicts := z.interval()
		switch {
		case !waiting || !evicts:
		case z.lastTaint == nil || *z.lastTaint+interval <= c.clock.elapsed:
			assign(&c.journal, &z.lastTaint, new(c.clock.elapsed))
			c.addTaint(n, downTaint(n.obj), v1.TaintEffectNoExecute)
		default:
			z.nextTaint = c.after(*z.lastTaint+interval-c.clock.elapsed, func() { c.dirtyZones = true })
		}
	}
}

// spare calls off a zone's evictions. When no node answers, the controller blames its own connection.
func (c *Cluster) spare(z *zone) {
	for _, n := range z.tainted.members() {
		obj := shallowCopy(n.obj)
		obj.Spec.Taints = slices.DeleteFunc(slices.Clone(obj.Spec.Taints), func(taint v1.Taint) bool {
			return taint.Key == downTaint(n.obj) && taint.Effect == v1.TaintEffectNoExecute
		})
		c.put(obj)
	}
}
