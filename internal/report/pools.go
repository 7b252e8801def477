package report

import (
	"fmt"

	"github.com/berth-sched/berth/internal/ask/explain"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// poolsShown is how many pools a plan tells of for one problem. An explanation has all.
const poolsShown = 3

func writePoolRefusals(p *layout.Printer, indent int, refusals []explain.PoolRefusal, shown int, hint string) {
	for _, r := range refusals[:shown] {
		p.Paragraph(indent, layout.Plain(r.Detail))
	}
	p.More(indent, len(refusals)-shown, "pool", hint)
}

func poolBullets(refusals []explain.PoolRefusal) (text string) {
	shown := min(len(refusals), poolsShown)
	for _, r := range refusals[:shown] {
		text += bullet("No new node", r.Detail)
	}
	if left := len(refusals) - shown; left > 0 {
		text += fmt.Sprintf("- … and %s\n", layout.Count(left, "more pool"))
	}
	return text
}

// writeGrowth tells what pools add when each domain is taken away.
func (s Survival) writeGrowth(p *layout.Printer, limit int) {
	var lines []string
	var added []trial.AddedNode
	for _, d := range s.Domains {
		if len(d.AddedNodes) > 0 {
			lines, added = append(lines, fmt.Sprintf("after the %s of %s: %s", s.event(), d.Value, digest.MoreNodes(d.Growth))), append(added, d.AddedNodes...)
		}
	}
	if len(lines) == 0 {
		return
	}
	p.Heading("Pools add nodes")
	shown := min(len(lines), limit)
	for _, line := range lines[:shown] {
		p.Paragraph(2, layout.Plain(line))
	}
	p.More(2, len(lines)-shown, "domain", wideListsEveryRow)
	writeEstimate(p, 2, added)
}
