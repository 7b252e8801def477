package engine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A deviceTable holds what one demand gets on the nodes that have been asked about, until those change.
type deviceTable struct {
	layout *layout
	demand *devices.Demand
	known  nodeset.Set
	by     [devices.Verdicts]nodeset.Set // of the known nodes
	scores nodeset.Column
	seen   int // as in a usageTable
}

// deviceTable returns nil for no demand.
func (l *layout) deviceTable(demand *devices.Demand) *deviceTable {
	if demand == nil {
		return nil
	}
	t := l.deviceTables[demand.Key()]
	if t == nil {
		t = &deviceTable{layout: l, demand: demand, known: l.none(), scores: nodeset.NewColumn(len(l.nodes))}
		for i := range t.by {
			t.by[i] = l.none()
		}
		l.usage.since(&t.seen)
		put(&l.deviceTables, demand.Key(), t)
		l.charge(len(t.by) + 8)
	}
	return t
}

func (t *deviceTable) forgetChanged() {
	changed, listed := t.layout.usage.since(&t.seen)
	if !listed {
		clear(t.known)
	}
	for _, i := range changed {
		t.known.Remove(int(i))
	}
	if !listed || len(changed) > 0 {
		for _, nodes := range t.by {
			nodes.And(t.known)
		}
	}
}

// learn makes the nodes known.
func (t *deviceTable) learn(nodes nodeset.Set) {
	t.forgetChanged()
	if nodes.Within(t.known) {
		return
	}
	unknown := nodes.Clone()
	unknown.AndNot(t.known)
	for i := range unknown.All() {
		t.ask(t.layout.nodes[i])
	}
}

func (t *deviceTable) ask(n *node) {
	o := t.demand.On(n.obj)
	t.known.Add(n.index)
	t.by[o.Verdict].Add(n.index)
	t.scores.Put(n.index, o.Score)
}

// verdictOn takes a nil table for one that fits everywhere.
func (t *deviceTable) verdictOn(n *node) devices.Verdict {
	if t == nil {
		return devices.Fits
	}
	if t.forgetChanged(); !t.known.Has(n.index) {
		t.ask(n)
	}
	return devices.Verdict(slices.IndexFunc(t.by[:], func(nodes nodeset.Set) bool { return nodes.Has(n.index) }))
}

// leftToDevices is a node's allocatable of a resource that it lacks and a class provides.
// NodeResourcesFit then finds room for any amount, and DynamicResources decides.
const leftToDevices = 1 << 61

func (e *Engine) allocatableOf(obj *corev1.Node) amounts {
	a := e.resources.allocatable(obj)
	for _, id := range e.provided {
		if a.of(id) == 0 {
			a.put(id, leftToDevices)
		}
	}
	return a
}

// scoredColumn is column for the usage scores, which count devices where those provide the resource.
func (a *attempt) scoredColumn(id resourceID) *resourceColumn {
	e := a.engine
	if !slices.Contains(e.provided, id) {
		return a.layout.column(id)
	}
	return a.layout.derivedColumn(id, func(n *node) (allocatable, used int64) {
		if allocatable := n.allocatable.of(id); allocatable != leftToDevices {
			return allocatable, n.used.of(id)
		}
		return e.devices.Providing(n.obj, e.resources.names[id])
	})
}
