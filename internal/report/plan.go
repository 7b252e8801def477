package report

import (
	"bufio"
	"io"
	"slices"

	"github.com/berth-sched/berth/internal/ask/diagnose"
	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/sim"
)

// A Plan is a simulation that has ended.
type Plan struct {
	Cluster *sim.Cluster
	// Results are those of the inputs, and then of each step.
	Results   []sim.Result
	Skipped   []manifest.Skipped
	Waiting   []sim.Decision
	Findings  []sim.Finding
	Workloads []sim.Workload
	Mistakes  []diagnose.Mistake
	// Film must be set for the HTML format.
	Film *Film

	// Whether something was stuck already, and so does not count.
	oldWaiting func(sim.Decision) bool
	oldFinding func(sim.Finding) bool
}

// NewPlan takes stock of a cluster. What the baseline holds, if there is one, does not fail the plan.
func NewPlan(c *sim.Cluster, results []sim.Result, skipped []manifest.Skipped, baseline *plan.Baseline) *Plan {
	p := &Plan{Cluster: c, Results: results, Skipped: skipped, Waiting: c.Waiting(), Findings: c.Findings()}
	p.Workloads = c.Workloads()
	p.Mistakes = diagnose.Mistakes(c, p.Workloads)
	p.oldWaiting, p.oldFinding = baseline.Excuses(c)
	return p
}

// Failed reports whether the answer is no.
func (p *Plan) Failed() bool {
	return slices.ContainsFunc(p.Waiting, func(d sim.Decision) bool { return !p.oldWaiting(d) }) ||
		slices.ContainsFunc(p.Findings, func(f sim.Finding) bool { return !p.oldFinding(f) })
}

// Write writes the plan in one of the formats.
func (p *Plan) Write(w io.Writer, format Format, style Style) error {
	out := bufio.NewWriterSize(w, 1<<16)
	var err error
	switch format {
	case Text, Wide:
		p.writeText(&page{w: out, Style: style}, format == Wide)
	case JSON:
		err = p.writeJSON(out)
	case HTML:
		err = p.writeHTML(out)
	default:
		err = p.writeYAML(out)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// A summary counts pods as they stand at the end, and rejections and evictions as they happened.
type summary struct {
	Running     int `json:"running"`
	Pending     int `json:"pending"`
	Rejected    int `json:"rejected"`
	Evicted     int `json:"evicted"`
	Gated       int `json:"gated,omitempty"`
	Unsupported int `json:"unsupported,omitempty"`
	NotCreated  int `json:"notCreated,omitempty"`
	Terminating int `json:"terminating,omitempty"`
	Unreachable int `json:"unreachable,omitempty"`
}

func (p *Plan) summary() summary {
	n := p.Cluster.Counts()
	s := summary{Running: n.Running, Rejected: n.Rejected, Evicted: n.Evicted, Terminating: n.Terminating, Unreachable: n.Unreachable}
	for _, d := range p.Waiting {
		switch d.Outcome {
		case sim.Gated:
			s.Gated++
		case sim.Unsupported:
			s.Unsupported++
		default:
			s.Pending++
		}
	}
	for _, f := range p.Findings {
		if f.Kind == sim.NotCreated {
			s.NotCreated += f.Count
		}
	}
	return s
}
