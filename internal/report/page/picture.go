package page

import (
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/sim"
)

// A Picture is where the pods are at one moment. It never changes, and shares with the one before it the views that
// are the same. The zero value is an empty cluster.
type Picture struct {
	nodes     map[string]shownNode
	workloads map[kube.Ref]*workloadView
	pods      map[types.NamespacedName]shownPod

	serial  int // of pictures
	colours int // that workloads have been given
}

type workloadView struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Colour    int    `json:"colour"`
	Wanted    int    `json:"wanted"`
	Running   int    `json:"running"`
	Ready     int    `json:"ready"`
	Short     bool   `json:"short,omitempty"`
	// Ended is set for a Job that has.
	Ended batchv1.JobConditionType `json:"ended,omitempty"`
	// Gone means that only pods which are ending, or have ended, are left of it.
	Gone bool `json:"gone,omitempty"`

	// exists means that the cluster has its object.
	exists bool
}

func workloadID(ref kube.Ref) string { return ref.Namespace + "/" + ref.Kind + "/" + ref.Name }

// Next returns the picture of a cluster that has changed since this one.
func (p *Picture) Next(c sim.State) *Picture {
	next := &Picture{
		nodes:     make(map[string]shownNode, len(p.nodes)),
		workloads: make(map[kube.Ref]*workloadView, len(p.workloads)),
		pods:      make(map[types.NamespacedName]shownPod, len(p.pods)),
		serial:    p.serial + 1, colours: p.colours,
	}
	for _, obj := range c.List(kinds.Node, "") {
		next.nodes[obj.GetName()] = p.nodes[obj.GetName()].next(c, obj.(*v1.Node))
	}
	for _, w := range c.Workloads() {
		// One that was deleted may still have pods, beside another that has taken its name.
		if next.workloads[w.Ref] == nil || w.Object != nil {
			next.addWorkload(p, w)
		}
	}
	for pod := range c.Pods() {
		next.addPod(p, c, pod)
	}
	return next
}

func (p *Picture) addWorkload(before *Picture, w sim.Workload) {
	view := workloadView{
		Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Wanted: w.Wanted, Running: w.Running, Ready: w.Ready, Short: digest.IsShort(w),
		Gone: w.Object == nil && w.Wanted+w.Running+w.Waiting == 0, exists: w.Object != nil,
	}
	if job, isJob := w.Object.(*batchv1.Job); isJob {
		view.Ended = kube.JobEnd(job)
	}
	old := before.workloads[w.Ref]
	if old != nil {
		view.ID, view.Colour = old.ID, old.Colour
	} else {
		view.ID, view.Colour = workloadID(w.Ref), p.colours
		p.colours++
	}
	p.workloads[w.Ref] = orSame(old, view)
}

func (p *Picture) addPod(before *Picture, c sim.State, pod *v1.Pod) {
	workload := c.WorkloadRef(pod)
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	old := before.pods[name]
	view := podView{Node: pod.Spec.NodeName, Since: before.serial}
	if old.view != nil && old.pod.UID == pod.UID {
		view.ID, view.Since = old.view.ID, old.view.Since
		if pod.DeletionTimestamp != nil {
			workload = old.workload // Its ReplicaSet may have gone before it.
		}
	}
	if p.workloads[workload] == nil {
		p.addWorkload(before, sim.Workload{Ref: workload})
	}
	if view.ID == "" {
		view.ID = name.String()
	}
	view.Workload = p.workloads[workload].ID
	view.State, view.Status = stateOf(c, pod)
	p.pods[name] = shownPod{pod, workload, orSame(old.view, view)}
}

// orSame returns the old view if the new one is no different.
func orSame[T comparable](old *T, view T) *T {
	if old != nil && *old == view {
		return old
	}
	return new(view)
}
