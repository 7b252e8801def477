package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// writeSteps shows what each step changed, and what the inputs did to pods that were running.
func (t planText) writeSteps() {
	if inputs := t.Results[0]; slices.ContainsFunc(inputs.Changes, func(c sim.Change) bool { return c.Before > 0 || c.Stopped > 0 }) {
		t.heading("Applying the inputs")
		t.writeChanges(inputs)
	}
	for i, result := range t.Results[1:] {
		t.gap()
		title := []cell{{fmt.Sprintf("Step %d: %s", i+1, result.Command), bold}}
		if took := result.End - result.Start; took > 0 {
			title = append(title, cell{" (settles after " + span(took) + ")", faint})
		}
		if len(result.Refusals) > 0 {
			title = append(title, cell{" (refused)", red})
		}
		t.line(0, title...)
		t.writeOutput(result.Output)
		t.writeWarnings(result.Warnings)
		t.writeChanges(result)
	}
}

// writeOutput gives the gist of what kubectl would print, leaving the pods to the lines that follow.
func (t planText) writeOutput(output []string) {
	const linesShown = 3
	if len(output) > linesShown {
		output = slices.DeleteFunc(slices.Clone(output), func(line string) bool { return strings.HasSuffix(line, " evicted") })
	}
	if len(output) > 0 {
		t.paragraph(2, cell{some(output, t.limit(len(output), linesShown)), faint})
	}
}

func (t planText) writeWarnings(warnings []string) {
	const warningsShown = 2
	// Every drain says this, and the flag has asked for it.
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(warning string) bool {
		return strings.HasPrefix(warning, "ignoring DaemonSet-managed Pods") && !strings.Contains(warning, ";")
	})
	shown := t.limit(len(warnings), warningsShown)
	for _, warning := range warnings[:shown] {
		t.paragraph(2, cell{"Warning: " + warning, yellow})
	}
	t.more(2, len(warnings)-shown, "warning", seeWide)
}

// A movement is where one workload's pods went during a step, and why others left.
type movement struct {
	placed      map[string]int
	evicted     map[string]int // by the word for the reason
	rejected    int
	first, last time.Duration // of the evictions, since the step began
}

var evictionWords = map[string]string{
	sim.ReasonTaint:       "evicted by a taint",
	sim.ReasonDrain:       "evicted",
	sim.ReasonNodeDeleted: "deleted with the node",
}

func movements(result sim.Result) map[kube.Ref]*movement {
	moved := map[kube.Ref]*movement{}
	for _, d := range result.Decisions {
		m := moved[workloadOf(d)]
		if m == nil {
			m = &movement{placed: map[string]int{}, evicted: map[string]int{}}
			moved[workloadOf(d)] = m
		}
		switch d.Outcome {
		case sim.Scheduled:
			m.placed[d.Node]++
		case sim.Rejected:
			m.rejected++
		default:
			if m.last = d.At - result.Start; len(m.evicted) == 0 {
				m.first = m.last
			}
			m.evicted[cmp.Or(evictionWords[d.Reason], "preempted")]++
		}
	}
	return moved
}

func (t planText) writeChanges(result sim.Result) {
	changes := result.Changes
	if len(changes) == 0 {
		t.line(2, cell{"no pod changed", faint})
		return
	}
	shown := t.limit(len(changes), changesShown)
	if shown < len(changes) {
		changes = mostChangedFirst(changes)
	}
	moved := movements(result)
	var rows [][]cell
	for _, change := range changes[:shown] {
		running := cell{text: runningCounts(change)}
		if isShort(change.Workload) {
			running.ink = red
		}
		rows = append(rows, []cell{{text: t.name(change.Ref)}, running, {text: story(t.Cluster, change, cmp.Or(moved[change.Ref], &movement{}))}})
	}
	t.table(2, rows)
	t.more(2, len(changes)-shown, "workload", seeWide)
}

func mostChangedFirst(changes []sim.Change) []sim.Change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b sim.Change) int {
		return cmp.Or(cmp.Compare(b.Wanted-b.Running, a.Wanted-a.Running), cmp.Compare(b.Started+b.Stopped, a.Started+a.Stopped))
	})
}

// runningCounts gives the count before a step, at its lowest if that was lower, and after it.
func runningCounts(change sim.Change) string {
	text := number(change.Before) + " → "
	if change.Lowest < min(change.Before, change.Running) {
		text += number(change.Lowest) + " → "
	}
	return text + number(change.Running) + " running"
}

// story tells what happened to a workload's pods, in the order in which such things do.
func story(c *sim.Cluster, change sim.Change, m *movement) string {
	var parts []string
	tell := func(pods int, what string) {
		switch {
		case pods <= 0:
		case change.Kind == kinds.Pod.Name:
			parts = append(parts, what)
		default:
			parts = append(parts, number(pods)+" "+what)
		}
	}
	when, unexplained := "", change.Stopped
	if m.last > 0 {
		when = " after " + span(m.first)
	}
	if m.last > m.first {
		when += " to " + span(m.last)
	}
	for _, word := range slices.Sorted(maps.Keys(m.evicted)) {
		tell(m.evicted[word], word+when)
		unexplained -= m.evicted[word]
	}
	tell(unexplained, "stopped")
	tell(m.rejected, "rejected")
	placed := 0
	for _, pods := range m.placed {
		placed += pods
	}
	if nodes := slices.Collect(maps.Keys(m.placed)); len(nodes) == 1 {
		tell(placed, "placed on "+nodes[0])
	} else {
		tell(placed, "placed on "+whereabouts(c, m.placed))
	}
	tell(change.Waiting, "waiting")
	return strings.Join(parts, "; ")
}
