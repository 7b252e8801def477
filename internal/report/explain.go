package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// How much of an explanation the text shows.
const (
	groupsShown    = 8
	runnersUpShown = 4
	mistakesShown  = 8
)

// An Explanation is the result of berth explain.
type Explanation struct {
	Pods []explain.Diagnosis `json:"pods"`
	// Groups are set if no pod was named. The text then shows them, and needs no Pods.
	Groups   []explain.ProblemGroup `json:"-"`
	Mistakes []lint.Mistake         `json:"mistakes,omitempty"`
	Unjudged []trial.Unjudged       `json:"unjudged,omitempty"`
	// Kubernetes is the release that was played, or "" if the answer is only what a cluster reports.
	Kubernetes string `json:"kubernetesVersion,omitempty"`
	// Growth is the nodes that pools have added on the way.
	trial.Growth
	// Warnings are the simulation's.
	Warnings []string `json:"warnings,omitempty"`

	// lines is how many AddGroup has written, and inBrief how many of the groups it has cut short.
	lines, inBrief int
}

// Write writes the explanation in one of the formats.
func (e Explanation) Write(w io.Writer, format Format) error {
	return writeDocument(w, format, e.writeText, struct {
		Version int                `json:"version"`
		Verdict trial.Verdict      `json:"verdict"`
		Groups  []problemGroupJSON `json:"groups,omitempty"`
		Explanation
	}{version, e.verdict(), e.groupsJSON(), e})
}

// verdict says whether what was explained is well: the pods that were named, or else the whole cluster.
func (e Explanation) verdict() trial.Verdict {
	stuck, unsure := false, len(e.Pods) == 0 && len(e.Unjudged) > 0
	for _, d := range e.Pods {
		switch d.Outcome {
		case problem.Scheduled, problem.Finished, problem.Idle:
			unsure = unsure || e.isUnjudged(d)
		default:
			stuck, unsure = stuck || !d.IsUnsure(), unsure || d.IsUnsure()
		}
	}
	return trial.VerdictOf(stuck, unsure)
}

func (e Explanation) writeText(p *layout.Printer) {
	if empty := len(e.Pods)+len(e.Groups) == 0; empty && len(e.Unjudged) > 0 {
		p.Line(0, markOf(trial.Unknown), layout.Bold("berth sees no stuck pod, but cannot judge all of the input."))
	} else if empty {
		p.Line(0, layout.Green("✓ "), layout.Bold("Nothing is stuck."), layout.Plain(" Name a pod to see why it is on its node."))
	}
	p.Started = p.Started || e.lines > 0
	for _, d := range e.Pods {
		p.Gap()
		writeVerdictOn(p, d, e.isUnjudged(d))
		writeDiagnosis(p, d)
	}
	e.writeLeftOut(p)
	if len(e.AddedNodes) > 0 {
		p.Gap()
		p.Paragraph(0, layout.Plain("That is with "+digest.MoreNodes(e.Growth)+"."))
		writeEstimate(p, 0, e.AddedNodes)
	}
	writeUnjudged(p, e.Unjudged, unjudgedShown, " (-o json lists all)")
	writeMistakes(p, e.Mistakes, mistakesShown, " (-o json lists all)")
	writeWarnings(p, e.Warnings)
	writeRelease(p, e.Kubernetes)
}

func (e Explanation) isUnjudged(d explain.Diagnosis) bool {
	return slices.ContainsFunc(e.Unjudged, func(u trial.Unjudged) bool { return u.IsAbout(d.Ref) })
}

func writeVerdictOn(p *layout.Printer, d explain.Diagnosis, unjudged bool) {
	mark, state := markOf(trial.VerdictOf(!d.IsUnsure(), true)), string(d.Outcome)
	switch d.Outcome {
	case problem.Scheduled:
		mark, state = markOf(trial.VerdictOf(false, unjudged)), "runs on "+d.Node
	case problem.Finished, problem.Idle:
		mark = layout.Faint("- ")
	case problem.NotEvicted:
		state = fmt.Sprintf("holds up %q", d.Step)
	case problem.StepRefused:
		state = "refused"
	}
	subject := cmp.Or(d.Pod, d.Step)
	var remarks []string
	switch {
	case d.Workload != "" && d.Pod == "":
		subject = d.Workload + " in " + d.Namespace
	case d.Workload != "":
		remarks = append(remarks, d.Workload)
	}
	if d.Count > 1 {
		remarks = append(remarks, layout.Count(d.Count, "pod")+" short")
	}
	context := ""
	if len(remarks) > 0 {
		context = " (" + strings.Join(remarks, ", ") + ")"
	}
	p.Line(0, mark, layout.Bold(subject+": "+state), layout.Faint(context))
	p.Paragraph(2, layout.Plain(d.Cause))
	for _, detail := range d.Details {
		p.Paragraph(4, layout.Plain(detail))
	}
}

