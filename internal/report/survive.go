package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A Survival is the result of berth survive.
type Survival struct {
	survive.Result
	Threshold  survive.Threshold `json:"-"`
	Kubernetes string            `json:"kubernetesVersion"`
	Warnings   []string          `json:"warnings,omitempty"`
}

// Write writes the survival in one of the formats.
func (s Survival) Write(w io.Writer, format Format) error {
	wide := format == Wide
	if wide {
		format = Text
	}
	return writeDocument(w, format, func(p *layout.Printer) { s.writeText(p, wide) }, struct {
		Version int `json:"version"`
		Survival
	}{version, s})
}

func (s Survival) event() string {
	if s.Drain {
		return "drain"
	}
	return "loss"
}

func (s Survival) writeText(p *layout.Printer, wide bool) {
	failed, namesLimit, unjudgedLimit := s.Failed(), domainsShown, unjudgedShown
	if s.Selector != "" {
		p.Paragraph(0, layout.Faint(fmt.Sprintf("Judging only the %s that -l %s picks.", layout.Count(s.Selected, "workload"), printable.ShellWord(s.Selector))))
	}
	if s.Devices != nil {
		p.Paragraph(0, layout.Faint("Devices of "+digest.Devices(s.Devices)+"."))
	}
	if wide {
		namesLimit, unjudgedLimit = len(s.Domains), len(s.Unjudged)
		writeEveryDomain(p, failed, s.event())
	} else {
		writeWorstDomains(p, failed, s.event())
	}
	s.writeUnharmed(p, trial.Yes, "is survived", namesLimit)
	s.writeUnharmed(p, trial.Unknown, "breaks nothing that berth can judge", namesLimit)
	s.writeGrowth(p, namesLimit)
	writeUnjudged(p, s.Unjudged, unjudgedLimit, wideListsEveryRow)
	var heldUp []string
	for _, d := range s.Domains {
		if d.HeldUpByOthers {
			heldUp = append(heldUp, d.Value)
		}
	}
	if len(heldUp) > 0 {
		s.Warnings = append(slices.Clip(s.Warnings), "workloads that -l leaves out hold up the drain of "+layout.Some(heldUp, namesLimit))
	}
	if s.Unlabelled > 0 {
		s.Warnings = append(slices.Clip(s.Warnings), layout.Count(s.Unlabelled, "node")+" without that label took no turn")
	}
	writeWarnings(p, s.Warnings)
	writeRelease(p, s.Kubernetes)
	s.writeVerdict(p, failed)
}

func (s Survival) writeUnharmed(p *layout.Printer, verdict trial.Verdict, outcome string, limit int) {
	var values []string
	for _, d := range s.Domains {
		if d.Verdict == verdict {
			values = append(values, d.Value)
		}
	}
	if len(values) > 0 {
		p.Gap()
		p.Line(0, markOf(verdict), layout.Plain(fmt.Sprintf("The %s of each of these %s: %s", s.event(), outcome, layout.Some(values, limit))))
	}
}

func (s Survival) writeVerdict(p *layout.Printer, failed []survive.Domain) {
	switch s.Verdict {
	case trial.Yes:
		subject := "Every workload"
		if s.Selector != "" {
			subject += " that -l picks"
		}
		p.Line(0, markOf(s.Verdict), layout.Bold(fmt.Sprintf("%s survives the %s of any one %s.", subject, s.event(), s.By)))
	case trial.Unknown:
		p.Line(0, markOf(s.Verdict), layout.Bold(fmt.Sprintf("What the %s of any one %s would do depends on what is not judged.", s.event(), s.By)))
	default:
		var counts []string
		for _, severity := range survive.Severities {
			if n := len(withSeverity(failed, severity)); n > 0 {
				counts = append(counts, fmt.Sprintf("%s in %s", severity, layout.Number(n)))
			}
		}
		p.Line(0, markOf(s.Verdict), layout.Bold(fmt.Sprintf("The %s of %s of %s is not survived.", s.event(), layout.Number(len(failed)), layout.Count(len(s.Domains), "domain"))),
			layout.Plain(" At worst: "+strings.Join(counts, ", ")+"."))
		p.Line(2, layout.Faint(hintFor(failed[0])))
	}
	if note := s.statusNote(); note != "" {
		p.Paragraph(2, layout.Plain(note))
	}
}

// hintFor points to explain only if that would find something stuck.
func hintFor(worst survive.Domain) string {
	advice := "To see what moves, run berth plan"
	if worst.LeavesStuck() {
		advice = "For causes and fixes, run berth explain"
	}
	return fmt.Sprintf("The worst is %s. %s on the same input with --then %s", worst.Value, advice, printable.ShellWord(worst.Step))
}

// statusNote gives the reason for an exit status that does not follow from the verdict, and the way to let mild harm pass.
func (s Survival) statusNote() string {
	switch fails := s.Fails(s.Threshold); {
	case fails && !s.Reaches(s.Threshold.Severity):
		return "The exit status is 1 for what is not judged, as --fail-on unjudged asks."
	case !fails && s.Verdict == trial.No && len(s.Unjudged) > 0:
		return fmt.Sprintf("The exit status is 0: --fail-on %s lets milder harm pass. What is not judged could be worse.", s.Threshold.Severity)
	case !fails && s.Verdict == trial.No:
		return fmt.Sprintf("The exit status is 0: --fail-on %s lets milder harm pass.", s.Threshold.Severity)
	case fails && !s.Reaches(survive.Short):
		return "Every workload that is interrupted recovers; --fail-on short lets that pass."
	}
	return ""
}
