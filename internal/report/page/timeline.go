package page

import (
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// A Timeline is the page of a plan: the cluster after the inputs and after each step.
type Timeline struct {
	// Namespace is the one that a command means if it names none.
	Namespace string

	frames []Frame
	last   Picture
}

type stepView struct {
	ID       string       `json:"id"` // in the page's address
	Title    string       `json:"title"`
	Took     string       `json:"took,omitempty"`
	Refused  bool         `json:"refused,omitempty"`
	Output   []string     `json:"output,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Changes  []changeView `json:"changes,omitempty"`
	// Inputs are the flags with which berth explain plays up to here. They are "" if there are none that do.
	Inputs string `json:"inputs,omitempty"`
}

type changeView struct {
	Workload string `json:"workload"`
	Running  string `json:"running"`
	Events   string `json:"events"`
	Short    bool   `json:"short,omitempty"`
}

// RecordBefore adds the cluster as it is without the manifests. The first of its problems are diagnosed.
func (t *Timeline) RecordBefore(p *plan.Plan, diagnosed []explain.ProblemGroup) {
	t.record(p, diagnosed, &stepView{ID: "before", Title: "Before"})
}

// Record adds the step after which the plan's cluster has just settled. Inputs are the flags that play up to it, quoted for a shell.
func (t *Timeline) Record(p *plan.Plan, diagnosed []explain.ProblemGroup, inputs string) {
	number := len(p.Results) - 1
	result := p.Results[number]
	step := &stepView{
		ID: strconv.Itoa(number), Title: "The inputs", Refused: len(result.Refusals) > 0, Inputs: inputs,
		Output: result.OutputWithoutEvictions(), Warnings: result.WarningsWithoutDaemonSets(),
	}
	if number > 0 {
		step.Title = fmt.Sprintf("%d. %s", number, result.Command)
	}
	if took := result.End - result.Start; took > 0 {
		step.Took = layout.Duration(took)
	}
	for _, change := range digest.Changes(p.Cluster, result, digest.MostChangedFirst(result.Changes)) {
		step.Changes = append(step.Changes, changeView{digest.Name(change.Ref), change.Running, change.Events, change.Short})
	}
	t.record(p, diagnosed, step)
}

func (t *Timeline) record(p *plan.Plan, diagnosed []explain.ProblemGroup, step *stepView) {
	next := t.last.Next(p.Cluster)
	frame := next.frameSince(&t.last)
	frame.Answer, frame.Verdict, frame.Judgement, frame.Step = p.Verdict(), digest.Verdict(p), Judge(p, diagnosed), step
	if counts := p.Cluster.Devices(); counts != nil {
		frame.Judgement.Notes = slices.Insert(frame.Judgement.Notes, 0, "Devices of "+digest.Devices(counts)+".")
	}
	t.frames, t.last = append(t.frames, frame), *next
}

// Write writes the page.
func (t *Timeline) Write(w io.Writer) error {
	return write(w, "berth plan", "", document{Frames: t.frames, Namespace: t.Namespace})
}
