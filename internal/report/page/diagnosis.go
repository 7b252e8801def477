package page

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
)

// A Diagnosis is the answer of berth explain.
type Diagnosis struct {
	Pod string `json:"pod,omitempty"`
	// Node is set for a pod that runs, or that the simulation has placed.
	Node    string   `json:"node,omitempty"`
	Cause   string   `json:"cause"`
	Details []string `json:"details,omitempty"`
	Message string   `json:"message,omitempty"`
	Origins []string `json:"origins,omitempty"`
	Pools   []string `json:"pools,omitempty"`
	// Fits has each node once. Misses has those that do not fit again, by the kind of their blockers and the nearest first.
	Fits   []fitView   `json:"fits,omitempty"`
	Misses []missView  `json:"misses,omitempty"`
	Scores *scoresView `json:"scores,omitempty"`
	// Searched means that fixes were sought.
	Searched bool      `json:"searched,omitempty"`
	Fixes    []fixView `json:"fixes,omitempty"`
	Tried    []string  `json:"tried,omitempty"`
	// Caveats are what the answer rests on.
	Caveats []string `json:"caveats,omitempty"`
}

// A fitView is the nodes that have the very same blockers, or else the same total.
type fitView struct {
	Nodes    []string          `json:"nodes"`
	Blockers []explain.Blocker `json:"blockers,omitempty"`
	Total    *int64            `json:"total,omitempty"`
}

type missView struct {
	// Nodes are the first few of Count. Blockers are the first one's, and the others' differ in names or numbers if Varies.
	Nodes    []string          `json:"nodes"`
	Count    int               `json:"count"`
	Blockers []explain.Blocker `json:"blockers"`
	Varies   bool              `json:"varies,omitempty"`
}

type scoresView struct {
	Today     bool           `json:"today,omitempty"`
	DecidedBy string         `json:"decidedBy,omitempty"`
	Plugins   []string       `json:"plugins"`
	Nodes     []explain.Node `json:"nodes"` // the pod's own, and the best of the others
}

type fixView struct {
	Summary string `json:"summary"`
	Warning string `json:"warning,omitempty"`
	GivesUp string `json:"givesUp"`
	Owner   string `json:"owner,omitempty"`
	// DiffAdvice says what to do with Diff or File, and CommandsAdvice when to run Commands.
	Diff           string `json:"diff,omitempty"`
	File           string `json:"file,omitempty"`
	DiffAdvice     string `json:"diffAdvice,omitempty"`
	Commands       string `json:"commands,omitempty"`
	CommandsAdvice string `json:"commandsAdvice,omitempty"`
}

// Diagnose takes the diagnosis of a pod or a workload, and what its simulation added and did not judge.
func Diagnose(d explain.Diagnosis, growth trial.Growth, unjudged []trial.Unjudged) *Diagnosis {
	view := viewDiagnosis(d)
	if len(growth.AddedNodes) > 0 {
		view.Caveats = append(view.Caveats, growthNote(growth))
	}
	for _, u := range unjudged {
		if u.Name == "" || u.IsAbout(d.Ref) {
			view.Caveats = append(view.Caveats, "Not judged: "+u.Reason)
		}
	}
	return view
}

func viewDiagnosis(d explain.Diagnosis) *Diagnosis {
	view := &Diagnosis{
		Pod: d.Pod, Cause: d.Cause, Details: d.Details, Message: d.Message, Origins: d.Origins, Tried: d.Tried, Fits: viewFits(d.Nodes),
	}
	switch d.Outcome {
	case problem.Scheduled:
		view.Node = d.Node
	case problem.Finished, problem.Idle, problem.Evicted:
	default:
		view.Searched = !d.Abridged
	}
	for _, refusal := range d.Pools {
		view.Pools = append(view.Pools, refusal.Detail)
	}
	for _, g := range d.Groups {
		const named = 3
		view.Misses = append(view.Misses, missView{g.Nodes[:min(len(g.Nodes), named)], len(g.Nodes), g.Blockers, g.Varies})
	}
	if c := d.Choice; c != nil && len(c.Ranking) > 0 {
		const compared = 3
		view.Scores = &scoresView{c.Today, c.DecidedBy, slices.Sorted(maps.Keys(c.Ranking[0].Scores)), c.Ranking[:min(len(c.Ranking), compared)]}
	}
	for _, f := range d.Fixes {
		view.Fixes = append(view.Fixes, viewFix(f))
	}
	return view
}

// viewGroup has the fixes that were measured on the whole group.
func viewGroup(g explain.ProblemGroup) *Diagnosis {
	d := g.Example
	d.Fixes = nil
	for _, f := range g.Fixes {
		f.Summary = digest.FixSummary(g, f)
		d.Fixes = append(d.Fixes, f.Fix)
	}
	return viewDiagnosis(d)
}

func viewFits(nodes []explain.Node) (fits []fitView) {
	places := map[string]int{}
	// Like nodes share their list of blockers, which spares making a key of it for each.
	shared := map[*explain.Blocker]int{}
	for _, n := range nodes {
		var first *explain.Blocker
		if len(n.Blockers) > 0 {
			first = &n.Blockers[0]
		}
		place, known := shared[first]
		if !known || first == nil {
			key := fmt.Sprintf("%q", n.Blockers)
			if n.Total != nil {
				key = fmt.Sprint(*n.Total)
			}
			if place, known = places[key]; !known {
				place, fits = len(fits), append(fits, fitView{Blockers: n.Blockers, Total: n.Total})
			}
			places[key], shared[first] = place, place
		}
		fits[place].Nodes = append(fits[place].Nodes, n.Name)
	}
	return fits
}

func viewFix(f explain.Fix) fixView {
	view := fixView{Summary: f.Summary, Warning: f.Warning, GivesUp: f.GivesUp, Owner: f.Owner, Diff: f.Diff, Commands: digest.Commands(f)}
	switch {
	case f.Diff == "":
	case f.Config != "":
		view.Diff, view.File, view.DiffAdvice = "", f.Config, "Save this as a file, and give it to the scheduler with --config."
	case f.Replaces:
		view.DiffAdvice = digest.ReplaceAdvice
	default:
		view.DiffAdvice = "Make this change in your manifests: add the lines with +, drop those with -, and apply them with kubectl apply -f."
	}
	if len(f.Then) > 0 {
		view.CommandsAdvice = digest.ThenAdvice
	} else if slices.ContainsFunc(f.Steps, func(step fix.Command) bool { return step.Remark != "" }) {
		view.CommandsAdvice = "kubectl has no command for the line that starts with #, so that part is yours to do."
	}
	return view
}
