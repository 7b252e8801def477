package scheduling

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A gangMark is a label or annotation that hands pods to a tool which starts all of a group or none. Only its key is
// read, since a snapshot digests the values of annotations.
type gangMark struct {
	tool, key string
	// ofWorkloads means that the tool reads it on a workload too, and not only on pods.
	ofWorkloads bool
}

var kueueQueue = gangMark{tool: "Kueue", key: "kueue.x-k8s.io/queue-name", ofWorkloads: true}

var gangMarks = []gangMark{
	{tool: "coscheduling", key: "scheduling.x-k8s.io/pod-group"},
	{tool: "coscheduling", key: "pod-group.scheduling.sigs.k8s.io"},
	{tool: "coscheduling", key: "pod-group.scheduling.sigs.k8s.io/name"},
	{tool: "Volcano", key: "scheduling.k8s.io/group-name"},
	{tool: "Volcano", key: "scheduling.volcano.sh/group-name"},
	{tool: "Volcano", key: "scheduling.volcano.sh/group-min-member", ofWorkloads: true},
	{tool: "Kueue", key: "kueue.x-k8s.io/pod-group-name"},
	kueueQueue,
}

func (m gangMark) isOn(obj kinds.Object) bool {
	_, labelled := obj.GetLabels()[m.key]
	_, annotated := obj.GetAnnotations()[m.key]
	return labelled || annotated
}

// noteGangs says of the pods that are about to be tried which belong to a gang. Another scheduler's are Unsupported anyway.
func (s *Scheduler) noteGangs(pods []*store.Pod) {
	var last *store.Owner
	for _, p := range pods {
		// The pods that the simulation makes for one owner have the same marks.
		repeats := p.Owner != nil && p.Owner == last && !s.store.IsInput(p)
		if repeats || !p.Unscheduled() || s.held[p] != "" || !s.store.Engine.Serves(p.Object.Spec.SchedulerName) {
			continue
		}
		if !s.store.IsInput(p) {
			last = p.Owner
		}
		s.noteGang(p)
	}
}

func (s *Scheduler) noteGang(p *store.Pod) {
	owner := p.Root().Owner
	for _, mark := range gangMarks {
		if mark.isOn(p.Object) || mark.ofWorkloads && owner != nil && owner.Object != nil && mark.isOn(owner.Object) {
			ref := kube.RefOf(p.Object)
			if owner != nil {
				ref = owner.Ref
			}
			s.store.NotJudged(ref, fmt.Sprintf("it has %s, so %s may start all of its group or none; berth places each pod alone", mark.key, mark.tool))
			return
		}
	}
}

// noteQueuedJob covers a new Job that is written as suspended for Kueue to resume, and so makes no pod here.
// One from a cluster has a condition that says that it is suspended.
func (s *Scheduler) noteQueuedJob(old, updated kinds.Object) {
	job, exists := updated.(*batchv1.Job)
	if exists && old == nil && ptr.Deref(job.Spec.Suspend, false) && len(job.Status.Conditions) == 0 && kueueQueue.isOn(job) {
		s.store.NotJudged(kube.RefOf(job), fmt.Sprintf("it has %s, so Kueue resumes it when its queue has room; berth leaves it suspended", kueueQueue.key))
	}
}
