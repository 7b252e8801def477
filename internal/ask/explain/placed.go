package explain

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// explainPod is for a pod that does not wait.
func (e *Explainer) explainPod(ctx context.Context, w sim.Workload, pod *v1.Pod) (Diagnosis, error) {
	switch {
	case kube.IsFinished(pod):
		return e.explainFinished(ctx, w, pod)
	case kube.IsActive(pod):
		return e.explainRunning(w, pod), nil
	}
	d := about(w.Ref, pod)
	d.Outcome = problem.Evicted
	d.lead("the pod has been deleted, and stays Terminating until its kubelet answers")
	return d, nil
}

// explainWorkload is for a workload that is not stuck.
func (e *Explainer) explainWorkload(ctx context.Context, w sim.Workload) (d Diagnosis, err error) {
	running := lists.Filter(w.Pods(), kube.IsRunning)
	switch {
	case len(running) == 0:
		d = about(w.Ref, nil)
		d.Outcome = problem.Idle
		d.lead(phrase.Object(w.Ref) + " has no running pod, and none that waits")
	case len(running) == 1 || w.Kind == kinds.DaemonSet.Name:
		d = e.explainRunning(w, e.samplePod(running))
	default:
		d = e.explainReplicas(w, running)
	}
	if set, ok := w.Object.(*appsv1.DaemonSet); ok {
		skips := e.skipsOf(w, set)
		e.tellOfSkips(&d, w, skips)
		d.addDetails(slices.Concat(e.unsettledClauses(running), endedClauses(w))...)
		p := &problem.Problem{Finder: e.finder, Workload: w, Outcome: d.Outcome}
		return d, e.addGivenFixes(ctx, &d, p, reachCandidates(p, skips))
	}
	d.addDetails(endedClauses(w)...)
	return d, nil
}

// samplePod prefers a pod whose scores were recorded when it was placed.
func (e *Explainer) samplePod(running []*v1.Pod) *v1.Pod {
	return running[max(0, slices.IndexFunc(running, func(pod *v1.Pod) bool {
		_, recorded := e.options.Placements.find(pod)
		return recorded
	}))]
}

// addGivenFixes plays changes to a workload that is not stuck, and offers those that do no harm.
func (e *Explainer) addGivenFixes(ctx context.Context, d *Diagnosis, p *problem.Problem, candidates []fix.Candidate) error {
	found, err := search.Each(ctx, p, e.before, e.options.Options, candidates)
	d.Fixes, d.Tried = fixes(found, false), tried(found)
	return err
}

// About starts a diagnosis for a caller that has no simulation. The pod may be nil.
func About(workload kube.Ref, pod *v1.Pod) Diagnosis { return about(workload, pod) }

// lead sets the cause and the details from clauses.
func (d *Diagnosis) lead(clause string, details ...string) {
	d.Cause, d.Details = phrase.Sentence(clause), nil
	d.addDetails(details...)
}

func (d *Diagnosis) addDetails(clauses ...string) {
	for _, clause := range clauses {
		d.Details = append(d.Details, phrase.Sentence(clause))
	}
}
