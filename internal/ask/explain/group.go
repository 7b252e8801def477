package explain

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/group"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// A ProblemGroup is the workloads that are stuck for one cause, or one refusal of a step.
type ProblemGroup struct {
	// Members are in order of name. A refusal has none.
	Members []kube.Ref
	// Pods is how many of the members' pods are stuck or missing.
	Pods int
	// Resource is the one that is scarce, if that is the cause.
	Resource v1.ResourceName
	// Oversized means that the pods ask more of it than any of their nodes has in all.
	Oversized bool
	// Example is the diagnosis of the member that stands for all, with the fixes that it needs for itself.
	Example Diagnosis
	// Fixes are the example's, measured on the whole group and sized for it.
	Fixes []GroupFix

	// find returns the example's problem. It is called only when its turn comes, since a rollback renews the cluster's records.
	find func() *problem.Problem
}

// A GroupFix is a fix that has been played for a whole group.
type GroupFix struct {
	Fix
	// Helps is how many of the group's Pods it lets run.
	Helps int `json:"helps"`
	// ExampleOnly means that it edits the example, so that each other member needs an edit of its own.
	ExampleOnly bool `json:"exampleOnly,omitempty"`
}

// Groups returns the refused steps in order, and then the groups of stuck workloads, those with most pods first.
// The first limit of them get their nodes and fixes, and the others only their cause.
func (e *Explainer) Groups(ctx context.Context, limit int) ([]ProblemGroup, error) {
	groups := append(e.refusals(), e.stuckGroups()...)
	for i := range groups {
		if e.options.Progress != nil {
			e.options.Progress(i, len(groups))
		}
		err := e.explainGroup(ctx, &groups[i], i < limit)
		if groups[i].Example.Group = i + 1; err == nil && e.options.Found != nil {
			err = e.options.Found(groups[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// Group explains in full a problem that some workloads share, by the example of one of them.
func (e *Explainer) Group(ctx context.Context, example func(problem.Finder) *problem.Problem, members []kube.Ref) (ProblemGroup, error) {
	g := ProblemGroup{Members: members, Pods: e.before.StuckPods(members...), find: func() *problem.Problem { return example(e.finder) }}
	err := e.explainGroup(ctx, &g, true)
	return g, err
}

// Outline is Group without the search for fixes.
func (e *Explainer) Outline(ctx context.Context, example func(problem.Finder) *problem.Problem, members []kube.Ref) (ProblemGroup, error) {
	d, err := e.diagnose(ctx, example(e.finder), withNodes)
	d.Abridged = true
	return ProblemGroup{Members: members, Pods: e.before.StuckPods(members...), Example: d}, err
}

func (e *Explainer) refusals() (groups []ProblemGroup) {
	for _, f := range e.before.Findings {
		if f.Kind == sim.StepRefused {
			groups = append(groups, ProblemGroup{find: func() *problem.Problem { return e.finder.OfRefusal(f.Command, f.Err) }})
		}
	}
	return groups
}

func (e *Explainer) stuckGroups() (groups []ProblemGroup) {
	type member struct {
		sim.Workload
		trait group.Trait
	}
	var all []member
	classifier := group.NewClassifier(e.finder)
	for _, w := range e.before.Stuck {
		if w = lookup.Again(e.cluster, w); w.Waiting > 0 || len(e.cluster.FindingsOf(w)) > 0 {
			all = append(all, member{w, classifier.OfWorkload(w)})
		}
	}
	for _, members := range lists.GroupBy(all, func(m member) group.Key { return m.trait.Key }) {
		example := members[group.Example(members, func(m member) group.Trait { return m.trait })]
		g := ProblemGroup{Resource: example.trait.Resource, Oversized: example.trait.Oversized, find: func() *problem.Problem {
			return e.finder.OfWorkload(lookup.Again(e.cluster, example.Workload))
		}}
		for _, m := range members {
			g.Members = append(g.Members, m.Ref)
		}
		g.Pods = e.before.StuckPods(g.Members...)
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b ProblemGroup) int { return cmp.Compare(b.Pods, a.Pods) })
	return groups
}

func (e *Explainer) explainGroup(ctx context.Context, g *ProblemGroup, inDetail bool) (err error) {
	p := g.find()
	if g.Example, err = e.diagnoseMember(ctx, p, g, inDetail); err != nil || !inDetail {
		return err
	}
	if len(g.Members) <= 1 {
		for _, f := range g.Example.Fixes {
			g.Fixes = append(g.Fixes, GroupFix{Fix: f, Helps: max(0, g.Pods-f.StillStuck)})
		}
		return nil
	}
	attempts, err := search.ForGroup(ctx, p, g.Members, g.Example.found, e.before, e.options.Options)
	for _, a := range attempts {
		f := fixes(search.Result{Fixes: []*search.Attempt{a.Attempt}}, p.Workload.IsRefusedPod())[0]
		g.Fixes = append(g.Fixes, GroupFix{Fix: f, Helps: a.Helps, ExampleOnly: a.Edits})
	}
	return err
}

// diagnoseMember tells the search of the group's other pods, for which a fix may have to make room too.
func (e *Explainer) diagnoseMember(ctx context.Context, p *problem.Problem, g *ProblemGroup, inDetail bool) (Diagnosis, error) {
	if len(g.Members) > 1 {
		p.Peers = g.Pods - e.before.StuckPods(p.Workload.Ref)
	}
	if inDetail {
		return e.diagnose(ctx, p, withFixes)
	}
	d, err := e.diagnose(ctx, p, causeOnly)
	d.Abridged = true
	return d, err
}

// rivals counts the pods of other workloads that may take the room that a fix makes, before the problem's own get their turn.
func (e *Explainer) rivals(p *problem.Problem) int {
	if p.Fit == nil || len(p.Fit.Misses) == 0 || !p.Fit.Misses[0].Has(engine.TooLittleFree, engine.NodeTooSmall) {
		return 0
	}
	return max(0, e.cluster.Counts().Waiting-p.Workload.Waiting)
}
