package diagnose

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A trouble is the thing to explain and mend. It is good only while the cluster stays as it is.
type trouble struct {
	*Doctor
	workload sim.Workload
	pod      *v1.Pod // nil if none was created
	outcome  Outcome
	message  string
	survey   *survey // for a pod that does not run
	err      error   // admission's or kubectl's refusal
	command  string  // the step that was refused

	// Worked out when first needed.
	revisions map[string]bool // whether each is outdated
	pods      *podIndex
}

// troubleOf returns what holds a workload up, or nil. A pod that waits says more than the
// rollout that waits for it, and the newest says more than those that are to be replaced.
func (d *Doctor) troubleOf(w sim.Workload) *trouble {
	if w.Waiting > 0 {
		t := &trouble{Doctor: d, workload: w}
		waiting := filter(w.Pods(), isWaiting)
		if current := filter(waiting, func(p *v1.Pod) bool { return !t.outdated(p) }); len(current) > 0 {
			waiting = current
		}
		return d.waitingTrouble(w, waiting[0])
	}
	findings := d.cluster.FindingsOf(w)
	if len(findings) == 0 {
		return nil
	}
	// A stall is the effect of any other finding.
	i := max(slices.IndexFunc(findings, func(f sim.Finding) bool { return f.Kind != sim.Stalled }), 0)
	return d.findingTrouble(w, findings[i])
}

// podTrouble returns what is wrong with one pod, or nil.
func (d *Doctor) podTrouble(w sim.Workload, pod *v1.Pod) *trouble {
	if isWaiting(pod) {
		return d.waitingTrouble(w, pod)
	}
	for _, f := range d.cluster.FindingsOf(w) {
		if f.Pod != nil && f.Pod.Name == pod.Name {
			return d.findingTrouble(w, f)
		}
	}
	return nil
}

func (d *Doctor) waitingTrouble(w sim.Workload, pod *v1.Pod) *trouble {
	why := d.cluster.WhyWaiting(pod)
	return &trouble{Doctor: d, workload: w, pod: pod, outcome: Outcome(why.Outcome), message: why.Message, survey: d.surveyOf(pod)}
}

func (d *Doctor) findingTrouble(w sim.Workload, f sim.Finding) *trouble {
	t := &trouble{Doctor: d, workload: w, pod: f.Pod, outcome: Outcome(f.Kind), message: f.Message, err: f.Err}
	if f.Pod != nil && f.Pod.Status.Phase == v1.PodFailed {
		t.survey = d.surveyOf(f.Pod)
	}
	return t
}

func isActive(pod *v1.Pod) bool { return !kube.IsFinished(pod) && pod.DeletionTimestamp == nil }

func isWaiting(pod *v1.Pod) bool {
	return isActive(pod) && (pod.Spec.NodeName == "" || pod.Status.Phase == v1.PodPending || pod.Status.Phase == "")
}

func isRunning(pod *v1.Pod) bool { return isActive(pod) && !isWaiting(pod) }

func (t *trouble) isDaemon() bool { return t.workload.Kind == kinds.DaemonSet.Name }

// subject is the object to edit so as to change the pod.
func (t *trouble) subject() kube.Ref {
	if t.workload.Object == nil && t.pod != nil {
		return kube.RefOf(t.pod)
	}
	return t.workload.Ref
}

// specOf returns the pod spec in a pod or a workload, or nil.
func specOf(obj kinds.Object) *v1.PodSpec {
	if pod, ok := obj.(*v1.Pod); ok {
		return &pod.Spec
	}
	if template := kinds.PodTemplate(obj); template != nil {
		return &template.Spec
	}
	return nil
}

func revisionOf(pod *v1.Pod) string {
	return cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.ControllerRevisionHashLabelKey])
}

// outdated reports whether one of the workload's pods was made from an earlier template.
func (t *trouble) outdated(pod *v1.Pod) bool {
	revision := revisionOf(pod)
	old, known := t.revisions[revision]
	if known || revision == "" || t.workload.Object == nil {
		return old
	}
	if deployment, ok := t.workload.Object.(*appsv1.Deployment); ok {
		if set := get[*appsv1.ReplicaSet](t.cluster, pod.Namespace, metav1.GetControllerOfNoCopy(pod).Name); set != nil {
			template := set.Spec.Template.DeepCopy()
			delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
			old = !equality.Semantic.DeepEqual(template, &deployment.Spec.Template)
		}
	} else {
		history := filter(list[*appsv1.ControllerRevision](t.cluster, pod.Namespace), func(r *appsv1.ControllerRevision) bool {
			return metav1.IsControlledBy(r, t.workload.Object)
		})
		if len(history) > 0 {
			latest := slices.MaxFunc(history, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
			old = latest.Name != revision && latest.Name != t.workload.Name+"-"+revision
		}
	}
	if t.revisions == nil {
		t.revisions = map[string]bool{}
	}
	t.revisions[revision] = old
	return old
}

// predecessors returns the workload's pods of earlier revisions that still hold their room.
func (t *trouble) predecessors() []*v1.Pod {
	if t.workload.Object == nil {
		return nil
	}
	return filter(t.workload.Pods(), func(p *v1.Pod) bool { return isRunning(p) && t.outdated(p) })
}

func (t *trouble) isPredecessor(pod *v1.Pod) bool {
	return t.workloadOf(pod).Ref == t.workload.Ref && t.outdated(pod)
}
