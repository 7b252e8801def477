// Package capacity answers how many more pods of a workload fit.
package capacity

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
	"github.com/berth-sched/berth/internal/sim"
)

// A Result is how far a workload can grow.
type Result struct {
	// Verdict is Unknown, and More says nothing, if berth cannot place the workload's pods.
	Verdict   trial.Verdict `json:"verdict"`
	Workload  string        `json:"workload"`
	Namespace string        `json:"namespace"`
	Running   int           `json:"running"`
	More      int           `json:"more"`
	// AtLeast means that more may fit than were counted.
	AtLeast bool `json:"atLeast,omitempty"`
	// MaxReplicas is where the workload's HorizontalPodAutoscaler stops, if it has one. More takes no heed of it.
	MaxReplicas int32 `json:"maxReplicas,omitempty"`
	// Failing counts the pods that have their room and do not run, as by crashing. Failure says why, for one of them.
	Failing int    `json:"failing,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Message is what Kubernetes says about the first pod too many. Cause says what runs out.
	Message string   `json:"message"`
	Cause   string   `json:"cause"`
	Details []string `json:"details,omitempty"`
	// Reason is the cause as a value. It is zero for a DaemonSet that is not stuck.
	Reason cause.Cause `json:"-"`
	// Nodes is where the new pods would go, the most first.
	Nodes []Share `json:"nodes"`
	// Growth is the nodes that pools would add for them, and Pools says why each adds no more.
	trial.Growth
	Pools []explain.PoolRefusal `json:"pools,omitempty"`
	// Devices are those of the cluster as it is, if the workload needs any.
	Devices []devices.Count `json:"devices,omitempty"`
	// Unjudged and Warnings are those that the growth brought.
	Unjudged []trial.Unjudged `json:"unjudged"`
	Warnings []sim.Warning    `json:"-"`
}

// A Share is the new pods on one node.
type Share struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitempty"`
	More int    `json:"more"`
}

// Of grows a workload until a pod is stuck. It preempts no pod.
func Of(ctx context.Context, c *sim.Cluster, ref kube.Ref) (Result, error) {
	_, w, err := lookup.Workload(c, ref)
	if err != nil {
		return Result{}, err
	}
	result := Result{Verdict: trial.Yes, Workload: w.String(), Namespace: w.Namespace, Running: w.Running, Nodes: []Share{}}
	if spec := podspec.Of(w.Object); spec != nil && c.Engine().NeedsDevices(&v1.Pod{Spec: *spec}) || slices.ContainsFunc(w.Pods(), c.Engine().NeedsDevices) {
		result.Devices = c.Devices()
	}
	result.MaxReplicas = maxReplicas(c.AutoscalersOf(w))
	g := newGrowth(c, w)
	defer g.trial.Rollback()
	if failing := g.failing(w); len(failing) > 0 {
		result.Failing, result.Failure = len(failing), c.WhyWaiting(failing[0]).Message
	}
	p := g.problemOf(w)
	switch {
	case p != nil && p.Outcome == problem.Unsupported:
		return result.unknown(w.Ref, p), nil
	case p != nil && p.MayGetNode():
		result = result.unknown(w.Ref, p)
		result.Unjudged, result.Pools = []trial.Unjudged{trial.OfUnsupported(c, p.Pod)}, explain.PoolRefusals(p.Pools)
		return result, nil
	case p != nil:
		result.Message, result.Reason, result.Pools = p.Message, cause.Of(p), explain.PoolRefusals(p.Pools)
		_, result.Details = result.Reason.Sentences()
		result.Cause = phrase.Sentence("the workload is stuck already: " + result.Reason.Clause)
		return result, nil
	case w.Kind == kinds.DaemonSet.Name:
		result.Cause = "A DaemonSet has one pod for each node that suits it, and grows only with the nodes."
		result.Message = result.Cause
		return result, nil
	}

	defer c.Engine().SuspendPreemption()()
	if p, err = g.growUntilStuck(ctx); err != nil {
		return Result{}, err
	}
	if p != nil && p.Outcome == problem.Unsupported {
		return result.unknown(w.Ref, p), nil
	}
	result.Warnings, result.Unjudged = g.trial.Notes()
	if result.Growth, result.AtLeast = trial.GrowthOf(g.trial.Added()), p == nil || p.MayGetNode(); p == nil {
		result.Cause = g.whyCountingStopped()
		result.Message = result.Cause
	} else {
		result.Message, result.Reason, result.Pools = p.Message, cause.Of(p), explain.PoolRefusals(p.Pools)
		result.Cause, result.Details = result.Reason.Sentences()
	}
	if p != nil && p.MayGetNode() {
		result.Unjudged = append(result.Unjudged, trial.OfUnsupported(c, p.Pod))
	}
	for _, name := range slices.Sorted(maps.Keys(g.placed)) {
		if n := g.placed[name]; n > 0 {
			result.More += n
			result.Nodes = append(result.Nodes, Share{Name: name, Zone: lookup.Get[*v1.Node](c, "", name).Labels[v1.LabelTopologyZone], More: n})
		}
	}
	slices.SortStableFunc(result.Nodes, func(a, b Share) int { return cmp.Compare(b.More, a.More) })
	return result, nil
}

// unknown is the result for a workload whose pod is Unsupported.
func (r Result) unknown(ref kube.Ref, p *problem.Problem) Result {
	r.Verdict, r.Message, r.Reason = trial.Unknown, p.Message, cause.Of(p)
	r.Cause = phrase.Sentence(r.Reason.Clause)
	r.Unjudged = []trial.Unjudged{trial.NotJudged(sim.Unjudged{Ref: ref, Reason: p.Message})}
	return r
}
