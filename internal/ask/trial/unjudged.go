package trial

import (
	"cmp"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// An Unjudged is something that could change an answer, and that berth cannot judge.
type Unjudged struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    string `json:"reason"`
	// Preexisting means that the cluster has it without the manifests and steps. Only a plan with a baseline sets it.
	Preexisting bool `json:"preexisting,omitempty"`
}

// IsAbout reports whether the entry names an object or a workload.
func (u Unjudged) IsAbout(ref kube.Ref) bool {
	return ref == kube.Ref{Kind: u.Kind, Namespace: u.Namespace, Name: u.Name}
}

// StepKind is the kind of an entry that is about a step. Its name is the command line.
const StepKind = "Step"

// NotJudged returns the entry for a note of the simulation.
func NotJudged(note sim.Unjudged) Unjudged {
	return Unjudged{Kind: note.Kind, Namespace: note.Namespace, Name: note.Name, Reason: note.Reason}
}

// OfSkipped returns the entry for an object that was not read.
func OfSkipped(s manifest.Skipped) Unjudged {
	return Unjudged{Kind: s.GroupKind.Kind, Namespace: s.Namespace, Name: s.Name, Reason: s.Unjudged}
}

// OfUnsupported returns the entry for the workload of one of the cluster's Unsupported pods.
func OfUnsupported(c *sim.Cluster, pod *v1.Pod) Unjudged {
	d := c.WhyWaiting(pod)
	return NotJudged(sim.Unjudged{Ref: c.WorkloadRef(pod), Reason: cmp.Or(d.Doubt, d.Message)})
}

// UnjudgedIn lists all that is not judged about a cluster and its input, each thing once.
func UnjudgedIn(c *sim.Cluster, skipped []manifest.Skipped) []Unjudged {
	var all []Unjudged
	for _, s := range skipped {
		if s.Unjudged != "" {
			all = append(all, OfSkipped(s))
		}
	}
	for _, note := range c.Unjudged() {
		all = append(all, NotJudged(note))
	}
	for pod := range c.Unstarted() {
		if c.IsUnsupported(pod) {
			all = append(all, OfUnsupported(c, pod))
		}
	}
	return Distinct(all)
}

// Distinct joins lists, sorts them and drops the repeats. It is never nil, so that JSON has a list.
func Distinct(parts ...[]Unjudged) []Unjudged {
	all := append([]Unjudged{}, slices.Concat(parts...)...)
	slices.SortFunc(all, func(a, b Unjudged) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Reason, b.Reason))
	})
	return slices.Compact(all)
}

// Notes returns what the trial's steps have assumed, and what of them was not judged.
func (t *Trial) Notes() (warnings []sim.Warning, unjudged []Unjudged) {
	warnings, notes := t.cluster.NotesSince(t.start)
	for _, note := range slices.Compact(notes) {
		unjudged = append(unjudged, NotJudged(note))
	}
	return warnings, unjudged
}

// AwaitedUnsupported returns an Unsupported pod that a budget waits for before it allows an eviction, or nil.
// Whether that eviction is ever allowed is then not known.
func AwaitedUnsupported(c *sim.Cluster, eviction *step.EvictionError) *v1.Pod {
	if c.Get(kinds.Pod, eviction.Pod.Namespace, eviction.Pod.Name) == nil {
		return nil
	}
	budgets := c.Budgets(eviction.Pod)
	if len(budgets) != 1 || c.ScaleFailure(budgets[0]) != nil {
		return nil
	}
	status := budgets[0].Status
	unsupported := lists.Filter(c.SelectPods(budgets[0].Namespace, budgets[0].Spec.Selector), c.IsUnsupported)
	if len(unsupported) == 0 || int(status.CurrentHealthy)+len(unsupported) <= int(status.DesiredHealthy) {
		return nil
	}
	return unsupported[0]
}

// RestsOnUnsupported reports whether a finding might go if the Unsupported pods were placed.
func RestsOnUnsupported(c *sim.Cluster, f sim.Finding) bool {
	if drain, ok := errors.AsType[*step.DrainError](f.Err); ok {
		return len(drain.Evictions) > 0 && !slices.ContainsFunc(drain.Evictions, func(e *step.EvictionError) bool { return AwaitedUnsupported(c, e) == nil })
	}
	if hook, ok := errors.AsType[*step.HookWaitsError](f.Err); ok {
		w, found := c.Workload(hook.Hook)
		return found && slices.ContainsFunc(w.Pods(), c.IsUnsupported)
	}
	return f.Kind == sim.Stalled && f.Pod != nil && c.IsUnsupported(f.Pod)
}
