// Package problem picks what to explain about a workload or a step that is stuck, and gathers the facts about it.
package problem

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// An Outcome is the state of a pod, or the way in which a workload is stuck without one.
type Outcome string

// The outcomes. Those that a plan has too mean the same here.
const (
	Scheduled   = Outcome(sim.Scheduled)
	Pending     = Outcome(sim.Pending)
	NotStarted  = Outcome(sim.NotStarted)
	Unsupported = Outcome(sim.Unsupported)
	Evicted     = Outcome(sim.Evicted)
	NotCreated  = Outcome(sim.NotCreated)
	NotReady    = Outcome(sim.NotReady)
	Stalled     = Outcome(sim.Stalled)
	Loop        = Outcome(sim.Loop)
	Stranded    = Outcome(sim.Stranded)
	JobFailed   = Outcome(sim.JobFailed)
	StepRefused = Outcome(sim.StepRefused)
	// NotEvicted is a pod that holds up a drain.
	NotEvicted Outcome = "NotEvicted"
	// Finished is a pod that has succeeded or failed.
	Finished Outcome = "Finished"
	// Idle is a workload that has no pod and wants none.
	Idle Outcome = "Idle"
)

// A Problem is one thing to explain and fix. It is valid only while the cluster stays as it is.
type Problem struct {
	Finder
	Workload sim.Workload // zero for a refused step that concerns none
	Pod      *v1.Pod      // nil if none was created
	Outcome  Outcome
	Message  string // what Kubernetes says
	Fit      *Fit   // for a pod that waits, or that its kubelet rejected
	Err      error  // admission's or kubectl's refusal
	Step     string // the command line that was refused
	// Pools say why each adds no node for a pod that waits.
	Pools []sim.PoolRefusal
	// Leaving is how many more pods need a place like this one's before a drain can end.
	Leaving int

	// Worked out when first needed.
	outdated  map[string]bool // by revision
	podLabels *labelindex.Pods
}

// IsDaemon reports whether the workload is a DaemonSet.
func (p *Problem) IsDaemon() bool { return p.Workload.Kind == kinds.DaemonSet.Name }

// IsHook reports whether the workload is a hook of Helm or Argo CD.
func (p *Problem) IsHook() bool {
	return p.Workload.Object != nil && kube.IsHook(p.Workload.Object.GetAnnotations())
}

// Target is the object to edit so as to change the pod.
func (p *Problem) Target() kube.Ref {
	if p.Workload.Object == nil && p.Pod != nil {
		return kube.RefOf(p.Pod)
	}
	return p.Workload.Ref
}

// PodLabels indexes the labels of the cluster's pods.
func (p *Problem) PodLabels() *labelindex.Pods {
	if p.podLabels == nil {
		p.podLabels = labelindex.OfPods(p.Cluster.SamplePods())
	}
	return p.podLabels
}

// IsOutdated reports whether one of the workload's pods was made from an earlier template.
func (p *Problem) IsOutdated(pod *v1.Pod) bool {
	revision := podspec.Revision(pod)
	old, known := p.outdated[revision]
	if known || revision == "" || p.Workload.Object == nil {
		return old
	}
	if deployment, ok := p.Workload.Object.(*appsv1.Deployment); ok {
		if set := lookup.Get[*appsv1.ReplicaSet](p.Cluster, pod.Namespace, metav1.GetControllerOfNoCopy(pod).Name); set != nil {
			template := set.Spec.Template.DeepCopy()
			delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
			old = !equality.Semantic.DeepEqual(template, &deployment.Spec.Template)
		}
	} else {
		history := lists.Filter(lookup.List[*appsv1.ControllerRevision](p.Cluster, pod.Namespace), func(r *appsv1.ControllerRevision) bool {
			return metav1.IsControlledBy(r, p.Workload.Object)
		})
		if len(history) > 0 {
			latest := slices.MaxFunc(history, func(a, b *appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
			old = latest.Name != revision && latest.Name != p.Workload.Name+"-"+revision
		}
	}
	if p.outdated == nil {
		p.outdated = map[string]bool{}
	}
	p.outdated[revision] = old
	return old
}

// OldPods returns the workload's running pods of earlier revisions.
func (p *Problem) OldPods() []*v1.Pod {
	if p.Workload.Object == nil {
		return nil
	}
	return lists.Filter(p.Workload.Pods(), func(pod *v1.Pod) bool { return kube.IsRunning(pod) && p.IsOutdated(pod) })
}

// IsOldPod reports whether a pod, which may be of any workload, is one of this workload's outdated ones.
func (p *Problem) IsOldPod(pod *v1.Pod) bool {
	return p.WorkloadOf(pod).Ref == p.Workload.Ref && p.IsOutdated(pod)
}
