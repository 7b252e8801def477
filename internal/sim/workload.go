package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Workload is what people know pods by: a Deployment and not its ReplicaSets, any other
// controller, even one that the cluster does not hold, or a pod that has none, whose kind is Pod.
type Workload struct {
	kube.Ref
	// Object is nil if the cluster does not hold it, or no longer does.
	Object kinds.Object
	// Wanted is how many pods it should have. Running may exceed it during a rollout.
	Wanted, Running, Waiting int

	subject subject
}

// A subject is a root owner or a bare pod.
type subject struct {
	owner *owner
	pod   *pod
}

// subjectOf takes a pod and a copy of it, which may be of an earlier state.
func subjectOf(p, state *pod) subject {
	if state.owner == nil || kube.IsMirror(state.obj) {
		return subject{pod: p}
	}
	return subject{owner: state.owner.root()}
}

// family returns an owner and its ReplicaSets.
func (o *owner) family() []*owner { return append([]*owner{o}, o.children...) }

func (s subject) running() int {
	if s.owner == nil {
		return one(s.pod.is(running))
	}
	return s.owner.running + sumOf(s.owner.children, func(set *owner) int { return set.running })
}

func (c *Cluster) workload(s subject) Workload {
	w := Workload{Running: s.running(), subject: s}
	if p := s.pod; p != nil {
		if p.obj != nil {
			w.Ref, w.Object = kube.RefOf(p.obj), p.obj
		}
		w.Wanted, w.Waiting = one(p.is(active|terminating) || p.vetoed), one(p.is(unstarted))
		return w
	}
	o := s.owner
	w.Ref, w.Object = o.ref, o.obj
	w.Waiting = sumOf(o.family(), func(member *owner) int { return member.unstarted })
	w.Wanted = o.replicas()
	switch obj := o.obj.(type) {
	case *appsv1.DaemonSet:
		if obj.DeletionTimestamp == nil {
			w.Wanted = c.coverageOf(o, obj).desired
		}
	case *batchv1.Job:
		w.Wanted = o.jobWants(obj)
	case nil:
		if o.onNode != nil {
			w.Wanted = o.running + o.unstarted
		}
	}
	return w
}

// Workloads returns every workload that the cluster holds or has pods of, by name.
func (c *Cluster) Workloads() []Workload {
	var workloads []Workload
	for _, o := range c.owners {
		if o.parent == nil && o.ref.Kind != kinds.Node.Name && (o.obj != nil || o.active+o.terminating+len(o.children)+len(o.owed) > 0) {
			workloads = append(workloads, c.workload(subject{owner: o}))
		}
	}
	for p := range c.pods.in("") {
		if s := subjectOf(p, p); s.pod != nil && (!p.is(finished) || p.vetoed) {
			workloads = append(workloads, c.workload(s))
		}
	}
	slices.SortFunc(workloads, compareWorkloads)
	return workloads
}

func compareWorkloads(a, b Workload) int {
	if order := a.Compare(b.Ref); order != 0 {
		return order
	}
	return cmp.Compare(a.subject.born(), b.subject.born())
}

func (s subject) born() int {
	if s.owner != nil {
		return s.owner.born
	}
	return s.pod.born
}

// Workload returns the workload of a name, or that which a pod or a ReplicaSet of that name belongs to.
func (c *Cluster) Workload(ref kube.Ref) (Workload, bool) {
	if p := c.pods.get(key{ref.Namespace, ref.Name}); p != nil && ref.Kind == kinds.Pod.Name {
		return c.workload(subjectOf(p, p)), true
	}
	o := c.absent.byName[ref]
	if obj := c.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); obj != nil {
		o = c.owners[obj.GetUID()]
	} else if o != nil && o.seen {
		o = nil
	}
	if o == nil {
		return Workload{}, false
	}
	return c.workload(subject{owner: o.root()}), true
}

// WorkloadRef names the workload of one of the cluster's pods, without the work of counting its pods.
func (c *Cluster) WorkloadRef(obj *v1.Pod) kube.Ref {
	p := c.pods.get(keyOf(obj))
	if s := subjectOf(p, p); s.owner != nil {
		return s.owner.ref
	}
	return kube.RefOf(obj)
}

func (s subject) pods() []*pod {
	if s.owner == nil {
		return slices.DeleteFunc([]*pod{s.pod}, func(p *pod) bool { return p.obj == nil })
	}
	var pods []*pod
	for _, member := range s.owner.family() {
		pods = append(pods, member.pods...)
	}
	slices.SortFunc(pods, byBirth)
	return pods
}

// Pods returns a workload's present pods, finished and terminating ones too, oldest first.
func (w Workload) Pods() []*v1.Pod { return objectsOf(w.subject.pods()) }

// RunningOn counts a workload's running pods by node.
func (w Workload) RunningOn() map[string]int {
	counts := map[string]int{}
	for _, p := range w.subject.pods() {
		if p.is(running) {
			counts[p.node.name]++
		}
	}
	return counts
}
