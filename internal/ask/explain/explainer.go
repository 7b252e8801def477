package explain

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// Options configure an Explainer.
type Options struct {
	search.Options
	// Placements, if the simulation was given its Record, has the scores of when pods were placed.
	Placements *Placements
	// Unlisted are the kinds that a live cluster would not list.
	Unlisted []*kinds.Kind
	// Progress, if set, is called before each problem of a long job.
	Progress func(done, total int)
	// Found, if set, is given each group of what is stuck as soon as it is explained. Its error ends the job.
	Found func(ProblemGroup) error
}

// An Explainer explains one settled state of a cluster, which nobody else may change meanwhile.
type Explainer struct {
	cluster *sim.Cluster
	options Options
	finder  problem.Finder
	before  *trial.Before
}

// New returns an Explainer for the cluster as it is now.
func New(c *sim.Cluster, options Options) *Explainer {
	return &Explainer{cluster: c, options: options, finder: problem.NewFinder(c), before: trial.Observe(c)}
}

// Explain diagnoses a pod, or the pod that says most about a workload.
func (e *Explainer) Explain(ctx context.Context, ref kube.Ref) (Diagnosis, error) {
	ref, w, err := lookup.Workload(e.cluster, ref)
	if err != nil {
		if d, ok := e.explainEvicted(ref); ok {
			return d, nil
		}
		return Diagnosis{}, err
	}
	var pod *v1.Pod
	if ref.Kind == kinds.Pod.Name {
		pod = lookup.Get[*v1.Pod](e.cluster, ref.Namespace, ref.Name)
	}
	var p *problem.Problem
	if pod != nil {
		p = e.finder.OfPod(w, pod)
	} else {
		p = e.finder.OfWorkload(w)
	}
	if p == nil {
		p = e.drainHeldUpBy(w, pod)
	}
	switch {
	case p == nil && pod != nil:
		return e.explainPod(ctx, w, pod)
	case p == nil:
		return e.explainWorkload(ctx, w)
	}
	var skips []skip
	if set, ok := w.Object.(*appsv1.DaemonSet); ok && pod == nil {
		skips = e.skipsOf(w, set)
	}
	d, err := e.diagnose(ctx, p, withFixes)
	for _, clause := range skipClauses(skips) {
		d.addDetails("it also leaves nodes out: " + clause)
	}
	return d, err
}

// drainHeldUpBy returns the last drain that a workload holds up, or that one of its pods does if pod is not nil.
func (e *Explainer) drainHeldUpBy(w sim.Workload, pod *v1.Pod) *problem.Problem {
	for _, f := range slices.Backward(e.before.Findings) {
		if f.Kind == sim.StepRefused {
			if p := e.finder.OfRefusal(f.Command, f.Err); p.Pod != nil && p.Workload.Ref == w.Ref && (pod == nil || pod == p.Pod) {
				return p
			}
		}
	}
	return nil
}

// A depth is how much of a diagnosis is worked out. Each has what those before it have.
type depth int

const (
	causeOnly depth = iota
	withNodes
	withFixes
)

func (e *Explainer) diagnose(ctx context.Context, p *problem.Problem, wanted depth) (Diagnosis, error) {
	if d, ok := e.withheld(p); ok {
		return d, nil
	}
	d := about(p.Workload.Ref, p.Pod)
	if p.Workload.IsRefusedPod() {
		d.Pod = p.Workload.Namespace + "/" + p.Workload.Name
	}
	d.Outcome, d.Message, d.Step, d.Count = p.Outcome, p.Message, p.Step, e.before.Shortfall[p.Workload.Ref]
	if p.Fit != nil && wanted >= withNodes {
		d.addNodes(p.Fit)
	}
	d.Origins, d.Reason, d.Pools = cause.Origins(p), cause.Of(p), PoolRefusals(p.Pools)
	var found search.Result
	if wanted == withFixes {
		var err error
		p.Peers = max(p.Peers, e.rivals(p))
		if found, err = search.Run(ctx, p, e.before, e.options.Options); err != nil {
			return Diagnosis{}, err
		}
	}
	d.Cause, d.Details = d.Reason.Sentences()
	d.Fixes, d.Tried = fixes(found, p.Workload.IsRefusedPod()), tried(found)
	d.found = found
	return d, ctx.Err()
}
