package nodepools

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A batch works out which nodes to add for the pods that wait at one instant.
type batch struct {
	*Controller
	waiting []waitingPod
	claims  []*claim
	byName  map[string]*claim
	names   namer
	// perZone counts the nodes that have been added, so that zones which are equally good take turns.
	perZone map[string]int
}

// planBatch returns the nodes to add, each with the pods that the scheduler will put there. It leaves the engine as it was.
func (c *Controller) planBatch(waiting []waitingPod) []*claim {
	b := &batch{Controller: c, waiting: waiting, byName: map[string]*claim{}, names: c.newNamer(), perZone: maps.Clone(c.perZone)}
	b.pack()
	if len(b.claims) > 0 {
		b.shrink()
	}
	for b.release(); len(b.claims) > 0; b.release() {
		if b.rehearse(); !b.dropEmpty() {
			break
		}
	}
	b.release()
	for _, n := range b.claims {
		c.withdraw(n)
	}
	return b.claims
}

func (b *batch) release() {
	for _, p := range b.waiting {
		b.store.Engine.Release(p.Handle)
	}
}

// inPasses tries pods for as long as any is placed, since one may wait for another. Of equivalent pods, one fails for all.
func (b *batch) inPasses(pods []waitingPod, place func(waitingPod) bool) {
	for before := 0; len(pods) != before && b.store.Err() == nil; {
		before = len(pods)
		failed := map[*demand]bool{}
		pods = slices.DeleteFunc(pods, func(p waitingPod) bool {
			if failed[p.demand] || b.store.Err() != nil {
				return false
			}
			b.store.CheckContext()
			failed[p.demand] = !place(p)
			return !failed[p.demand]
		})
	}
}

func (b *batch) put(p waitingPod, nodeName string) {
	b.store.Engine.ReserveNode(p.Handle, nodeName)
	if n := b.byName[nodeName]; n != nil {
		n.pods = append(n.pods, p)
	}
}

// pack puts each pod where it first fits, the largest first, and opens a claim for one that fits nowhere.
func (b *batch) pack() {
	largestFirst := slices.SortedStableFunc(slices.Values(b.waiting), func(x, y waitingPod) int {
		return cmp.Or(cmp.Compare(y.requests[v1.ResourceCPU], x.requests[v1.ResourceCPU]), cmp.Compare(y.requests[v1.ResourceMemory], x.requests[v1.ResourceMemory]))
	})
	b.inPasses(largestFirst, func(p waitingPod) bool {
		if name := b.firstFit(p); name != "" {
			b.put(p, name)
			return true
		}
		n := b.open(p, b.byZoneTurns(p.candidates), b.names.next, func(*offering, Refusal) {})
		if n == nil {
			return false
		}
		b.names.take(n.pool)
		b.claims, b.byName[n.object.Name] = append(b.claims, n), n
		b.perZone[kube.ZoneOf(n.object)]++
		b.checkSize(len(b.claims))
		b.put(p, n.object.Name)
		return true
	})
}

func (b *batch) firstFit(p waitingPod) string {
	if len(b.claims) == 0 {
		return ""
	}
	probe := b.store.Engine.Probe(p.Handle)
	feasible, limits := probe.Feasible(), probe.SpreadLimits()
	for node := range feasible.All() {
		n := b.byName[node.Name]
		if n == nil {
			return node.Name
		}
		if _, refused := p.refusals[n.pool]; !refused && (n.pool.Kind != NodePool || b.skewOn(p.demand, limits, node).Cause == "") {
			return node.Name
		}
	}
	return ""
}

// byZoneTurns puts first, among candidates that are equally good, the one whose zone has got the fewest nodes.
func (b *batch) byZoneTurns(candidates []candidate) []candidate {
	candidates = slices.Clone(candidates)
	for start, end := 0, 1; start < len(candidates); start, end = end, end+1 {
		for end < len(candidates) && candidates[end].rank == candidates[start].rank {
			end++
		}
		slices.SortStableFunc(candidates[start:end], func(x, y candidate) int {
			return cmp.Compare(b.perZone[x.zone], b.perZone[y.zone])
		})
	}
	return candidates
}

// shrink gives each claim the cheapest offering that holds its pods. It stays in every domain that a pod counts on.
func (b *batch) shrink() {
	keys := sets.New(v1.LabelTopologyZone)
	for _, p := range b.waiting {
		keys.Insert(p.topologyKeys...)
	}
	kept := keys.UnsortedList()
	for i, n := range b.claims {
		if b.store.CheckContext(); b.store.Err() != nil {
			return
		}
		b.claims[i] = b.cheapestFor(n, kept)
		delete(b.byName, n.object.Name)
		b.byName[b.claims[i].object.Name] = b.claims[i]
	}
}

