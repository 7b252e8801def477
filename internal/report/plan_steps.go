package report

import (
	"fmt"
	"slices"

	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// writeSteps shows what each step changed, and what the inputs did to pods that were running.
func (t planText) writeSteps() {
	if inputs := t.Results[0]; slices.ContainsFunc(inputs.Changes, func(c sim.Change) bool { return c.Before > 0 || c.Stopped > 0 }) {
		t.Heading("Applying the inputs")
		t.writeChanges(inputs)
	}
	for i, result := range t.Results[1:] {
		t.Gap()
		title := []layout.Cell{layout.Bold(fmt.Sprintf("Step %d: %s", i+1, result.Command))}
		if took := result.End - result.Start; took > 0 {
			title = append(title, layout.Faint(" (settles after "+layout.Duration(took)+")"))
		}
		if len(result.Refusals) > 0 {
			title = append(title, layout.Red(" (refused)"))
		}
		t.Line(0, title...)
		t.writeOutput(result)
		t.writeStepWarnings(result)
		t.writeChanges(result)
	}
}

// writeOutput gives the gist of what kubectl would print, leaving the pods to the lines that follow.
func (t planText) writeOutput(result sim.Result) {
	const linesShown = 3
	if result.OneLineANode {
		t.writeNodeLines(result.Output)
		return
	}
	output := result.Output
	if len(output) > linesShown {
		output = result.OutputWithoutEvictions()
	}
	if len(output) > 0 {
		t.Paragraph(2, layout.Faint(layout.Some(output, t.limit(len(output), linesShown))))
	}
}

func (t planText) writeNodeLines(lines []string) {
	const linesShown = 12
	shown := t.limit(len(lines), linesShown)
	for _, line := range lines[:shown] {
		t.Line(2, layout.Faint(line))
	}
	t.More(2, len(lines)-shown, "node", seeWide)
}

func (t planText) writeStepWarnings(result sim.Result) {
	const warningsShown = 2
	// Every drain with --ignore-daemonsets warns that it ignores them, which tells the reader nothing.
	warnings := result.WarningsWithoutDaemonSets()
	shown := t.limit(len(warnings), warningsShown)
	for _, warning := range warnings[:shown] {
		t.Paragraph(2, layout.Yellow("Warning: "+warning))
	}
	t.More(2, len(warnings)-shown, "warning", seeWide)
}

func (t planText) writeChanges(result sim.Result) {
	changes := result.Changes
	if len(changes) == 0 {
		t.Line(2, layout.Faint("no pod changed"))
		return
	}
	shown := t.limit(len(changes), changesShown)
	if shown < len(changes) {
		changes = digest.MostChangedFirst(changes)
	}
	var rows [][]layout.Cell
	for _, change := range digest.Changes(t.Cluster, result, changes[:shown]) {
		running := layout.Plain(change.Running)
		if change.Short {
			running = layout.Red(change.Running)
		}
		rows = append(rows, []layout.Cell{layout.Plain(t.name(change.Ref)), running, layout.Plain(change.Events)})
	}
	t.Table(2, rows)
	t.More(2, len(changes)-shown, "workload", seeWide)
}
