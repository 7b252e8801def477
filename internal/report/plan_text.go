package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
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
	*Plan
	*page
	wide bool
	// qualified is set if workloads are in several namespaces, so that a name needs its own.
	qualified bool
}

func (p *Plan) writeText(out *page, wide bool) {
	workloads := p.Workloads
	t := planText{Plan: p, page: out, wide: wide}
	t.qualified = slices.ContainsFunc(workloads, func(w sim.Workload) bool { return w.Namespace != workloads[0].Namespace })
	t.writeProblems()
	t.writeMistakes(p.Mistakes, t.limit(len(p.Mistakes), mistakesShown), seeWide)
	t.writeSteps()
	if wide {
		t.writePods()
	} else {
		t.writeWorkloads(workloads)
	}
	t.writeNodes()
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

// workloadOf returns what a decision is about: the pod's workload, or the pod if it has none.
func workloadOf(d sim.Decision) kube.Ref {
	return cmp.Or(d.Workload, kube.Ref{Kind: kinds.Pod.Name, Namespace: d.Namespace, Name: d.Pod})
}

func (t planText) writeWorkloads(workloads []sim.Workload) {
	if len(workloads) == 0 {
		return
	}
	shown := t.limit(len(workloads), workloadsShown)
	if shown < len(workloads) {
		workloads = t.mostTelling(workloads)
	}
	rows := [][]cell{header("WORKLOAD", "RUNNING", "NODES")}
	if t.qualified {
		rows[0] = append(header("NAMESPACE"), rows[0]...)
	}
	for _, w := range workloads[:shown] {
		running := cell{number(w.Running) + "/" + number(w.Wanted), green}
		if isShort(w) {
			running.ink = red
		}
		row := []cell{{text: w.String()}, running, {text: whereabouts(t.Cluster, w.RunningOn())}}
		if t.qualified {
			row = append([]cell{{text: w.Namespace}}, row...)
		}
		rows = append(rows, row)
	}
	t.gap()
	t.table(0, rows)
	hint := ", all running" + seeWide
	if slices.ContainsFunc(workloads[shown:], isShort) {
		hint = seeWide
	}
	t.more(0, len(workloads)-shown, "workload", hint)
}

func isShort(w sim.Workload) bool { return w.Running < w.Wanted || w.Waiting > 0 }

// mostTelling puts first the workloads that are short of pods, then those that the plan changed.
func (t planText) mostTelling(workloads []sim.Workload) []sim.Workload {
	lastChanged := map[kube.Ref]int{}
	for i, result := range t.Results {
		for _, change := range result.Changes {
			lastChanged[change.Ref] = i + 1
		}
	}
	interest := func(w *sim.Workload) int {
		if isShort(*w) {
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

// whereabouts names a few nodes with their counts of pods, and sums up more by zone.
func whereabouts(c *sim.Cluster, onNode map[string]int) string {
	const fewNodes, fewZones = 4, 4
	if len(onNode) <= fewNodes {
		return tallies(onNode)
	}
	onZone := map[string]int{}
	for name, pods := range onNode {
		zone := ""
		if node, ok := c.Get(kinds.Node, "", name).(*v1.Node); ok {
			zone = kube.ZoneOf(node)
		}
		onZone[cmp.Or(zone, noZone)] += pods
	}
	switch text := count(len(onNode), "node"); {
	case len(onZone) == 1 && onZone[noZone] > 0:
		return text
	case len(onZone) > fewZones:
		return text + " in " + count(len(onZone), "zone")
	default:
		return text + ": " + tallies(onZone)
	}
}

func tallies(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 1 {
			name += " ×" + number(counts[name])
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, ", ")
}

// skippedKinds counts the kinds that have no bearing on placement, and those that would have made pods.
func (p *Plan) skippedKinds() (ignored, notPlayed []string) {
	for _, s := range p.Skipped {
		if entry := fmt.Sprintf("%s ×%s", s.Kind, number(s.Count)); s.NotPlayed {
			notPlayed = append(notPlayed, entry)
		} else {
			ignored = append(ignored, entry)
		}
	}
	return ignored, notPlayed
}

func notPlayedNote(counts []string) string {
	return "Not played, so the pods that they would add or remove are not in this plan: " + strings.Join(counts, ", ") + "."
}

func (t planText) writeNotes() {
	const notesShown, kindsShown = 4, 6
	ignored, notPlayed := t.skippedKinds()
	warnings := t.Cluster.Warnings()
	if len(ignored)+len(notPlayed)+len(warnings) == 0 {
		return
	}
	t.gap()
	if len(notPlayed) > 0 {
		t.paragraph(0, cell{notPlayedNote(notPlayed), yellow})
	}
	shown := t.limit(len(warnings), notesShown)
	for _, warning := range warnings[:shown] {
		t.paragraph(0, cell{"Note: " + warning, yellow})
	}
	t.more(0, len(warnings)-shown, "note", seeWide)
	if len(ignored) > 0 {
		t.paragraph(0, cell{"Skipped, with no bearing on placement: " + some(ignored, t.limit(len(ignored), kindsShown)) + ".", faint})
	}
}

func (t planText) writeVerdict() {
	mark := cell{"✓ ", green}
	if t.Failed() {
		mark = cell{"✗ ", red}
	}
	t.gap()
	t.line(0, mark, cell{t.verdict(), bold})
}

func (p *Plan) verdict() string {
	s := p.summary()
	text := count(s.Running, "pod") + " running"
	for _, part := range []struct {
		n    int
		what string
	}{
		{s.Pending, "Pending"}, {s.Gated, "gated"}, {s.Unsupported, "unsupported"}, {s.NotCreated, "not created"},
		{s.Rejected, "rejected"}, {s.Evicted, "evicted"}, {s.Terminating, "stuck Terminating"}, {s.Unreachable, "unreachable"},
	} {
		if part.n > 0 {
			text += ", " + number(part.n) + " " + part.what
		}
	}
	if !p.Failed() && len(p.Waiting)+len(p.Findings) > 0 {
		return text + ". Nothing is stuck that was not stuck before."
	}
	return text + "."
}
