package nodes

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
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
	tainted, untainted index.Ordered[*store.Node]

	lastTaint *time.Duration // changed through the journal
}

type zones struct {
	byName       map[string]*zone
	nextTaint    *store.Timers[*zone]
	zonesChanged bool
}

func (c *Controller) startZones() {
	s := c.store
	c.zones = zones{byName: map[string]*zone{}, nextTaint: store.NewTimers(s, func(*zone) { c.zonesChanged = true })}
	store.Index(s, func(obj *v1.Node, in bool) { c.zoneOf(obj).link(s.Node(obj.Name), obj, in) })
	store.Watch(s, func(*v1.Node, bool) { c.zonesChanged = true })
	s.AfterRollback(func() { c.zonesChanged = false })
}

func (c *Controller) zoneOf(obj *v1.Node) *zone {
	name := cmp.Or(obj.Labels[v1.LabelTopologyRegion], obj.Labels[v1.LabelFailureDomainBetaRegion]) + "/" + kube.ZoneOf(obj)
	z := c.byName[name]
	if z == nil {
		z = &zone{tainted: index.NewOrdered(store.NodesByName), untainted: index.NewOrdered(store.NodesByName)}
		c.byName[name] = z
	}
	return z
}

func (z *zone) link(n *store.Node, obj *v1.Node, in bool) {
	down := kube.IsDown(obj)
	if _, excluded := obj.Labels[excludeDisruptionLabel]; !excluded {
		z.up += index.Sign(in) * index.One(!down)
		z.down += index.Sign(in) * index.One(down)
	}
	switch {
	case !down:
	case hasTaint(obj, downTaint(obj), v1.TaintEffectNoExecute):
		z.tainted.Include(n, in)
	default:
		z.untainted.Include(n, in)
	}
}

// interval returns the time between two NoExecute taints, and false if there are to be none. When most
// of a zone is down, but not all, upstream suspects the network: it slows down, and in a small zone stops.
func (z *zone) interval() (time.Duration, bool) {
	size := z.up + z.down
	if z.up == 0 || z.down <= 2 || z.down*100 < size*unhealthyZonePercent {
		return taintInterval, true
	}
	return slowTaintInterval, size > largeZone
}

func (c *Controller) allNodesDown() bool {
	up, down := 0, 0
	for _, z := range c.byName {
		up, down = up+z.up, down+z.down
	}
	return up == 0 && down > 0
}

// syncZones gives the nodes that are down their NoExecute taints, at each zone's rate.
func (c *Controller) syncZones() {
	c.zonesChanged = false
	allDown := c.allNodesDown()
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		z := c.byName[name]
		c.nextTaint.Cancel(z)
		if allDown {
			c.cancelEvictions(z)
			continue
		}
		n, waiting := z.untainted.Min()
		interval, evicts := z.interval()
		switch {
		case !waiting || !evicts:
		case z.lastTaint == nil || *z.lastTaint+interval <= c.store.Elapsed():
			store.Assign(c.store, &z.lastTaint, new(c.store.Elapsed()))
			c.addTaint(n, downTaint(n.Object), v1.TaintEffectNoExecute)
		default:
			c.nextTaint.Set(z, *z.lastTaint+interval-c.store.Elapsed())
		}
	}
}

// cancelEvictions is for when no node answers, which upstream takes for a fault in its own connection.
func (c *Controller) cancelEvictions(z *zone) {
	for _, n := range z.tainted.Members() {
		obj := store.Copy(n.Object)
		obj.Spec.Taints = slices.DeleteFunc(slices.Clone(obj.Spec.Taints), func(taint v1.Taint) bool {
			return taint.Key == downTaint(n.Object) && taint.Effect == v1.TaintEffectNoExecute
		})
		c.store.Put(obj)
	}
}
