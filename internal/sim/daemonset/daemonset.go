// Package daemonset plays the DaemonSet controller. It looks only at the nodes on which something has changed.
package daemonset

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/templatehash"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

const generationLabel = "pod-template-generation"

type controller struct {
	store     *store.Store
	workloads *workload.Controllers
	all       index.Set[*store.Owner]
	sets      store.OwnerCache[*daemonSet]
}

// New returns the controller.
func New(workloads *workload.Controllers) workload.Controller {
	s := workloads.Store
	c := &controller{s, workloads, index.Set[*store.Owner]{}, store.NewOwnerCache[*daemonSet](s)}
	store.Index(s, func(obj *appsv1.DaemonSet, in bool) { c.all.Include(s.OwnerOf(obj), in) })
	s.IndexChanges(kinds.Node, func(old, updated kinds.Object) {
		for _, ds := range c.sets {
			ds.touch(cmp.Or(updated, old).GetName())
		}
	})
	s.IndexPods(func(p *store.Pod, in bool) {
		if ds := c.sets[p.Owner]; ds != nil {
			ds.link(p, in)
		}
	})
	store.Watch(s, func(*v1.Node, bool) {
		for o := range c.all {
			workloads.Enqueue(o)
		}
	})
	return workload.Controller{
		Kinds: []*kinds.Kind{kinds.DaemonSet}, PerNode: true, Revisions: &revisionNaming,
		Sync: c.sync, WithStatus: c.withStatus, Stalled: c.stalled, Wanted: c.wanted,
	}
}

var revisionNaming = workload.RevisionNaming{
	Hash: func(template *v1.PodTemplateSpec, _ []byte, collisions int32) string {
		if collisions == 0 {
			return templatehash.Of(template, nil)
		}
		return templatehash.Of(template, &collisions)
	},
	HashLabel: workload.RevisionLabel,
	PodLabel:  func(revision *appsv1.ControllerRevision) string { return revision.Labels[workload.RevisionLabel] },
}

func (c *controller) sync(o *store.Owner) {
	ds := c.setOf(o)
	for _, name := range ds.urgent.Members() {
		if !c.syncNode(o, ds, name) {
			break
		}
	}
	if !ds.rolling {
		return
	}
	limits := cmp.Or(o.Object.(*appsv1.DaemonSet).Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	limit := limits.MaxUnavailable
	if ds.surges {
		limit = limits.MaxSurge
	}
	for ds.refresh(c.store); ds.disrupted < max(kube.Scaled(limit, ds.desired, kube.RoundUp), 1); ds.refresh(c.store) {
		name, ok := ds.replaceable.Min()
		switch {
		case !ok || c.store.Err() != nil:
			return
		case !ds.surges:
			c.store.DeletePod(ds.slots[name].outdated, nil)
		case !c.createPod(o, ds, name, nil):
			return
		}
	}
}

// syncNode does on one node what no rollout limit holds back, and reports whether it could.
func (c *controller) syncNode(o *store.Owner, ds *daemonSet, nodeName string) bool {
	state := ds.slots[nodeName].nodeState
	if state.missing {
		return c.createPod(o, ds, nodeName, state.surplus)
	}
	for _, p := range state.surplus {
		// A rejected surge pod stays while the next would be rejected too. It is the evidence that ends that loop.
		rejectedSurge := ds.surges && state.outdated != nil && p.Rejected && p.Object.Labels[workload.RevisionLabel] == ds.latest
		if !rejectedSurge || !c.workloads.HaltIfRejected(o, p.Object) {
			c.store.DeletePod(p, nil)
		}
	}
	return true
}

// createPod makes the pod for a node. Only if that is admitted does it delete those that it replaces.
func (c *controller) createPod(o *store.Owner, ds *daemonSet, nodeName string, replaced []*store.Pod) bool {
	factory := c.workloads.RevisionFactory(o, ds.latest, func() *v1.PodTemplateSpec { return ds.template })
	obj := factory.NewPod(factory.Meta)
	if obj == nil {
		return false
	}
	obj.Spec.Affinity = PinTo(nodeName, obj.Spec.Affinity)
	for _, p := range replaced {
		c.store.DeletePod(p, nil)
	}
	c.store.AddPod(obj)
	return true
}

// setOf returns how a DaemonSet stands, with no stale node.
func (c *controller) setOf(o *store.Owner) *daemonSet {
	ds := c.sets[o]
	if ds == nil {
		ds = newDaemonSet(o.Object.(*appsv1.DaemonSet), c.workloads.Revisions(o, "").Latest)
		for n := range c.store.Nodes() {
			ds.touch(n.Name)
		}
		for _, p := range o.Pods {
			ds.link(p, true)
		}
		c.sets[o] = ds
	}
	ds.refresh(c.store)
	return ds
}
