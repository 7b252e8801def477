package report

import (
	"github.com/berth-sched/berth/internal/ask/lint"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

func writeWarnings(p *layout.Printer, warnings []string) {
	if len(warnings) > 0 {
		p.Gap()
	}
	for _, warning := range warnings {
		p.Paragraph(0, layout.Yellow("Note: "+warning))
	}
}

// writeRelease names the release of Kubernetes that an answer holds for, unless that is "".
func writeRelease(p *layout.Printer, kubernetes string) {
	if kubernetes != "" {
		p.Gap()
		p.Line(0, layout.Faint(digest.DecidedAs(kubernetes)))
	}
}

func writeMistakes(p *layout.Printer, mistakes []lint.Mistake, limit int, hint string) {
	if len(mistakes) == 0 {
		return
	}
	p.Heading("Likely mistakes")
	shown := min(limit, len(mistakes))
	for _, m := range mistakes[:shown] {
		p.Paragraph(2, layout.Yellow(digest.Mistake(m)))
	}
	p.More(2, len(mistakes)-shown, "mistake", hint)
}

const unjudgedShown = 6

func markOf(verdict trial.Verdict) layout.Cell {
	switch verdict {
	case trial.Yes:
		return layout.Green("✓ ")
	case trial.No:
		return layout.Red("✗ ")
	}
	return layout.Yellow("? ")
}

// writeUnjudged lists what is not judged, what the manifests and steps bring first.
func writeUnjudged(p *layout.Printer, unjudged []trial.Unjudged, limit int, hint string) {
	if len(unjudged) == 0 {
		return
	}
	p.Heading("Not judged")
	unjudged = digest.NewFirst(unjudged)
	shown := min(limit, len(unjudged))
	for _, u := range unjudged[:shown] {
		if u.Preexisting {
			p.Line(2, layout.Yellow("· "), layout.Bold(digest.UnjudgedName(u)), layout.Faint(" (already there)"))
		} else {
			p.Line(2, markOf(trial.Unknown), layout.Bold(digest.UnjudgedName(u)))
		}
		p.Paragraph(4, layout.Plain(u.Reason))
	}
	p.More(2, len(unjudged)-shown, "object", hint)
}
