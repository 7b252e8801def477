package nodepools

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A claim is a node that only the engine knows of, with its DaemonSets' pods. It counts against its pool's limits.
type claim struct {
	*offering
	object     *v1.Node
	drivers    *storagev1.CSINode
	daemonPods []*engine.Pod
	pods       []waitingPod
	// roots are the workloads of those pods, which outlast them.
	roots []store.Root
}

type waitingPod struct {
	*store.Pod
	*demand
}

// modelOf returns a node of the cluster that is of an offering's kind, or "".
func (c *Controller) modelOf(o *offering) string {
	if i := slices.IndexFunc(o.models, func(name string) bool { return c.store.Node(name).Exists() }); i >= 0 {
		return o.models[i]
	}
	return ""
}

// driversOf returns nil if they are not known.
func (c *Controller) driversOf(o *offering) *storagev1.CSINode {
	if model := c.modelOf(o); model != "" {
		return store.Lookup[*storagev1.CSINode](c.store, "", model)
	}
	return c.catalog.usualDrivers
}

// nodeFrom keeps a node's price with it, so that a saved plan has it.
func nodeFrom(o *offering, name string) *v1.Node {
	node := nodetype.Like(o.node, name)
	node.Spec.Taints = slices.Clone(o.node.Spec.Taints)
	if o.price != nil {
		node.Annotations = map[string]string{nodetype.PriceAnnotation: o.price.String()}
	}
	return node
}

func (c *Controller) claim(o *offering, name string) *claim {
	e := c.store.Engine
	n := &claim{offering: o, object: nodeFrom(o, name)}
	if model := c.driversOf(o); model != nil && store.Lookup[*storagev1.CSINode](c.store, "", name) == nil {
		n.drivers = &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: model.Spec}
		e.Set(n.drivers)
	}
	e.Set(n.object)
	for _, daemon := range o.daemons {
		pod := store.Copy(daemon)
		pod.Name, pod.Spec.NodeName = daemon.Name+"-"+name, name
		n.daemonPods = append(n.daemonPods, e.AddPod(pod))
	}
	c.used.count(o.countsIn, o.capacity, true)
	return n
}

// withdraw takes a claim out of the engine, and its pods off it.
func (c *Controller) withdraw(n *claim) {
	e := c.store.Engine
	for _, p := range n.pods {
		e.Release(p.Handle)
	}
	for _, daemon := range n.daemonPods {
		e.RemovePod(daemon)
	}
	e.Remove(n.object)
	if n.drivers != nil {
		e.Remove(n.drivers)
	}
	c.used.count(n.countsIn, n.capacity, false)
}

// whyUnavailable says why no node of an offering can be had now. The cause is "" if one can.
func (c *Controller) whyUnavailable(o *offering) Refusal {
	for _, domain := range c.lost {
		if domain.Matches(labels.Set(o.node.Labels)) {
			return Refusal{Cause: DomainLost, Domain: domain.String()}
		}
	}
	if limit := c.limitPassedBy(o); limit != nil {
		return Refusal{Cause: LimitReached, Limit: limit}
	}
	return Refusal{}
}

// whyNotOn says why a pod cannot be the first on a claim. The cause is "" if it can.
func (c *Controller) whyNotOn(p waitingPod, n *claim) Refusal {
	probe := c.store.Engine.Probe(p.Handle)
	if blockers := probe.BlockersOn(n.object.Name); len(blockers) > 0 {
		return Refusal{Cause: Blocked, Blocker: &blockers[0], everywhere: probe.Refusal != nil}
	}
	switch {
	case n.pool.Kind != NodePool:
		return Refusal{}
	case needsOtherPodOnNode(p.Object):
		return Refusal{Cause: NeedsPeer, everywhere: true}
	}
	return c.skewOn(p.demand, probe.SpreadLimits(), n.object)
}

// open returns a claim of the first candidate that would take a pod, or nil. It tells refused why each one before would not.
func (c *Controller) open(p waitingPod, candidates []candidate, nameFor func(*pool) string, refused func(*offering, Refusal)) *claim {
	// What keeps a pod out of a domain keeps it off every type there, so the engine is asked about only one.
	type closedDomain struct {
		pool       *pool
		key, value string
	}
	var closed []closedDomain
	for _, o := range candidates {
		if slices.ContainsFunc(closed, func(d closedDomain) bool { return d.pool == o.pool && o.node.Labels[d.key] == d.value }) {
			continue
		}
		refusal := c.whyUnavailable(o.offering)
		if refusal.Cause == "" {
			n := c.claim(o.offering, nameFor(o.pool))
			if refusal = c.whyNotOn(p, n); refusal.Cause == "" {
				return n
			}
			c.withdraw(n)
		}
		refused(o.offering, refusal)
		if key, ok := refusal.domainKey(); ok {
			closed = append(closed, closedDomain{o.pool, key, o.node.Labels[key]})
		}
	}
	return nil
}
