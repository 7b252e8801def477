package report

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/report/markdown"
)

// How much a comment shows, however much room it has, since it is read in a thread.
const (
	problemsInComment = 25
	membersInComment  = 10
	rowsInComment     = 50
	longestScript     = 4000
)

// A Review is what a comment on a pull request needs beside the plan.
type Review struct {
	// Sources says where the manifests declare each workload.
	Sources map[kube.Ref]manifest.Source
	// Explained has the first of the plan's Problems in full.
	Explained []explain.ProblemGroup
}

// comment returns the plan as Markdown. Nothing that a user wrote may get into it but through package markdown.
func (p Plan) comment() string {
	news := p.NewProblems()
	mark, gist := "✓", "every pod runs"
	switch verdict := p.Verdict(); {
	case verdict == trial.No && slices.ContainsFunc(news, func(n plan.Problem) bool { return !n.Unsure }):
		mark, gist = "✗", layout.Count(len(news), "problem")
	case verdict == trial.No:
		mark, gist = "✗", "pods are preempted"
	case verdict == trial.Unknown:
		mark, gist = "?", "not all is judged"
	case len(p.Problems) > 0:
		gist = "nothing is newly stuck"
	case len(p.AddedNodes) > 0:
		gist += ", after " + layout.Count(len(p.AddedNodes), "more node")
	}
	opening := fmt.Sprintf("## %s berth plan: %s\n\n%s\n%s\n", mark, gist, markdown.Text(digest.Verdict(p.Plan)), digest.DecidedAs(p.Cluster.Kubernetes().String()))
	if old := p.Problems[len(news):]; len(old) > 0 {
		opening += fmt.Sprintf("\nLeft aside: %s that the cluster has without this change.\n", layout.Count(len(old), "problem"))
	}
	return markdown.Comment(opening, []markdown.Section{
		p.stuckSection(news), p.preemptedSection(), p.unjudgedSection(), p.growthSection(), p.changesSection(), p.notesSection(),
	}, "`berth plan -o wide` lists all.")
}

// firstOf words the first few of a list, each only when it is asked for.
func firstOf[T any](list []T, limit int, word func(int, T) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, item := range list[:min(limit, len(list))] {
			if !yield(word(i, item)) {
				return
			}
		}
	}
}

func codeName(ref kube.Ref) string { return markdown.Code(digest.Name(ref)) }

func bullet(label, sentence string) string {
	if sentence == "" {
		return ""
	}
	return "- **" + label + ":** " + markdown.Text(sentence) + "\n"
}

func (p Plan) stuckSection(news []plan.Problem) markdown.Section {
	title := "Stuck"
	if p.HasBaseline {
		title = "Newly stuck"
	}
	return markdown.Section{Title: title, Count: len(news), Noun: "problem", Share: 6, Items: firstOf(news, problemsInComment, p.problemItem)}
}

func (p Plan) problemItem(place int, stuck plan.Problem) string {
	const messagesShown = 3
	var text strings.Builder
	if place > 0 {
		text.WriteString("\n")
	}
	mark, workloads := "✗", stuck.Workloads()
	if stuck.Unsure {
		mark = "?"
	}
	subject, state := digest.Headline(&stuck, digest.Name)
	if len(workloads) > 1 {
		subject = markdown.Text(subject)
	} else {
		subject = markdown.Code(subject)
	}
	fmt.Fprintf(&text, "#### %s %s: %s\n\n", mark, subject, markdown.Text(state))
	if source, known := p.Review.Sources[stuck.Example.Ref]; len(workloads) > 1 {
		fmt.Fprintf(&text, "- **Workloads:** %s\n- **For example:** %s\n", p.membersWithSources(workloads), p.withSource(stuck.Example.Ref))
	} else if known {
		fmt.Fprintf(&text, "- **File:** %s\n", markdown.Code(source.String()))
	}
	var explained explain.ProblemGroup
	if place < len(p.Review.Explained) {
		explained = p.Review.Explained[place]
	}
	if cause := addedCause(&stuck); cause != "" {
		text.WriteString(bullet("Cause", strings.Join(append([]string{cause}, explained.Example.Details...), " ")))
	}
	messages := stuck.Example.Messages
	for _, message := range messages[:min(len(messages), messagesShown)] {
		text.WriteString(bullet("Message", message))
	}
	if left := len(messages) - messagesShown; left > 0 {
		fmt.Fprintf(&text, "- … and %s\n", layout.Count(left, "more message"))
	}
	text.WriteString(poolBullets(stuck.Pools))
	switch {
	case len(explained.Fixes) > 0:
		text.WriteString(fixItem(explained))
	case !stuck.MayHaveFix():
	case place < len(p.Review.Explained):
		text.WriteString("- **Fix:** none was found; `berth explain` on the same input says what was tried.\n")
	default:
		text.WriteString("- **Fix:** not sought; run `berth explain` on the same input.\n")
	}
	return text.String()
}