func section(p *layout.Printer, title string) {
	p.Gap()
	p.Line(2, layout.Bold(title))
}

func writeDiagnosis(p *layout.Printer, d explain.Diagnosis) {
	writeEvidence(p, d, groupsShown)
	if len(d.Fixes) > 0 {
		section(p, fixesTitle)
	}
	for i, f := range d.Fixes {
		writeFix(p, i+1, f)
	}
	writeTried(p, d)
}

const fixesTitle = "Fixes, each proven in the simulation, least invasive first"

func writeEvidence(p *layout.Printer, d explain.Diagnosis, nodeGroups int) {
	if len(d.Origins) > 0 {
		section(p, "Not in the manifest")
		for _, origin := range d.Origins {
			p.Paragraph(4, layout.Plain(origin))
		}
	}
	if d.Choice != nil {
		writeScores(p, d.Choice)
	}
	writeGroups(p, d, nodeGroups)
	if len(d.Pools) > 0 {
		section(p, "Why no pool adds a node")
		writePoolRefusals(p, 4, d.Pools, len(d.Pools), "")
	}
}

func writeTried(p *layout.Printer, d explain.Diagnosis) {
	if len(d.Tried) > 0 {
		section(p, "No full fix was found. Tried:")
		for _, tried := range d.Tried {
			p.Paragraph(4, layout.Plain(tried))
		}
	}
}

func writeGroups(p *layout.Printer, d explain.Diagnosis, limit int) {
	if len(d.Groups) == 0 {
		return
	}
	section(p, "Nodes that do not fit, nearest first")
	shown := min(len(d.Groups), limit)
	var rows [][]layout.Cell
	for _, g := range d.Groups[:shown] {
		names := layout.Some(g.Nodes, 2)
		for _, b := range g.Blockers {
			detail := b.Detail
			if g.Varies && names != "" {
				detail = g.Nodes[0] + ": " + detail
			}
			rows = append(rows, []layout.Cell{layout.Plain(names), layout.Faint(b.Rule), layout.Plain(detail)})
			names = ""
		}
	}
	p.Table(4, rows)
	left := 0
	for _, g := range d.Groups[shown:] {
		left += len(g.Nodes)
	}
	p.More(4, left, "node", " (-o json lists all)")
}

func writeScores(p *layout.Printer, c *explain.Choice) {
	nodes := c.Ranking[:min(len(c.Ranking), 1+runnersUpShown)]
	if len(nodes) == 0 {
		return
	}
	if c.Today {
		section(p, "Scores today, which need not be those of when it was placed")
	} else {
		section(p, "Scores when it was placed")
	}
	titles, totals := []string{"PLUGIN"}, []layout.Cell{layout.Bold("total")}
	for _, n := range nodes {
		titles, totals = append(titles, n.Name), append(totals, layout.Bold(strconv.FormatInt(*n.Total, 10)))
	}
	rows := [][]layout.Cell{layout.Header(titles...)}
	for _, plugin := range slices.Sorted(maps.Keys(nodes[0].Scores)) {
		row := []layout.Cell{layout.Plain(plugin)}
		for _, n := range nodes {
			row = append(row, layout.Plain(strconv.FormatInt(n.Scores[plugin], 10)))
		}
		if plugin == c.DecidedBy {
			row = append(row, layout.Green("← decides"))
		}
		rows = append(rows, row)
	}
	p.Table(4, append(rows, totals))
	p.More(4, len(c.Ranking)-len(nodes), "fitting node", "")
}

// writeFix never folds a command, so that it can be pasted.
func writeFix(p *layout.Printer, rank int, f explain.Fix) {
	p.Paragraph(4, layout.Plain(fmt.Sprintf("%d. %s", rank, f.Summary)))
	if f.Warning != "" {
		p.Paragraph(7, layout.Red("Warning: "+f.Warning))
	}
	p.Paragraph(7, layout.Faint("Gives up: "+f.GivesUp+"."))
	if f.Owner != "" {
		p.Paragraph(7, layout.Yellow(f.Owner))
	}
	for _, step := range f.Steps {
		p.Line(7, layout.Green(digest.Pasteable(step)))
	}
	for line := range strings.Lines(f.Diff) {
		p.Line(7, diffLine(strings.TrimSuffix(line, "\n")))
	}
	if f.Replaces {
		p.Line(7, layout.Faint(digest.ReplaceAdvice))
	}
	if len(f.Then) > 0 {
		p.Line(7, layout.Faint(digest.ThenAdvice))
	}
	for _, step := range f.Then {
		p.Line(7, layout.Green(digest.Pasteable(step)))
	}
}

func diffLine(line string) layout.Cell {
	switch {
	case strings.HasPrefix(line, "+"):
		return layout.Green(line)
	case strings.HasPrefix(line, "-"):
		return layout.Red(line)
	case strings.HasPrefix(line, "@"):
		return layout.Faint(line)
	}
	return layout.Plain(line)
}
