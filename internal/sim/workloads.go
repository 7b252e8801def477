package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// A Workload is what pods are reported under: a Deployment and not its ReplicaSets, any other
// controller, even one that the cluster does not hold, or a pod that has none, whose kind is Pod.
type Workload struct {
	kube.Ref
	// Object is nil if the cluster does not hold it, or no longer does.
	Object kinds.Object
	// Wanted is how many pods it should have. Running may exceed it during a rollout.
	Wanted, Running, Waiting int
	// Ready is how many of the running pods are ready. Those of a Job all count.
	Ready int

	root    store.Root
	refused *refusedPod
}

func (c *Cluster) workloadOf(root store.Root) Workload { return newWorkload(root, c.workloads.Wanted) }

func newWorkload(root store.Root, wanted func(*store.Owner) int) Workload {
	counts := root.Counts()
	w := Workload{Running: counts.Running, Ready: readyIn(root, counts), Waiting: counts.Unstarted, root: root}
	if o := root.Owner; o != nil {
		w.Ref, w.Object, w.Wanted = o.Ref, o.Object, wanted(o)
	} else if p := root.Pod; p.Object != nil {
		w.Ref, w.Object, w.Wanted = kube.RefOf(p.Object), p.Object, index.One(!p.Is(store.Finished) || p.Rejected)
	}
	return w
}

func readyIn(root store.Root, counts store.PodCounts) int {
	if root.Owner != nil && root.Owner.Ref.Kind == kinds.Job.Name {
		return counts.Running
	}
	return counts.Ready
}

// Workloads returns every workload that the cluster holds or has pods of, by name.
func (c *Cluster) Workloads() []Workload {
	workloads := c.storedWorkloads(c.workloads.Wanted, c.dump.Unreplaced)
	for _, refused := range c.refusedPods {
		workloads = append(workloads, refused.workload())
	}
	slices.SortFunc(workloads, compareWorkloads)
	return workloads
}

// storedWorkloads also has those that the cluster knows only from pods which were not replaced.
func (c stored) storedWorkloads(wanted, unreplaced func(*store.Owner) int) (workloads []Workload) {
	for o := range c.store.Owners() {
		if o.Parent == nil && o.Ref.Kind != kinds.Node.Name && (o.Object != nil || o.Active+o.Terminating+len(o.Children)+unreplaced(o) > 0) {
			workloads = append(workloads, newWorkload(store.Root{Owner: o}, wanted))
		}
	}
	for p := range c.store.Pods() {
		if root := p.Root(); root.Pod != nil && (!p.Is(store.Finished) || p.Rejected) {
			workloads = append(workloads, newWorkload(root, wanted))
		}
	}
	return workloads
}

func compareWorkloads(a, b Workload) int {
	return cmp.Or(a.Compare(b.Ref), cmp.Compare(a.root.Order(), b.root.Order()))
}

// Workload returns the workload of a name, or that which a pod or a ReplicaSet of that name belongs to.
func (c *Cluster) Workload(ref kube.Ref) (Workload, bool) {
	if p := c.store.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kinds.Pod.Name {
		return c.workloadOf(p.Root()), true
	}
	if refused := c.refusedPods[store.Key{Namespace: ref.Namespace, Name: ref.Name}]; refused != nil && ref.Kind == kinds.Pod.Name {
		return refused.workload(), true
	}
	o := c.dump.Absent(ref)
	if obj := c.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); obj != nil {
		o = c.store.OwnerOf(obj)
	}
	if o == nil {
		return Workload{}, false
	}
	return c.workloadOf(store.Root{Owner: o.Root()}), true
}

// Pods returns a workload's present pods, finished and terminating ones too, oldest first.
func (w Workload) Pods() []*v1.Pod { return store.Objects(w.root.Pods()) }

// NewestPod returns the last of Pods. The workload must have one.
func (w Workload) NewestPod() *v1.Pod {
	if w.root.Owner == nil {
		return w.root.Pod.Object
	}
	var newest *store.Pod
	for _, o := range append([]*store.Owner{w.root.Owner}, w.root.Owner.Children...) {
		for _, p := range o.Pods {
			if newest == nil || store.ByOrder(p, newest) > 0 {
				newest = p
			}
		}
	}
	return newest.Object
}

// RunningOn counts a workload's running pods by node.
func (w Workload) RunningOn() map[string]int {
	counts := map[string]int{}
	for _, p := range w.root.Pods() {
		if p.Is(store.Running) {
			counts[p.Node.Name]++
		}
	}
	return counts
}

// Scalable returns the object whose replica count sets the workload's size: the workload itself or, if the
// cluster does not hold that, its largest ReplicaSet. It is nil if there is none.
func (w Workload) Scalable() kinds.Object {
	if kinds.SpecOf(w.Object).Replicas != nil {
		return w.Object
	}
	if o := w.root.Owner; o != nil && w.Object == nil && len(o.Children) > 0 {
		return slices.MaxFunc(o.Children, func(a, b *store.Owner) int {
			return cmp.Or(cmp.Compare(a.Replicas(), b.Replicas()), workload.ReplicaSetsByAge(a, b))
		}).Object
	}
	return nil
}
