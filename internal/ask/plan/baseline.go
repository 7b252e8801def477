package plan

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

// A Baseline is what was stuck in a cluster before anything was applied to it, or would have got
// stuck if nothing had been. A nil one holds nothing.
type Baseline struct {
	waiting  map[podSource]int
	findings map[findingKey]int
	unjudged []trial.Unjudged
}

// A podSource is one template of one controller, or a bare pod. A pod that replaces a stuck one
// from the same template is not a new problem, and a stuck pod of a new template is.
type podSource struct {
	owner    kube.Ref
	revision string
}

// A findingKey is what a finding has in common with the same finding in the baseline.
type findingKey struct {
	kind       sim.FindingKind
	workload   kube.Ref
	generation int64 // of a stalled workload, so that a rollout on top of a stalled one is a new problem
}

// PlayFacts simulates the facts among the inputs by themselves.
func PlayFacts(ctx context.Context, opts sim.Options, inputs []*manifest.Object) (*sim.Cluster, sim.Result, error) {
	opts.BeforeBind = nil
	c := sim.New(opts)
	result, err := c.Load(ctx, slices.DeleteFunc(slices.Clone(inputs), func(input *manifest.Object) bool { return !input.Fact }))
	return c, result, err
}

// NewBaseline takes stock of the cluster that PlayFacts made of the inputs.
func NewBaseline(c *sim.Cluster, inputs []*manifest.Object) *Baseline {
	b := &Baseline{waiting: countWaiting(c), findings: map[findingKey]int{}, unjudged: trial.UnjudgedIn(c, nil)}
	inDump := map[podSource]int{}
	for _, input := range inputs {
		if obj, ok := input.Object.(*v1.Pod); ok && input.Fact && obj.Spec.NodeName == "" && obj.DeletionTimestamp == nil && !kube.IsFinished(obj) {
			source := sourceOf(obj)
			inDump[source]++
			b.waiting[source] = max(b.waiting[source], inDump[source])
		}
	}
	for _, f := range c.Findings() {
		b.findings[keyOf(c, f)] += f.Count
	}
	return b
}

func sourceOf(obj *v1.Pod) podSource {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return podSource{kube.Ref{Kind: ref.Kind, Namespace: obj.Namespace, Name: ref.Name}, obj.Labels[appsv1.ControllerRevisionHashLabelKey]}
	}
	return podSource{owner: kube.RefOf(obj)}
}

func countWaiting(c *sim.Cluster) map[podSource]int {
	counts := map[podSource]int{}
	for obj := range c.Unstarted() {
		counts[sourceOf(obj)]++
	}
	return counts
}

func keyOf(c *sim.Cluster, f sim.Finding) findingKey {
	key := findingKey{kind: f.Kind, workload: f.Workload}
	if w, ok := c.Workload(f.Workload); ok && w.Object != nil && f.Kind == sim.Stalled {
		key.generation = w.Object.GetGeneration()
	}
	return key
}

// markWaiting returns the waiting pods of c. Those of a source are preexisting if no more of them wait than in the baseline.
func (b *Baseline) markWaiting(c *sim.Cluster) []WaitingPod {
	var counts map[podSource]int
	if b != nil {
		counts = countWaiting(c)
	}
	decisions := c.Waiting()
	waiting := make([]WaitingPod, len(decisions))
	for i, d := range decisions {
		if waiting[i].Decision = d; b != nil {
			source := sourceOf(lookup.Get[*v1.Pod](c, d.Namespace, d.Pod))
			waiting[i].Preexisting, waiting[i].wasStuck = counts[source] <= b.waiting[source], b.waiting[source] > 0
		}
	}
	return waiting
}

// markFindings returns the findings of c. One is preexisting if the baseline has it for at least as many pods.
func (b *Baseline) markFindings(c *sim.Cluster) (findings []Finding) {
	for _, f := range c.Findings() {
		finding := Finding{Finding: f, Unsure: trial.RestsOnUnsupported(c, f)}
		if b != nil && f.Kind != sim.StepRefused {
			before, known := b.findings[keyOf(c, f)]
			finding.Preexisting, finding.wasStuck = known && f.Count <= before, known
		}
		findings = append(findings, finding)
	}
	return findings
}

// markUnjudged returns what is not judged. An entry is preexisting if neither a manifest nor a step brings it.
func (b *Baseline) markUnjudged(c *sim.Cluster, skipped []manifest.Skipped, waiting []WaitingPod) []trial.Unjudged {
	all := trial.UnjudgedIn(c, skipped)
	if b == nil {
		return all
	}
	old := map[trial.Unjudged]bool{}
	for _, u := range b.unjudged {
		old[u] = true
	}
	for _, s := range skipped {
		old[trial.OfSkipped(s)] = s.Fact
	}
	for _, s := range skipped {
		if !s.Fact {
			delete(old, trial.OfSkipped(s))
		}
	}
	for _, w := range waiting {
		if w.IsUnsure() && !w.Preexisting {
			delete(old, trial.OfUnsupported(c, lookup.Get[*v1.Pod](c, w.Namespace, w.Pod)))
		}
	}
	for i := range all {
		all[i].Preexisting = old[all[i]]
	}
	return all
}
