package report

import (
	"io"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// How much the text shows of all that is stuck, so that it stays within two screens.
const (
	// GroupsShown get their fixes sought. Any others are only counted.
	GroupsShown = 8
	// Once the text has linesInFull, a group gets only its cause and its first fix.
	linesInFull = 40
	// The example of several workloads shows fewer of its nodes, which the others need not share.
	exampleGroupsShown = 3
	// Of its diffs it shows only that of the first fix, if it has at most so many lines.
	longestDiff = 20
)

// AddGroup adds the next of Groups. As text it is written at once, while the others are still being worked out.
func (e *Explanation) AddGroup(w io.Writer, format Format, g explain.ProblemGroup) error {
	if e.Groups = append(e.Groups, g); format != Text || len(e.Groups) > GroupsShown {
		return nil
	}
	return writeDocument(w, Text, func(p *layout.Printer) {
		p.Started = e.lines > 0
		p.Gap()
		if len(g.Members) > 1 {
			p.Line(0, layout.Bold(digest.GroupSize(g.Members, g.Pods)+" with one cause"+digest.ShortOf(g.Resource, g.Oversized)+": "),
				layout.Plain(digest.Members(g.Members, digest.Name)+". For example:"))
		}
		if writeVerdictOn(p, g.Example, e.isUnjudged(g.Example)); e.lines < linesInFull {
			writeGroupInFull(p, g)
		} else {
			e.inBrief++
			writeFirstFix(p, g)
		}
		e.lines += p.Lines
	}, nil)
}

func writeGroupInFull(p *layout.Printer, g explain.ProblemGroup) {
	if len(g.Members) <= 1 {
		writeDiagnosis(p, g.Example)
		return
	}
	writeEvidence(p, g.Example, exampleGroupsShown)
	if len(g.Fixes) > 0 {
		section(p, "Fixes, each proven in the simulation")
	}
	for i, f := range g.Fixes {
		if f.Summary = digest.FixSummary(g, f); f.Diff != "" && (i > 0 || strings.Count(f.Diff, "\n") > longestDiff) {
			f.Summary, f.Diff, f.Then, f.Replaces = f.Summary+" Name the example to see its diff.", "", nil, false
		}
		writeFix(p, i+1, f.Fix)
	}
	writeTried(p, g.Example)
}

// writeFirstFix leaves out the commands, which are not to be pasted without reading what they give up.
func writeFirstFix(p *layout.Printer, g explain.ProblemGroup) {
	if len(g.Fixes) == 0 {
		p.Line(2, layout.Faint("No fix was found."))
		return
	}
	p.Paragraph(2, layout.Green("First fix: "+digest.FixSummary(g, g.Fixes[0])))
	if warning := g.Fixes[0].Warning; warning != "" {
		p.Paragraph(2, layout.Red("Warning: "+warning))
	}
}

func (e Explanation) writeLeftOut(p *layout.Printer) {
	left := e.Groups[min(len(e.Groups), GroupsShown):]
	if len(left)+e.inBrief == 0 {
		return
	}
	p.Gap()
	pods := 0
	for _, g := range left {
		pods += g.Pods
	}
	p.More(0, len(left), "problem", ", with "+layout.Count(pods, "pod")+" (-o json lists all)")
	p.Line(0, layout.Faint("Name a pod or a workload to see all of its nodes and fixes."))
}

type problemGroupJSON struct {
	Group     int             `json:"group"`
	Outcome   problem.Outcome `json:"outcome"`
	Resource  v1.ResourceName `json:"resource,omitempty"`
	Oversized bool            `json:"oversized,omitempty"`
	Count     int             `json:"count"`
	Workloads int             `json:"workloads"`
	// The rest is about the example.
	Pod       string             `json:"pod,omitempty"`
	Workload  string             `json:"workload,omitempty"`
	Namespace string             `json:"namespace,omitempty"`
	Step      string             `json:"step,omitempty"`
	Cause     string             `json:"cause"`
	Fixes     []explain.GroupFix `json:"fixes"`
	Abridged  bool               `json:"abridged,omitempty"`
}

func (e Explanation) groupsJSON() (groups []problemGroupJSON) {
	for _, g := range e.Groups {
		d := g.Example
		groups = append(groups, problemGroupJSON{
			Group: d.Group, Outcome: d.Outcome, Resource: g.Resource, Oversized: g.Oversized, Count: g.Pods, Workloads: len(g.Members),
			Pod: d.Pod, Workload: d.Workload, Namespace: d.Namespace, Step: d.Step, Cause: d.Cause,
			Fixes: append([]explain.GroupFix{}, g.Fixes...), Abridged: d.Abridged,
		})
	}
	return groups
}
