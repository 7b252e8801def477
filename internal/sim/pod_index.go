package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
)

func (c *Cluster) addPod(obj *v1.Pod) {
	if c.total.all >= MaxPods {
		c.stop(&LimitError{"pods", MaxPods})
	}
	state := podState{obj: obj}
	if n := c.nodes[obj.Spec.NodeName]; n != nil {
		state.unreachable, state.metTaint = n.down, len(n.noExecute) > 0
	}
	c.changePod(&pod{born: c.ids.birth()}, state)
}

func (c *Cluster) updatePod(p *pod, obj *v1.Pod) {
	state := p.podState
	state.obj = obj
	c.changePod(p, state)
}

// removePod takes a pod out of the store at once, and then the objects that it owned.
func (c *Cluster) removePod(p *pod) {
	obj := p.obj
	c.changePod(p, podState{})
	c.detachVolumes(obj)
	c.collect(obj.UID)
}

func (c *Cluster) changePod(p *pod, state podState) {
	c.countEvent()
	was := *p
	if state.obj != nil {
		if ref := metav1.GetControllerOfNoCopy(state.obj); ref != nil && (p.owner == nil || p.owner.uid != ref.UID) {
			c.recordOwner(state.obj.Namespace, ref)
		}
	}
	if c.journal.open {
		old := p.podState
		c.journal.undo = append(c.journal.undo, func() { c.indexPod(p, old) })
	}
	c.indexPod(p, state)
	c.span.observe(p, &was)
	c.podChanged(p, &was)
}

// indexPod gives a pod a state, and brings everything that is derived from it up to date.
func (c *Cluster) indexPod(p *pod, state podState) {
	old, obj := p.obj, state.obj
	wasQueued := p.unscheduled()
	// Most changes leave alone what the indexes are keyed by.
	rekeyed := old == nil || obj == nil || !sameLabels(old.Labels, obj.Labels) || !sameOwners(old, obj)

	c.countPod(p, false)
	if rekeyed && old != nil {
		c.linkPod(p, false)
	}
	p.podState, p.traits = state, state.derive()
	c.seatPod(p)
	if rekeyed && obj != nil {
		c.linkPod(p, true)
	}
	c.countPod(p, true)

	if wasQueued && !p.unscheduled() {
		c.queue.Remove(p.handle)
	}
	switch {
	case obj == nil:
		c.pods.remove(keyOf(old))
		c.engine.RemovePod(p.handle)
		p.handle = nil
	case old == nil:
		c.pods.put(keyOf(obj), p)
		p.handle = c.engine.AddPod(obj)
	case old != obj:
		c.engine.UpdatePod(p.handle, obj)
	}
	if p.unscheduled() && p.arrival != 0 {
		c.queue.AddAt(p.handle, p.arrival)
	}
	if obj == nil || p.overdue {
		c.admission.Remove(cmp.Or(old, obj))
	} else {
		c.admission.Set(obj)
	}
}

func sameOwners(a, b *v1.Pod) bool {
	return slices.Equal(a.OwnerReferences, b.OwnerReferences)
}

// seatPod keeps a pod in the list of the node that it names.
func (c *Cluster) seatPod(p *pod) {
	name := ""
	if p.obj != nil {
		name = p.obj.Spec.NodeName
	}
	if n := p.node; n != nil && n.name != name {
		last := n.pods[len(n.pods)-1]
		n.pods[p.nodeSlot], last.nodeSlot = last, p.nodeSlot
		n.pods, p.node = n.pods[:len(n.pods)-1], nil
	}
	if p.node == nil && name != "" {
		n := c.nodeNamed(name)
		p.node, p.nodeSlot = n, len(n.pods)
		n.pods = append(n.pods, p)
	}
}

// linkPod enters a pod in the indexes that go by its labels, owners and claims, or takes it out.
func (c *Cluster) linkPod(p *pod, in bool) {
	if !in {
		c.linkBudgets(p, in) // A budget counts pods by their owners, so it comes before and after.
	}
	controller := metav1.GetControllerOfNoCopy(p.obj)
	switch {
	case controller == nil:
		c.orphanPods[p.obj.Namespace] += sign(in)
	case in:
		c.owners[controller.UID].addPod(p)
	default:
		p.owner.removePod(p)
	}
	for _, ref := range p.obj.OwnerReferences {
		if controller == nil || ref.UID != controller.UID {
			includeIn(c.dependents, ref.UID, kube.RefOf(p.obj), in)
		}
	}
	if in {
		c.linkBudgets(p, in)
	}
	c.labelled.link(p, in)
	for name := range kube.ClaimNames(p.obj) {
		includeIn(c.storage.users, key{p.obj.Namespace, name}, p, in)
	}
}

// countPod adds a pod to the counts that go by its traits, or takes it off them.
func (c *Cluster) countPod(p *pod, in bool) {
	if p.obj == nil {
		return
	}
	c.total.count(p.traits, sign(in))
	if p.owner != nil {
		p.owner.countPod(p, in)
	}
	for _, b := range p.budgets {
		b.healthy += sign(in) * one(p.is(ready))
	}
	if p.is(unstarted) {
		c.waiting.include(p, in)
	}
	if p.unreachable && !p.is(finished) {
		c.stranded.include(p, in)
	}
	if p.vetoed {
		c.rejected.include(p, in)
	}
}

// podChanged marks the actors that watch a pod.
func (c *Cluster) podChanged(p, was *pod) {
	if p.owner != nil {
		c.dirtyOwners.add(p.owner)
	}
	if was.owner != nil && was.owner != p.owner {
		c.dirtyOwners.add(was.owner)
	}
	for _, budgets := range [][]*budget{was.budgets, p.budgets} {
		for _, b := range budgets {
			c.dirtyBudgets.add(b)
		}
	}
	if was.obj == nil || p.obj == nil {
		c.notifyClaims(cmp.Or(p.obj, was.obj))
	}
	if was.is(active) && !p.is(active) {
		c.timers.cancel(p.eviction)
		c.timers.cancel(p.warmUp)
		c.podLost(p, was)
	}
	if was.is(active|terminating) && (!p.is(active|terminating) || p.overdue) {
		c.retryRefused.add(was.obj.Namespace)
		c.retryHalted = true
	}
	if p.obj == nil {
		return
	}
	if p.owner == nil || was.obj == nil && c.isInput(p) || was.obj != nil && !sameLabels(was.obj.Labels, p.obj.Labels) {
		c.relabelled.add(p)
	}
	switch {
	case p.obj.DeletionTimestamp != nil:
		c.stopping.add(p)
	case p.unscheduled() && p.arrival == 0:
		c.arrivals = append(c.arrivals, p)
	case p.is(unstarted) && p.node != nil:
		c.starting.add(p)
	}
	if p.node != nil && (p.node.down || len(p.node.noExecute) > 0) {
		c.dirtyNodes.add(p.node)
	}
}

func (c *Cluster) isInput(p *pod) bool { return p.born < c.ids.inputs }
