package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/search"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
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
	// Then are the command lines to run once the Diff is applied.
	Then []fix.Command `json:"then,omitempty"`
	// StillStuck is how many of the workload's pods the fix does not help.
	StillStuck int `json:"stillStuck,omitempty"`

	// Actions are the kinds of change that it is made of.
	Actions []fix.Action `json:"-"`
	// Replaces means that the first manifest in Diff is that of an object that exists and cannot be patched.
	Replaces bool `json:"-"`
	// Config is the scheduler's configuration that Diff shows as a new file, or "".
	Config string `json:"-"`
}

// fixes returns those that end the problem, and the one that helps most if that is the better advice.
func fixes(found search.Result, refusedPod bool) []Fix {
	offered := found.Fixes
	if found.Partial != nil {
		offered = append([]*search.Attempt{found.Partial}, offered...)
	}
	list := []Fix{}
	for _, a := range offered {
		f := Fix{
			Summary: phrase.Capitalized(does(a)), GivesUp: givesUp(a), Steps: a.Commands, Diff: fix.Diff(a.Manifests),
			Warning: warning(a), Owner: strings.Join(a.Owners, " "),
			StillStuck: a.Lacking, Replaces: len(a.Manifests) > 0 && a.Manifests[0].Before != nil && !refusedPod,
		}
		if len(a.Manifests) > 0 {
			f.Steps, f.Then = nil, a.Commands
		}
		if change := a.Choices.Changes()[0]; change.Config != "" {
			f = Fix{Summary: f.Summary, GivesUp: f.GivesUp, Diff: fix.NewFile("scheduler.yaml", change.Config), Config: change.Config, StillStuck: a.Lacking}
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
	if a.AddedNodes > 0 {
		bought := fix.Loses("the cost of about %s", phrase.Count(a.AddedNodes, "more node"))
		if slices.ContainsFunc(changes, func(c fix.Change) bool { return c.GivesUp.Nodes > 0 }) {
			bought = fix.Loses("that of about %d more, which a pool adds", a.AddedNodes)
		}
		changes = append(slices.Clip(changes), fix.Change{GivesUp: bought})
	}
	if costly := lists.Filter(changes, func(c fix.Change) bool { return !c.GivesUp.None }); len(costly) > 0 {
		changes = costly
	}
	nodes, reason := 0, ""
	for _, c := range changes {
		nodes += c.GivesUp.Nodes
		if c.GivesUp.Shared {
			reason = ", as other waiting pods take room on them too"
		}
	}
	return strings.Join(clauses(changes, func(c fix.Change) string {
		if c.GivesUp.Nodes > 0 {
			return fix.PaysFor(nodes).Clause + reason
		}
		return c.GivesUp.Clause
	}), "; ")
}

// warning tells of what the changes endanger, and of what the trial saw them disrupt.
func warning(a *search.Attempt) string {
	changes := lists.Filter(a.Choices.Changes(), func(c fix.Change) bool { return c.Warning != "" })
	dangers := clauses(changes, func(c fix.Change) string { return c.Warning })
	if n := len(a.Stopped); n > 0 {
		dangers = append(dangers, fmt.Sprintf("%s %s down completely, at least for a while", objects(a.Stopped), phrase.Agree(n, "goes", "go")))
	}
	if n := len(a.LostMajority); n > 0 {
		dangers = append(dangers, fmt.Sprintf("%s %s left without a majority for a while, which stops a program that needs a quorum", objects(a.LostMajority), phrase.Agree(n, "is", "are")))
	}
	if len(a.Emptied) > 0 {
		dangers = append(dangers, fmt.Sprintf("running pods of %s are replaced, and lose what is in their emptyDir or ephemeral volumes", objects(a.Emptied)))
	}
	if n := len(a.BrokenBudgets); n > 0 {
		dangers = append(dangers, fmt.Sprintf("%s %s broken for a while", objects(a.BrokenBudgets), phrase.Agree(n, "is", "are")))
	}
	if len(dangers) == 0 {
		return ""
	}
	return strings.Join(dangers, "; ") + "."
}

func objects(refs []kube.Ref) string {
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = phrase.Object(ref)
	}
	return phrase.Some(names)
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
		case a.Unsupported:
			why = "berth cannot judge whether the pods would run then"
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
