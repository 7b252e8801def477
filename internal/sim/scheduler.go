package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// runScheduler tries pods until none is worth trying.
func (c *Cluster) runScheduler() {
	c.enqueueArrivals()
	for c.err == nil {
		handle := c.queue.Pop()
		if handle == nil {
			return
		}
		p := c.podOf(handle)
		d := c.engine.Schedule(handle)
		if c.opts.BeforeBind != nil && (d.Outcome == engine.Fits || d.Outcome == engine.Preempts) {
			c.opts.BeforeBind(handle, c.describe(p, Decision{}).Workload, d)
		}
		switch d.Outcome {
		case engine.Fits:
			c.bind(p, d.Node, nil)
		case engine.Preempts:
			c.preempt(p, d)
		case engine.Unschedulable:
			c.nominate(p, d.Node)
			fallthrough
		default:
			c.queue.Park(handle, d)
			c.stop(c.ctx.Err())
		}
	}
}

func (c *Cluster) podOf(handle *engine.Pod) *pod { return c.pods.get(keyOf(handle.Object())) }

// enqueueArrivals queues new pods in the order in which their workloads were given, however many
// controllers it took to make them.
func (c *Cluster) enqueueArrivals() {
	place := func(p *pod) int {
		if p.owner == nil || c.isInput(p) {
			return p.born
		}
		return p.owner.root().born
	}
	slices.SortFunc(c.arrivals, func(a, b *pod) int { return cmp.Or(cmp.Compare(place(a), place(b)), byBirth(a, b)) })
	c.history.decisions = slices.Grow(c.history.decisions, len(c.arrivals))
	for _, p := range c.arrivals {
		if p.unscheduled() && p.arrival == 0 {
			p.arrival = c.ids.next()
			c.queue.AddAt(p.handle, p.arrival)
		}
	}
	c.arrivals = nil
}

// preempt removes the victims at once and gives the preemptor their room. Victims on a node that
// does not answer never leave, so there the preemptor only gets the nomination.
func (c *Cluster) preempt(p *pod, d engine.Decision) {
	n := c.nodes[d.Node]
	message := p.obj.Spec.SchedulerName + ": preempting to accommodate a higher priority pod"
	var victims []string
	for _, handle := range d.Victims {
		victim := c.podOf(handle)
		if victim.is(active) {
			victims = append(victims, keyOf(victim.obj).String())
		}
		if n.down {
			c.evict(victim, ReasonPreemption, message, nil)
		} else {
			c.dropPod(victim, c.disrupt(victim, ReasonPreemption, message))
		}
	}
	c.syncBudgets()
	if n.down {
		c.nominate(p, n.name)
		c.queue.Park(p.handle, d)
		return
	}
	c.bind(p, n.name, victims)
}

func (c *Cluster) nominate(p *pod, nodeName string) {
	if p.obj.Status.NominatedNodeName != nodeName {
		obj := shallowCopy(p.obj)
		obj.Status.NominatedNodeName = nodeName
		c.updatePod(p, obj)
	}
}

// bind puts a pod on a node, with its volumes, and hands it to that node's kubelet.
func (c *Cluster) bind(p *pod, nodeName string, victims []string) {
	n := c.nodes[nodeName]
	if usesClaims(p.obj) {
		for _, binding := range c.engine.Reserve(p.handle, nodeName) {
			if binding.Volume != nil {
				c.bindClaim(binding.Claim, binding.Volume)
			} else {
				c.provision(binding.Claim, n.obj)
			}
		}
		c.engine.Release(p.handle)
	}
	c.decide(p, Decision{Outcome: Scheduled, Node: nodeName, Victims: victims})

	obj := shallowCopy(p.obj)
	obj.Spec.NodeName = nodeName
	obj.Status = v1.PodStatus{Phase: v1.PodPending, QOSClass: obj.Status.QOSClass, Conditions: c.conditions().scheduled}
	state := podState{obj: obj, unreachable: n.down, metTaint: len(n.noExecute) > 0}
	if n.down || c.recheckFit {
		c.changePod(p, state)
		return
	}
	c.launchScheduled(p, state, n)
}
