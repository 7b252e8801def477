package explain

import (
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
)

// A Fix is a change that has been played in the simulation, and seen to work.
type Fix struct {
	Summary string `json:"summary"`
	GivesUp string `json:"givesUp"`
	// Warning tells of data that is lost, a budget that is broken or a workload that stops. It is to be read before the steps.
	Warning string `json:"warning,omitempty"`
	// Owner says where the change belongs, if a tool or an operator would undo it.
	Owner string `json:"owner,omitempty"`
	// Steps are command lines. A fix that needs a manifest edited or added has Diff instead.
	Steps []fix.Command `json:"steps,omitempty"`
	Diff  string        `json:"diff,omitempty"`
	// StillStuck is how many of the workload's pods the fix does not help.
	StillStuck int `json:"stillStuck,omitempty"`

	// Actions are the kinds of change that it is made of.
	Actions []fix.Action `json:"-"`
	// Replaces means that the first manifest in Diff is that of an object that exists and cannot be patched.
	Replaces bool `json:"-"`
}

// fixes returns those that end the problem, or failing that the one that helps most.
func fixes(found search.Result, refusedPod bool) []Fix {
	offered := found.Fixes
	if len(offered) == 0 && found.Partial != nil {
		offered = []*search.Attempt{found.Partial}
	}
	list := []Fix{}
	for _, a := range offered {
		f := Fix{
			Summary: phrase.Capitalized(does(a)), GivesUp: givesUp(a), Steps: a.Commands, Diff: fix.Diff(a.Manifests),
			StillStuck: a.Lacking, Replaces: len(a.Manifests) > 0 && a.Manifests[0].Before != nil && !refusedPod,
		}
		if a.CreatesPod {
			f.Summary += ", and then apply the pod again"
		}
		if a.Lacking > 0 {
			f.Summary += ", which still leaves " + phrase.Count(a.Lacking, "pod") + " stuck"
		}
		f.Summary += "."
		for _, choice := range a.Choices {
			f.Actions = append(f.Actions, choice.Action)
		}
		list = append(list, f)
	}
	return list
}

// clauses words each of the changes, without saying anything twice.
func clauses(changes []fix.Change, clause func(fix.Change) string) (all []string) {
	for _, c := range changes {
		if text := clause(c); !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

func does(a *search.Attempt) string {
	return phrase.Series(clauses(a.Choices.Changes(), func(c fix.Change) string { return c.Does }), "and")
}

// givesUp mentions the free changes only if there are no others.
func givesUp(a *search.Attempt) string {
	changes := a.Choices.Changes()
	if costly := lists.Filter(changes, func(c fix.Change) bool { return !c.GivesUp.None }); len(costly) > 0 {
		changes = costly
	}
	return strings.Join(clauses(changes, func(c fix.Change) string { return c.GivesUp.Clause }), "; ")
}

// advice ends a cause with the best fix, and with the second if that is a single change.
func advice(found search.Result) string {
	switch best := found.Fixes; {
	case len(best) == 0:
		return ""
	case len(best) > 1 && len(best[1].Choices) == 1:
		return "; " + does(best[0]) + ", or " + does(best[1])
	default:
		return "; " + does(best[0])
	}
}

// tried says why each candidate failed, if nothing ends the problem.
func tried(found search.Result) (lines []string) {
	if len(found.Fixes) > 0 {
		return nil
	}
	for _, a := range found.Failed {
		why := "it would still not go through"
		switch {
		case a.Err != nil:
			why = a.Err.Error()
		case a.Lacking > 0:
			why = phrase.Count(a.Lacking, "pod") + " would still be stuck"
		case len(a.Harmed) > 0:
			why = phrase.Object(a.Harmed[0]) + " would be stuck instead"
		}
		lines = append(lines, does(a)+": "+why)
	}
	if found.Exhausted {
		lines = append(lines, "the search reached its limit before it had tried every combination")
	}
	return lines
}
