// Package reported explains from what a cluster itself reports: statuses, conditions and events. It is for a user who
// may not read enough to simulate the cluster. It plays nothing, so it offers no fixes, and it draws no
// conclusion from the absence of an object whose kind could not be listed.
package reported

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Kinds are those that this package reads. It needs only the first.
var Kinds = []*kinds.Kind{
	kinds.Pod, kinds.Deployment, kinds.ReplicaSet, kinds.StatefulSet, kinds.DaemonSet, kinds.Job, kinds.ReplicationController,
	kinds.PersistentVolumeClaim, kinds.ResourceQuota,
}

// Input is what the user may read.
type Input struct {
	Objects []kinds.Object
	// Unlisted are the kinds of which there may be objects that Objects lacks.
	Unlisted []*kinds.Kind
	// Events returns those of a namespace. It is called at most once for each, and only where something is amiss.
	Events func(namespace string) []v1.Event
}

// A Cluster is an Input, indexed.
type Cluster struct {
	input     Input
	objects   map[kube.Ref]kinds.Object
	workloads map[kube.Ref]*workload
	quotas    map[string][]*v1.ResourceQuota      // by namespace
	events    map[string]map[types.UID][]v1.Event // by namespace and object, the latest first
}

// New indexes an input.
func New(input Input) *Cluster {
	c := &Cluster{
		input: input, objects: map[kube.Ref]kinds.Object{}, workloads: map[kube.Ref]*workload{},
		quotas: map[string][]*v1.ResourceQuota{}, events: map[string]map[types.UID][]v1.Event{},
	}
	for _, obj := range input.Objects {
		c.objects[kube.RefOf(obj)] = obj
	}
	for _, obj := range input.Objects {
		switch typed := obj.(type) {
		case *v1.ResourceQuota:
			c.quotas[typed.Namespace] = append(c.quotas[typed.Namespace], typed)
		case *v1.Pod:
			w := c.workloadOf(obj)
			w.pods = append(w.pods, typed)
		default:
			if kinds.Of(obj).IsWorkload() {
				w := c.workloadOf(obj)
				w.controllers = append(w.controllers, obj)
			}
		}
	}
	return c
}

// Stuck diagnoses each workload that reports a problem, in order of name. It groups those with one cause, most pods first.
func (c *Cluster) Stuck() (diagnoses []explain.Diagnosis, groups []explain.ProblemGroup) {
	diagnoses = []explain.Diagnosis{}
	for _, w := range c.sortedWorkloads() {
		if a, pod := c.troubleOf(w); a.outcome != "" {
			diagnoses = append(diagnoses, a.diagnosis(w, pod))
		}
	}
	causeOf := func(d explain.Diagnosis) string { return d.Cause }
	for _, like := range lists.GroupBy(diagnoses, causeOf) {
		g := explain.ProblemGroup{Example: like[0]}
		for _, d := range like {
			g.Members, g.Pods = append(g.Members, d.Ref), g.Pods+max(d.Count, 1)
		}
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b explain.ProblemGroup) int { return b.Pods - a.Pods })
	numbers := map[string]int{}
	for i := range groups {
		groups[i].Example.Group, numbers[causeOf(groups[i].Example)] = i+1, i+1
	}
	for i, d := range diagnoses {
		diagnoses[i].Group = numbers[causeOf(d)]
	}
	return diagnoses, groups
}

// Explain diagnoses a pod or a workload, and reports whether there is one of that name. The kind may be empty, or as a user spells it.
func (c *Cluster) Explain(ref kube.Ref) (explain.Diagnosis, bool) {
	pod, named := c.find(ref)
	if len(named) == 0 {
		return explain.Diagnosis{}, false
	}
	if pod != nil {
		return c.ofPod(pod).diagnosis(named[0], pod), true
	}
	for _, w := range named {
		if a, pod := c.troubleOf(w); a.outcome != "" {
			return a.diagnosis(w, pod), true
		}
	}
	w := named[max(0, slices.IndexFunc(named, func(w *workload) bool { return slices.ContainsFunc(w.pods, kube.IsRunning) }))]
	a, pod := ofHealthy(w)
	return a.diagnosis(w, pod), true
}

// find returns the pod that a ref names, if it names one, and the workloads.
func (c *Cluster) find(ref kube.Ref) (*v1.Pod, []*workload) {
	for _, kind := range Kinds {
		obj := c.objects[kube.Ref{Kind: kind.Name, Namespace: ref.Namespace, Name: ref.Name}]
		if obj != nil && cmp.Or(ref.Kind, kind.Name) == kind.Name && kinds.PodSpec(obj) != nil {
			pod, _ := obj.(*v1.Pod)
			return pod, []*workload{c.workloadOf(obj)}
		}
	}
	if w := c.workloads[ref]; w != nil {
		return nil, []*workload{w}
	}
	return nil, slices.DeleteFunc(c.sortedWorkloads(), func(w *workload) bool { return !ref.Names(w.Ref, w.object) })
}

func (c *Cluster) sortedWorkloads() []*workload {
	return slices.SortedFunc(maps.Values(c.workloads), func(a, b *workload) int { return a.Compare(b.Ref) })
}

// eventsOf returns an object's events, the latest first.
func (c *Cluster) eventsOf(obj kinds.Object) []v1.Event {
	namespace := obj.GetNamespace()
	if c.events[namespace] == nil {
		c.events[namespace] = map[types.UID][]v1.Event{}
		all := slices.Clone(c.input.Events(namespace))
		slices.Reverse(all) // Times are in whole seconds, and within one the names are in order of time.
		slices.SortStableFunc(all, func(a, b v1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
		for _, event := range all {
			c.events[namespace][event.InvolvedObject.UID] = append(c.events[namespace][event.InvolvedObject.UID], event)
		}
	}
	return c.events[namespace][obj.GetUID()]
}

// lastSeen allows for both of the APIs through which events are written.
func lastSeen(event v1.Event) time.Time {
	times := []time.Time{event.CreationTimestamp.Time, event.LastTimestamp.Time, event.EventTime.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// latestEvent returns an object's latest event of a reason, or nil.
func (c *Cluster) latestEvent(obj kinds.Object, reason string) *v1.Event {
	events := c.eventsOf(obj)
	if i := slices.IndexFunc(events, func(e v1.Event) bool { return e.Reason == reason }); i >= 0 {
		return &events[i]
	}
	return nil
}

// An account is what the cluster reports about a pod or a workload. Its clause and details are not yet sentences.
type account struct {
	outcome problem.Outcome
	clause  string
	details []string
	message string // Kubernetes' own
}

func (a account) diagnosis(w *workload, pod *v1.Pod) explain.Diagnosis {
	d := explain.About(w.Ref, pod)
	d.Outcome, d.Cause, d.Message = a.outcome, phrase.Sentence(a.clause), a.message
	for _, detail := range a.details {
		d.Details = append(d.Details, phrase.Sentence(detail))
	}
	if a.outcome != problem.Scheduled {
		d.Count = w.shortfall()
	}
	return d
}