func (b *batch) cheapestFor(n *claim, keptKeys []string) *claim {
	// Only such things as volume limits fail here, and then mostly for every smaller type.
	const mostTries = 8
	needed, demands := amounts{}, sets.New[*demand]()
	for _, p := range n.pods {
		needed.add(p.requests, 1)
		demands.Insert(p.demand)
	}
	suits := func(o candidate) bool {
		if o.pool != n.pool && (o.pool.Kind == NodePool || n.pool.Kind == NodePool) || cheaperFirst(o.offering, n.offering) >= 0 || o.free.lacks(needed) != "" ||
			slices.ContainsFunc(keptKeys, func(key string) bool { return o.node.Labels[key] != n.node.Labels[key] }) {
			return false
		}
		for d := range demands {
			if d.check(o.offering).Cause != "" {
				return false
			}
		}
		return o.reluctance <= n.pods[0].rate(n.offering).reluctance
	}
	var cheaper []*offering
	for _, o := range n.pods[0].candidates {
		if suits(o) {
			cheaper = append(cheaper, o.offering)
		}
	}
	if len(cheaper) == 0 {
		return n
	}
	slices.SortStableFunc(cheaper, cheaperFirst)
	b.withdraw(n)
	cheaper = slices.DeleteFunc(cheaper, func(o *offering) bool { return b.whyUnavailable(o).Cause != "" })
	for _, o := range cheaper[:min(len(cheaper), mostTries)] {
		if smaller := b.refill(o, n); smaller != nil {
			return smaller
		}
	}
	same := b.claim(n.offering, n.object.Name)
	same.pods = n.pods
	for _, p := range n.pods {
		b.store.Engine.ReserveNode(p.Handle, n.object.Name)
	}
	return same
}

// refill returns a claim of an offering with the pods of one that has been withdrawn, or nil if they do not fit there.
func (b *batch) refill(o *offering, old *claim) *claim {
	name := old.object.Name
	if o.pool != old.pool {
		name = b.names.next(o.pool)
	}
	n := b.claim(o, name)
	for _, p := range old.pods {
		if len(b.store.Engine.Probe(p.Handle).BlockersOn(name)) > 0 {
			b.withdraw(n)
			return nil
		}
		b.store.Engine.ReserveNode(p.Handle, name)
		n.pods = append(n.pods, p)
	}
	if o.pool != old.pool {
		b.names.take(o.pool)
	}
	return n
}

// rehearse places the pods as the scheduler will, which knows nothing of how they were packed.
func (b *batch) rehearse() {
	for _, n := range b.claims {
		n.pods = nil
	}
	b.inPasses(slices.Clone(b.waiting), func(p waitingPod) bool {
		feasible := b.store.Engine.Probe(p.Handle).Feasible()
		if feasible.Len() == 0 {
			return false
		}
		d := b.store.Engine.Choose(feasible)
		if d.Outcome == engine.Fits {
			b.put(p, d.Node)
		}
		return d.Outcome == engine.Fits
	})
}

// dropEmpty withdraws the claims that have no pod, and reports whether there were any.
func (b *batch) dropEmpty() bool {
	before := len(b.claims)
	b.claims = slices.DeleteFunc(b.claims, func(n *claim) bool {
		if len(n.pods) == 0 {
			b.withdraw(n)
			delete(b.byName, n.object.Name)
		}
		return len(n.pods) == 0
	})
	return len(b.claims) < before
}

// waitingPods returns the pods that an autoscaler would look at, in the scheduler's order, or none if no pool could help any.
func (c *Controller) waitingPods() (waiting []waitingPod) {
	type state struct{ unschedulable, mayBeHelped bool }
	states, anyHelped := map[*demand]state{}, false
	for p := range c.Scheduler.Queued() {
		if !isProvisionable(p) || c.abandoned[p.Root()] {
			continue
		}
		d := c.demandOf(p)
		s, known := states[d]
		if !known {
			s.unschedulable = c.isUnschedulable(p) && !c.store.Engine.NeedsDevices(p.Object)
			s.mayBeHelped = s.unschedulable && slices.ContainsFunc(d.candidates, func(o candidate) bool { return c.whyUnavailable(o.offering).Cause == "" })
			states[d], anyHelped = s, anyHelped || s.mayBeHelped
		}
		if s.unschedulable {
			waiting = append(waiting, waitingPod{p, d})
		}
	}
	if !anyHelped {
		return nil
	}
	slices.SortFunc(waiting, func(a, b waitingPod) int { return c.Scheduler.InTurn(a.Pod, b.Pod) })
	return waiting
}

// isProvisionable leaves out the pods that are meant for one node, and those that wait for their victims to go.
func isProvisionable(p *store.Pod) bool {
	return p.Unscheduled() && p.Object.Status.NominatedNodeName == "" && len(p.Object.Spec.SchedulingGates) == 0 && !isDaemon(p)
}

func (c *Controller) isUnschedulable(p *store.Pod) bool {
	return c.store.Engine.Schedule(p.Handle).Outcome == engine.Unschedulable
}
