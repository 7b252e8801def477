package sim

import (
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/job"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Mirror follows a real cluster. It has no actors, so it holds only what it is told. It is not safe for concurrent use.
type Mirror struct {
	stored
	options engine.Options
	// removals are those since the store was made.
	removals int
}

// NewMirror returns the mirror of an empty cluster.
func NewMirror(options engine.Options) *Mirror {
	return &Mirror{stored: stored{store.New(engine.New(options), store.Limits{MaxEvents: math.MaxInt})}, options: options}
}

// Put takes an object as it now is. It may replace another of its name.
func (m *Mirror) Put(obj kinds.Object) {
	if old := m.Get(kinds.Of(obj), obj.GetNamespace(), obj.GetName()); old != nil && old.GetUID() != obj.GetUID() {
		m.Remove(kube.RefOf(old))
	}
	m.store.Put(obj)
	switch obj := obj.(type) {
	case *v1.Node:
		m.noteReach(m.store.Node(obj.Name).SortedPods()...)
	case *v1.Pod:
		m.noteReach(m.store.PodOf(obj))
	}
}

// noteReach keeps the pods of a node that is down or gone from counting as running.
func (m *Mirror) noteReach(pods ...*store.Pod) {
	for _, p := range pods {
		if unreachable := p.Node != nil && (p.Node.Down || !p.Node.Exists()); unreachable != p.Unreachable {
			m.store.SetPodState(p, store.PodState{Object: p.Object, Unreachable: unreachable})
		}
	}
}

// Remove takes away the object of this name, if there is one.
func (m *Mirror) Remove(ref kube.Ref) {
	switch obj := m.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name).(type) {
	case nil:
		return
	case *v1.Pod:
		m.store.RemovePod(m.store.PodOf(obj))
	case *v1.Node:
		m.store.Remove(obj)
		m.noteReach(m.store.Node(obj.Name).SortedPods()...)
	default:
		m.store.Remove(obj)
	}
	const leastRemovals = 1000
	if m.removals++; m.removals > leastRemovals+m.store.Total.All {
		m.renew()
	}
}

// renew moves to a new store. A store keeps a record of every owner and node that it has ever had, for its rollbacks.
func (m *Mirror) renew() {
	fresh := NewMirror(m.options)
	for _, kind := range kinds.All {
		for obj := range m.store.All(kind, "") {
			fresh.Put(obj)
		}
	}
	*m = *fresh
}

// Workloads returns every workload that the cluster holds or has pods of, by name.
func (m *Mirror) Workloads() []Workload {
	workloads := m.storedWorkloads(wantedByCluster, func(*store.Owner) int { return 0 })
	slices.SortFunc(workloads, compareWorkloads)
	return workloads
}

// wantedByCluster takes the word of the real controllers.
func wantedByCluster(o *store.Owner) int {
	switch obj := o.Object.(type) {
	case nil:
		if o.Deleted() {
			return 0
		}
		return o.Active + store.Sum(o.Children, (*store.Owner).Replicas)
	case *appsv1.DaemonSet:
		return int(obj.Status.DesiredNumberScheduled)
	case *batchv1.Job:
		return job.WantedPods(o, obj)
	}
	return o.Replicas()
}
