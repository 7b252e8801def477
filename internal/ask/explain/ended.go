package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// RequestUsage is the action that raises an evicted pod's requests to what it was using.
const RequestUsage fix.Action = "RequestUsage"

// explainFinished tells why a pod has ended, and what would help if its kubelet ended it.
func (e *Explainer) explainFinished(ctx context.Context, w sim.Workload, pod *v1.Pod) (Diagnosis, error) {
	d := about(w.Ref, pod)
	d.Message = pod.Status.Message
	if kubelet.RejectionOf(pod) != nil {
		p := e.finder.OfRejectedPod(w, pod)
		d.Outcome, d.Reason, d.Origins = p.Outcome, cause.Of(p), cause.Origins(p)
		d.addNodes(p.Fit)
		d.lead(d.Reason.Clause, slices.Concat(d.Reason.Details, pressureNow(e.finder.Nodes.Get(d.Node)), []string{successionClause(w)})...)
		return d, e.addFixesForSuccessor(ctx, &d, w, pod)
	}
	eviction := kubelet.EvictionOf(pod)
	if eviction == nil {
		d.Outcome = problem.Finished
		d.lead(fmt.Sprintf("the pod has ended (%s), and holds no room", cmp.Or(pod.Status.Reason, string(pod.Status.Phase))))
		return d, nil
	}
	d.Outcome, d.Reason = problem.Evicted, cause.OfEndedPod(pod)
	d.lead(d.Reason.Clause, slices.Concat(d.Reason.Details, pressureNow(e.finder.Nodes.Get(d.Node)), []string{successionClause(w)})...)
	p := &problem.Problem{Finder: e.finder, Workload: w, Pod: pod, Outcome: problem.Evicted}
	return d, e.addGivenFixes(ctx, &d, p, usageCandidates(p, eviction))
}

func successionClause(w sim.Workload) string {
	switch {
	case w.Kind == kinds.Pod.Name:
		return "it has no controller, so nothing replaces it"
	case w.Wanted == 0:
		return "it holds no room, and stays listed until it is deleted"
	}
	return fmt.Sprintf("it holds no room, and %s now runs %d of %s", phrase.Object(w.Ref), w.Running, phrase.Count(w.Wanted, "pod"))
}

func pressureNow(node *v1.Node) (clauses []string) {
	for _, kind := range []v1.NodeConditionType{v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure} {
		if node != nil && kube.NodeCondition(node, kind, v1.ConditionFalse) == v1.ConditionTrue {
			clauses = append(clauses, fmt.Sprintf("%s still reports %s", node.Name, kind))
		}
	}
	return clauses
}

// addFixesForSuccessor gives a rejected pod the fixes of whatever takes its place, if that is stuck too. A pod that
// has failed never starts, so a change can be proven only on its successor.
func (e *Explainer) addFixesForSuccessor(ctx context.Context, d *Diagnosis, w sim.Workload, pod *v1.Pod) error {
	if kube.IsMirror(pod) {
		return nil
	}
	after := e
	if w.Kind == kinds.Pod.Name {
		t := trial.Begin(e.cluster)
		defer t.Rollback()
		result, err := t.Do(ctx, "replace", func(c step.Cluster) error {
			again := podspec.AsWritten(pod)
			again.SetNamespace(pod.Namespace)
			err := c.Delete(pod, metav1.DeleteOptions{})
			c.Wait(0)
			return errors.Join(err, c.Create(again))
		})
		if err != nil {
			return err
		}
		if len(result.Refusals) > 0 {
			d.addDetails(fmt.Sprintf("it could not be created again as it is: %v", result.Refusals[0]))
			return nil
		}
		after, w = New(e.cluster, e.options), lookup.Again(e.cluster, w)
	}
	p := after.finder.OfWorkload(w)
	if p == nil {
		if !kubelet.IsChecked(pod.Status.Reason) {
			d.addDetails("it is not known whether a new pod would pass, because berth does not play this check of a kubelet's")
		} else if w.Kind == kinds.Pod.Name && w.Running > 0 {
			d.addDetails("it would be admitted today, so delete it and create it again")
		}
		return nil
	}
	successor, err := after.diagnose(ctx, p, withFixes)
	if d.Fixes, d.Tried = successor.Fixes, successor.Tried; p.Pod == nil || p.Pod.Status.Reason != pod.Status.Reason {
		d.addDetails("the fixes are for what stops a new pod today: " + successor.Reason.Clause)
	}
	return err
}

