package simulate

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/manifest"
)

// A Baseline is what was stuck in a cluster before anything was applied to it, or would have got
// stuck if nothing had been. A nil one holds nothing.
type Baseline struct {
	waiting  map[lineage]int
	findings map[ailment]int
}

// A lineage is the pods that one controller makes from one template, or a bare pod. A pod that
// replaces a stuck one is no news, and one of a new template is.
type lineage struct {
	owner    Ref
	revision string
}

type ailment struct {
	kind       FindingKind
	workload   Ref
	generation int64 // of a stalled workload, so that a rollout on top of a stalled one is news
}

// NewBaseline simulates the facts among the inputs by themselves.
func NewBaseline(ctx context.Context, opts Options, inputs []*manifest.Object) (*Baseline, error) {
	facts := slices.DeleteFunc(slices.Clone(inputs), func(input *manifest.Object) bool { return !input.Fact })
	c := New(Options{Engine: opts.Engine})
	if _, err := c.Load(ctx, facts); err != nil {
		return nil, err
	}
	b := &Baseline{waiting: c.countWaiting(), findings: map[ailment]int{}}
	inDump := map[lineage]int{}
	for _, fact := range facts {
		if obj, ok := fact.Object.(*v1.Pod); ok && (podState{obj: obj}).derive()&unstarted != 0 && obj.Spec.NodeName == "" {
			l := lineageOf(obj)
			inDump[l]++
			b.waiting[l] = max(b.waiting[l], inDump[l])
		}
	}
	for _, f := range c.Findings() {
		b.findings[c.ailmentOf(f)] += f.Count
	}
	return b, nil
}

func lineageOf(obj *v1.Pod) lineage {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
		return lineage{Ref{ref.Kind, obj.Namespace, ref.Name}, obj.Labels[revisionLabel]}
	}
	return lineage{owner: RefOf(obj)}
}

func (c *Cluster) countWaiting() map[lineage]int {
	counts := map[lineage]int{}
	for p := range c.waiting {
		counts[lineageOf(p.obj)]++
	}
	return counts
}

func (c *Cluster) ailmentOf(f Finding) ailment {
	a := ailment{kind: f.Kind, workload: f.Workload}
	if w, ok := c.Workload(f.Workload); ok && w.Object != nil && f.Kind == Stalled {
		a.generation = w.Object.GetGeneration()
	}
	return a
}

// Excuses returns two tests of whether a waiting pod or a finding of c is no worse than the baseline.
func (b *Baseline) Excuses(c *Cluster) (waiting func(Decision) bool, finding func(Finding) bool) {
	if b == nil {
		return func(Decision) bool { return false }, func(Finding) bool { return false }
	}
	counts := c.countWaiting()
	waiting = func(d Decision) bool {
		l := lineageOf(c.pods.get(key{d.Namespace, d.Pod}).obj)
		return counts[l] <= b.waiting[l]
	}
	finding = func(f Finding) bool {
		before, known := b.findings[c.ailmentOf(f)]
		return known && f.Kind != StepRefused && f.Count <= before
	}
	return waiting, finding
}
