package trial

import (
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// Shortfall is how many more of a workload's pods ought to be running.
func Shortfall(w sim.Workload) int { return max(w.Wanted-w.Running, w.Waiting) }

// HeldBack counts a workload's pods that wait, or that admission refuses. It is less than the
// shortfall for a StatefulSet that has yet to create some.
func HeldBack(c *sim.Cluster, w sim.Workload) int {
	held := w.Waiting
	for _, f := range c.FindingsOf(w) {
		if f.Kind == sim.NotCreated {
			held += f.Count
		}
	}
	return held
}

// Before is what was wrong in a cluster before any trial, and so is no trial's fault.
type Before struct {
	Findings []sim.Finding
	Unjudged map[Unjudged]bool
	// Stuck has the workloads with a waiting pod or a finding, in order of name.
	Stuck               []sim.Workload
	Shortfall, HeldBack map[kube.Ref]int
}

// Observe notes what is wrong in a cluster now.
func Observe(c *sim.Cluster) *Before {
	b := &Before{Findings: c.Findings(), Shortfall: map[kube.Ref]int{}, HeldBack: map[kube.Ref]int{}}
	b.Unjudged = map[Unjudged]bool{}
	for _, note := range c.Unjudged() {
		b.Unjudged[NotJudged(note)] = true
	}
	hasFinding := map[kube.Ref]bool{}
	for _, f := range b.Findings {
		hasFinding[f.Workload] = true
	}
	for _, w := range c.Workloads() {
		if n := Shortfall(w); n > 0 {
			b.Shortfall[w.Ref] = n
		}
		if w.Waiting > 0 || hasFinding[w.Ref] {
			b.Stuck, b.HeldBack[w.Ref] = append(b.Stuck, w), HeldBack(c, w)
		}
	}
	return b
}

// StuckPods counts the pods that some workloads lack, or have waiting.
func (b *Before) StuckPods(refs ...kube.Ref) (pods int) {
	for _, ref := range refs {
		pods += max(b.Shortfall[ref], b.HeldBack[ref])
	}
	return pods
}

// Intent is what a trial's steps do on purpose, which does not count as harm.
type Intent struct {
	// Subject is a workload that the caller judges for itself.
	Subject kube.Ref
	// Replaced were deleted and created again under the same name.
	Replaced []kube.Ref
	// DeletesBarePods is for a drain, which deletes them only if it is told to.
	DeletesBarePods bool
}

// Harmed returns the workloads that the steps have left with fewer pods running or more held back, in order of name.
// It looks only at those whose pods the steps touched.
func (t *Trial) Harmed(before *Before, intent Intent) (harmed []kube.Ref) {
	// Each has its Before from the first step that touched it, and the rest from the last.
	changes := map[kube.Ref]sim.Change{}
	for _, result := range t.results {
		for _, change := range result.Changes {
			if earlier, seen := changes[change.Ref]; seen {
				change.Before = earlier.Before
			}
			changes[change.Ref] = change
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(changes), kube.Ref.Compare) {
		if ref != intent.Subject && t.isWorseOff(changes[ref], before, intent) {
			harmed = append(harmed, ref)
		}
	}
	return harmed
}

func (t *Trial) isWorseOff(change sim.Change, before *Before, intent Intent) bool {
	now := change.Workload
	if slices.Contains(intent.Replaced, change.Ref) {
		now, _ = t.cluster.Workload(change.Ref)
	} else if change.Kind == kinds.Pod.Name && !intent.DeletesBarePods && now.Running < change.Before {
		return true // A deleted bare pod wants nothing, so it has no shortfall, but it is gone for good.
	}
	return Shortfall(now) > before.Shortfall[change.Ref] || HeldBack(t.cluster, now) > before.HeldBack[change.Ref]
}

// NewlyStuck returns the workloads that have a new or larger finding. It catches harm that moves no pod, such as
// a quota that now refuses another workload. It looks at the whole cluster, so it costs more than Harmed.
func (t *Trial) NewlyStuck(before *Before, intent Intent) (stuck []kube.Ref) {
	for _, f := range t.cluster.Findings() {
		known := func(old sim.Finding) bool {
			return old.Kind == f.Kind && old.Workload == f.Workload && old.Count >= f.Count
		}
		if f.Kind != sim.StepRefused && f.Workload != intent.Subject && !slices.ContainsFunc(before.Findings, known) {
			stuck = append(stuck, f.Workload)
		}
	}
	return stuck
}

// NewlyUnjudged returns a guess on which the steps' result rests, and that the cluster did not rest on before.
func (t *Trial) NewlyUnjudged(before *Before) (Unjudged, bool) {
	_, unjudged := t.Notes()
	for _, u := range unjudged {
		if !before.Unjudged[u] {
			return u, true
		}
	}
	return Unjudged{}, false
}