// usageCandidates proposes requests with a margin above what the containers were using.
func usageCandidates(p *problem.Problem, eviction *kubelet.Eviction) []fix.Candidate {
	const unit = 64 << 20
	name, spec := eviction.Resource, podspec.Of(p.Workload.Object)
	if !remakesPods(p.Workload) || name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage {
		return nil
	}
	raised := map[string]int64{}
	var parts []string
	for c := range kube.Containers(spec) {
		i := slices.IndexFunc(eviction.Excess, func(u kubelet.Usage) bool { return u.Container == c.Name })
		if i < 0 || eviction.Excess[i].Amount.Cmp(c.Resources.Requests[name]) <= 0 {
			continue
		}
		used := eviction.Excess[i].Amount.Value()
		raised[c.Name] = (used + used/10 + unit - 1) / unit * unit
		if limit, has := c.Resources.Limits[name]; has {
			raised[c.Name] = min(raised[c.Name], limit.Value())
		}
		parts = append(parts, fmt.Sprintf("container %s to %s", c.Name, podspec.Quantity(name, raised[c.Name])))
	}
	if len(parts) == 0 {
		return nil
	}
	return []fix.Candidate{fix.EditPod(p, RequestUsage.On(string(name)), fix.CostTune,
		fmt.Sprintf("raise the %s request of %s, to cover what it was using", name, phrase.Series(parts, "and")),
		fix.Loses("that much room on the nodes; berth has seen the pods placed, and cannot know what they will use"),
		func(spec *v1.PodSpec) {
			for c := range kube.Containers(spec) {
				if amount, has := raised[c.Name]; has {
					requests := v1.ResourceList{name: *podspec.Quantity(name, amount)}
					kube.FillResources(&requests, c.Resources.Requests)
					c.Resources.Requests = requests
				}
			}
		})}
}

// remakesPods reports whether an edit of a workload gives it new pods at once, so that a trial shows whether they fit.
func remakesPods(w sim.Workload) bool {
	switch obj := w.Object.(type) {
	case *v1.Pod:
		return !kube.IsMirror(obj)
	case *batchv1.Job:
		return w.Wanted > 0
	case *appsv1.Deployment:
		return w.Wanted > 0 && !obj.Spec.Paused
	case *appsv1.StatefulSet:
		update := obj.Spec.UpdateStrategy
		return w.Wanted > 0 && update.Type != appsv1.OnDeleteStatefulSetStrategyType && (update.RollingUpdate == nil || ptr.Deref(update.RollingUpdate.Partition, 0) == 0)
	case *appsv1.DaemonSet:
		return w.Wanted > 0 && obj.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
	}
	return false
}

// endedClauses points to the pods of a workload that their kubelets have failed.
func endedClauses(w sim.Workload) []string {
	ended := lists.Filter(w.Pods(), func(pod *v1.Pod) bool { return kubelet.RejectionOf(pod) != nil || kubelet.EvictionOf(pod) != nil })
	if len(ended) == 0 {
		return nil
	}
	last := ended[len(ended)-1]
	return []string{fmt.Sprintf("a kubelet has rejected or evicted %s; name %s (%s on %s) to see why",
		phrase.Count(len(ended), "earlier pod"), last.Name, last.Status.Reason, last.Spec.NodeName)}
}

// Rejected diagnoses the bare pods that a kubelet had rejected before the input was taken, one for each reason.
// Nothing replaces them, and Stuck does not know of them, since they are no fault of a plan's.
func (e *Explainer) Rejected(ctx context.Context) (diagnoses []Diagnosis, err error) {
	pods := e.cluster.PodsWhere(func(pod *v1.Pod) bool {
		return kubelet.RejectionOf(pod) != nil && e.cluster.WorkloadRef(pod).Kind == kinds.Pod.Name && e.finder.WorkloadOf(pod).Wanted == 0
	})
	for _, like := range lists.GroupBy(pods, func(pod *v1.Pod) string { return pod.Status.Reason }) {
		d, err := e.explainFinished(ctx, e.finder.WorkloadOf(like[0]), like[0])
		if err != nil {
			return nil, err
		}
		if len(like) > 1 {
			d.addDetails("the same reason stopped " + phrase.Some(podspec.Names(like[1:])))
		}
		diagnoses = append(diagnoses, d)
	}
	return diagnoses, nil
}

// explainEvicted tells what became of a pod that was evicted and is gone.
func (e *Explainer) explainEvicted(ref kube.Ref) (Diagnosis, bool) {
	d, found := e.finder.LastDecision(ref.Namespace, ref.Name)
	if ref.Kind != kinds.Pod.Name || !found || d.Outcome != sim.Evicted {
		return Diagnosis{}, false
	}
	result := about(ref, nil)
	result.Pod, result.Workload, result.Outcome = ref.Namespace+"/"+ref.Name, d.Workload.String(), problem.Evicted
	result.Node, result.Message = d.Node, d.Message
	result.lead(fmt.Sprintf("the pod was evicted from %s (%s), and is gone", d.Node, d.Reason))
	return result, true
}
