package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Workload is what pods are reported under: a Deployment and not its ReplicaSets, any other
// controller, even one that the cluster does not hold, or a pod that has none, whose kind is Pod.
type Workload struct {
	kube.Ref
	// Object is nil if the cluster does not hold it, or no longer does.
	Object kinds.Object
	// Wanted is how many pods it should have. Running may exceed it during a rollout.
	Wanted, Running, Waiting int

	root store.Root
}

func (c *Cluster) workloadOf(root store.Root) Workload {
	counts := root.Counts()
	w := Workload{Running: counts.Running, Waiting: counts.Unstarted, root: root}
	if o := root.Owner; o != nil {
		w.Ref, w.Object, w.Wanted = o.Ref, o.Object, c.workloads.Wanted(o)
	} else if p := root.Pod; p.Object != nil {
		w.Ref, w.Object, w.Wanted = kube.RefOf(p.Object), p.Object, index.One(!p.Is(store.Finished) || p.Rejected)
	}
	return w
}

// Workloads returns every workload that the cluster holds or has pods of, by name.
func (c *Cluster) Workloads() []Workload {
	var workloads []Workload
	for o := range c.store.Owners() {
		if o.Parent == nil && o.Ref.Kind != kinds.Node.Name && (o.Object != nil || o.Active+o.Terminating+len(o.Children)+c.dump.Unreplaced(o) > 0) {
			workloads = append(workloads, c.workloadOf(store.Root{Owner: o}))
		}
	}
	for p := range c.store.Pods() {
		if root := p.Root(); root.Pod != nil && (!p.Is(store.Finished) || p.Rejected) {
			workloads = append(workloads, c.workloadOf(root))
		}
	}
	slices.SortFunc(workloads, compareWorkloads)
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
	o := c.dump.Absent(ref)
	if obj := c.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); obj != nil {
		o = c.store.OwnerOf(obj)
	}
	if o == nil {
		return Workload{}, false
	}
	return c.workloadOf(store.Root{Owner: o.Root()}), true
}

// WorkloadRef names the workload of one of the cluster's pods, without the work of counting its pods.
func (c *Cluster) WorkloadRef(obj *v1.Pod) kube.Ref {
	if o := c.store.PodOf(obj).Root().Owner; o != nil {
		return o.Ref
	}
	return kube.RefOf(obj)
}

// Pods returns a workload's present pods, finished and terminating ones too, oldest first.
func (w Workload) Pods() []*v1.Pod { return store.Objects(w.root.Pods()) }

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