func (p Plan) withSource(ref kube.Ref) string {
	if source, known := p.Review.Sources[ref]; known {
		return codeName(ref) + " (" + markdown.Code(source.String()) + ")"
	}
	return codeName(ref)
}

func (p Plan) membersWithSources(workloads []kube.Ref) string {
	names := make([]string, len(workloads))
	for i, ref := range workloads[:min(len(workloads), membersInComment+1)] {
		names[i] = p.withSource(ref)
	}
	return layout.Some(names, membersInComment)
}

// fixItem gives the first fix. A script is whole or absent, since a part of one would do something else.
func fixItem(g explain.ProblemGroup) string {
	f := g.Fixes[0]
	text := bullet("Fix", digest.FixSummary(g, f)) + bullet("Warning", f.Warning) + bullet("Gives up", f.GivesUp+".") + bullet("Owner", f.Owner)
	if others := len(g.Fixes) - 1; others > 0 {
		text += fmt.Sprintf("- **Other fixes:** `berth explain` on the same input has %d more.\n", others)
	}
	if f.Replaces {
		text += "- **How:** this cannot be patched. Edit the manifest, and then use `kubectl replace --force -f` on it.\n"
	}
	language := "sh"
	if f.Diff != "" {
		language = "diff"
	}
	if block := markdown.Block(language, digest.Script(f.Fix)); len(block) <= longestScript {
		return text + "\n" + block
	}
	return text + "- Its steps are cut for their length; `berth explain` on the same input has them.\n"
}

func (p Plan) preemptedSection() markdown.Section {
	all := p.Preemptions()
	return markdown.Section{Title: "Preempted", Count: len(all), Noun: "workload", Share: 1, Items: firstOf(all, rowsInComment, func(_ int, lost plan.Preemption) string {
		return "- " + codeName(lost.Victim) + ": " + digest.PreemptedState(lost, codeName) + "\n"
	})}
}

// unjudgedSection leaves out what the cluster has without the change, as the verdict does.
func (p Plan) unjudgedSection() markdown.Section {
	all := slices.DeleteFunc(slices.Clone(p.Unjudged), func(u trial.Unjudged) bool { return u.Preexisting })
	return markdown.Section{Title: "Not judged", Count: len(all), Noun: "object", Share: 1, Items: firstOf(all, rowsInComment, func(_ int, u trial.Unjudged) string {
		return "- " + markdown.Code(digest.UnjudgedName(u)) + ": " + markdown.Text(u.Reason) + "\n"
	})}
}

func (p Plan) notesSection() markdown.Section {
	const notesInComment = 10
	var notes []string
	if _, notPlayed := digest.SkippedKinds(p.Plan); len(notPlayed) > 0 {
		notes = append(notes, bullet("Note", digest.NotPlayedNote(notPlayed)))
	}
	for _, warning := range p.Cluster.Warnings() {
		notes = append(notes, bullet("Note", warning))
	}
	for _, m := range p.Mistakes {
		if _, declared := p.Review.Sources[m.Ref]; declared {
			notes = append(notes, bullet("Likely mistake", digest.Mistake(m)))
		}
	}
	return markdown.Section{Title: "Notes", Count: len(notes), Noun: "note", Share: 1, Items: slices.Values(notes[:min(len(notes), notesInComment)])}
}
