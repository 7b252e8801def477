// Package digest has the figures and sentences that the text and the page both show.
package digest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/text/printable"
)

// Verdict is the last line of a plan, without its mark.
func Verdict(p *plan.Plan) string {
	s := p.Summary()
	text := Running(s.Running, s.NotReady) + Tallies([]Tally{
		{s.Pending, "Pending"}, {s.NotStarted, "not started"}, {s.Gated, "gated"}, {s.Unsupported, "unsupported"}, {s.NotCreated, "not created"},
		{s.Rejected, "rejected"}, {s.Evicted, "evicted"}, {s.Terminating, "stuck Terminating"}, {s.Unreachable, "unreachable"},
	}...)
	switch {
	case len(p.AddedNodes) == 0:
	case len(p.Waiting)+len(p.Findings) == 0:
		text += ". It fits after " + MoreNodes(p.Growth)
	default:
		text += ". That is with " + MoreNodes(p.Growth)
	}
	text += refusals(p)
	switch verdict := p.Verdict(); {
	case p.ForbiddenPreemptions() > 0:
		return text + ". Preemption ends " + layout.Count(p.ForbiddenPreemptions(), "pod") + "."
	case verdict == trial.Unknown:
		return text + ". " + DependsOnUnjudged
	case verdict == trial.Yes && len(p.Waiting)+len(p.Findings) > 0:
		return text + ". Nothing is stuck that was not stuck before."
	}
	return text + "."
}

// refusals tells of what fails a plan though no count of pods shows it.
func refusals(p *plan.Plan) string {
	var steps []string
	for i, result := range p.Results {
		if i > 0 && len(result.Refusals) > 0 {
			steps = append(steps, layout.Number(i))
		}
	}
	text := ""
	if len(p.Results) > 0 && len(p.Results[0].Refusals) > 0 {
		text = ". The inputs were not all applied"
	}
	switch len(steps) {
	case 0:
		return text
	case 1:
		return text + ". Step " + steps[0] + " was refused"
	}
	return text + ". Steps " + layout.Some(steps, 3) + " were refused"
}

// DependsOnUnjudged ends a verdict that is unknown.
const DependsOnUnjudged = "Whether all is well depends on what is not judged."

// Running begins a verdict.
func Running(pods, notReady int) string {
	text := layout.Count(pods, "pod") + " running"
	if notReady > 0 {
		text += " (" + layout.Number(pods-notReady) + " ready)"
	}
	return text
}

// A Tally counts the pods in one state.
type Tally struct {
	Pods  int
	State string
}

// Tallies follows Running with those that are not zero.
func Tallies(all ...Tally) (text string) {
	for _, t := range all {
		if t.Pods > 0 {
			text += ", " + layout.Number(t.Pods) + " " + t.State
		}
	}
	return text
}

// SkippedKinds counts the kinds that have no bearing on placement, and the built-in ones that would have made pods.
func SkippedKinds(p *plan.Plan) (ignored, notPlayed []string) {
	list := func(played bool) (entries []string) {
		counts := manifest.CountByKind(slices.DeleteFunc(slices.Clone(p.Skipped), func(s manifest.Skipped) bool { return s.Unjudged != "" || s.NotPlayed == played }))
		for _, kind := range slices.Sorted(maps.Keys(counts)) {
			entries = append(entries, fmt.Sprintf("%s ×%s", kind, layout.Number(counts[kind])))
		}
		return entries
	}
	return list(true), list(false)
}

// NewFirst puts what the manifests and steps bring before what the cluster has without them.
func NewFirst(unjudged []trial.Unjudged) []trial.Unjudged {
	return append(
		lists.Filter(unjudged, func(u trial.Unjudged) bool { return !u.Preexisting }),
		lists.Filter(unjudged, func(u trial.Unjudged) bool { return u.Preexisting })...)
}

// UnjudgedName names something that is not judged.
func UnjudgedName(u trial.Unjudged) string {
	switch {
	case u.Kind == trial.StepKind:
		return "The step " + u.Name
	case u.Name == "":
		return "Objects of kind " + u.Kind
	case u.Namespace == "":
		return u.Kind + "/" + u.Name
	}
	return u.Kind + "/" + u.Name + " in " + u.Namespace
}

// DecidedAs names the release of Kubernetes that an answer holds for.
func DecidedAs(kubernetes string) string { return "Decided as Kubernetes " + kubernetes + " does." }

// NotPlayedNote warns of the skipped kinds that would have made pods.
func NotPlayedNote(counts []string) string {
	return "Not played, so the pods that they would add or remove are not in this plan: " + strings.Join(counts, ", ") + "."
}

// ReplaceAdvice follows the diff of a fix that has Replaces set, and ThenAdvice leads its Then.
const (
	ReplaceAdvice = "This cannot be patched: edit the manifest, and then use kubectl replace --force -f on it."
	ThenAdvice    = "Then delete the waiting pods, since they keep their old claims:"
)

// Mistake words a likely mistake with its workload.
func Mistake(m lint.Mistake) string {
	return fmt.Sprintf("%s in %s: %s", m.Workload, m.Namespace, m.Message)
}

// Pasteable returns the line for a step of a fix, which is a comment if kubectl has no such command.
func Pasteable(step fix.Command) string {
	if step.Remark != "" {
		return "# " + step.Remark + "; to try it in berth: --then " + printable.ShellWord(step.String())
	}
	return step.String()
}
