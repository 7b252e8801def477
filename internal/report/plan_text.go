package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// How many entries each part of the text shows, so that the whole stays within two screens.
const (
	problemsShown  = 8
	changesShown   = 5
	workloadsShown = 20
	nodesShown     = 12
)

const seeWide = " (-o wide lists all)"

// planText is a plan that is being written for people.
type planText struct {
	*plan.Plan
	*layout.Printer
	wide bool
	// qualified is set if the workloads are in several namespaces, so that each name needs its namespace.
	qualified bool
}

func (p Plan) writeText(out *layout.Printer, wide bool) {
	workloads := p.Workloads
	t := planText{Plan: p.Plan, Printer: out, wide: wide}
	t.qualified = slices.ContainsFunc(workloads, func(w sim.Workload) bool { return w.Namespace != workloads[0].Namespace })
	t.writeProblems()
	writeUnjudged(out, p.Unjudged, t.limit(len(p.Unjudged), unjudgedShown), seeWide)
	writeMistakes(out, p.Mistakes, t.limit(len(p.Mistakes), mistakesShown), seeWide)
	t.writeSteps()
	if wide {
		t.writePods()
	} else {
		t.writeWorkloads(workloads)
	}
	t.writeNodes()
	t.writeGrowth()
	t.writeNotes()
	t.writeVerdict()
}

// limit returns how many of n entries to show. Leaving out a single one would save no line.
func (t planText) limit(n, usual int) int {
	if t.wide || n <= usual+1 {
		return n
	}
	return usual
}

func (t planText) name(ref kube.Ref) string {
	if t.qualified {
		return ref.String() + " in " + cmp.Or(ref.Namespace, metav1.NamespaceDefault)
	}
	return ref.String()
}

func (t planText) writeWorkloads(workloads []sim.Workload) {
	if len(workloads) == 0 {
		return
	}
	shown := t.limit(len(workloads), workloadsShown)
	if shown < len(workloads) {
		workloads = t.mostRelevantFirst(workloads)
	}
	rows := [][]layout.Cell{layout.Header("WORKLOAD", "RUNNING", "NODES")}
	if t.qualified {
		rows[0] = append(layout.Header("NAMESPACE"), rows[0]...)
	}
	for _, w := range workloads[:shown] {
		colour := layout.Green
		if digest.IsShort(w) {
			colour = layout.Red
		}
		running := colour(layout.Number(w.Running) + "/" + layout.Number(w.Wanted) + digest.ReadyIfFewer(w))
		row := []layout.Cell{layout.Plain(w.String()), running, layout.Plain(digest.Whereabouts(t.Cluster, w.RunningOn()))}
		if t.qualified {
			row = append([]layout.Cell{layout.Plain(w.Namespace)}, row...)
		}
		rows = append(rows, row)
	}
	t.Gap()
	t.Table(0, rows)
	hint := ", all running" + seeWide
	if slices.ContainsFunc(workloads[shown:], digest.IsShort) {
		hint = seeWide
	}
	t.More(0, len(workloads)-shown, "workload", hint)
}

// mostRelevantFirst puts first the workloads that are short of pods, then those that the plan changed.
func (t planText) mostRelevantFirst(workloads []sim.Workload) []sim.Workload {
	lastChanged := map[kube.Ref]int{}
	for i, result := range t.Results {
		for _, change := range result.Changes {
			lastChanged[change.Ref] = i + 1
		}
	}
	interest := func(w *sim.Workload) int {
		if digest.IsShort(*w) {
			return math.MaxInt
		}
		return lastChanged[w.Ref]
	}
	byInterest := map[int][]sim.Workload{}
	for _, w := range workloads {
		byInterest[interest(&w)] = append(byInterest[interest(&w)], w)
	}
	workloads = nil
	for _, level := range slices.Backward(slices.Sorted(maps.Keys(byInterest))) {
		group := byInterest[level]
		slices.SortStableFunc(group, func(a, b sim.Workload) int { return cmp.Compare(b.Wanted, a.Wanted) })
		workloads = append(workloads, group...)
	}
	return workloads
}

func (t planText) writeNotes() {
	const notesShown, kindsShown = 4, 6
	ignored, notPlayed := digest.SkippedKinds(t.Plan)
	warnings := t.Cluster.Warnings()
	if len(ignored)+len(notPlayed)+len(warnings) == 0 {
		return
	}
	t.Gap()
	if len(notPlayed) > 0 {
		t.Paragraph(0, layout.Yellow(digest.NotPlayedNote(notPlayed)))
	}
	shown := t.limit(len(warnings), notesShown)
	for _, warning := range warnings[:shown] {
		t.Paragraph(0, layout.Yellow("Note: "+warning))
	}
	t.More(0, len(warnings)-shown, "note", seeWide)
	if len(ignored) > 0 {
		t.Paragraph(0, layout.Faint("Skipped, with no bearing on placement: "+layout.Some(ignored, t.limit(len(ignored), kindsShown))+"."))
	}
}

func (t planText) writeVerdict() {
	writeRelease(t.Printer, t.Cluster.Kubernetes().String())
	t.Line(0, markOf(t.Verdict()), layout.Bold(digest.Verdict(t.Plan)))
}
