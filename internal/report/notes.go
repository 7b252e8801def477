package report

import (
	"github.com/berth-sched/berth/internal/ask/lint"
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
