package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/berth-sched/berth/internal/ask/diagnose"
	"github.com/berth-sched/berth/internal/text/printable"
)

const (
	domainsShown    = 8
	casualtiesShown = 5
)

// A Survival is the result of berth survive.
type Survival struct {
	diagnose.Survival
	Warnings []string `json:"warnings,omitempty"`
}

// Write writes the survival in one of the formats.
func (s Survival) Write(w io.Writer, format Format, style Style) error {
	return writeDocument(w, format, style, s.writeText, struct {
		Version int `json:"version"`
		Survival
	}{version, s})
}

func (s Survival) writeText(p *page) {
	var failed []diagnose.Domain
	var survivors []string
	for _, d := range s.Domains {
		if d.Survives {
			survivors = append(survivors, d.Value)
		} else {
			failed = append(failed, d)
		}
	}
	event := "loss"
	if s.Drain {
		event = "drain"
	}
	slices.SortStableFunc(failed, func(a, b diagnose.Domain) int { return cmp.Compare(lastingLosses(b), lastingLosses(a)) })
	for _, d := range failed[:min(len(failed), domainsShown)] {
		p.writeDomain(d, event)
	}
	if len(failed) > domainsShown {
		p.gap()
		p.more(0, len(failed)-domainsShown, "failing domain", " (-o json lists all)")
	}
	if len(survivors) > 0 {
		p.gap()
		p.line(0, cell{"✓ ", green}, cell{"The " + event + " of each of these is survived: " + some(survivors, domainsShown), plain})
	}
	if s.Unlabelled > 0 {
		s.Warnings = append(slices.Clip(s.Warnings), count(s.Unlabelled, "node")+" without that label took no turn")
	}
	p.writeWarnings(s.Warnings)
	p.gap()
	if len(failed) == 0 {
		p.line(0, cell{"✓ ", green}, cell{fmt.Sprintf("Every workload survives the %s of any one %s.", event, s.By), bold})
		return
	}
	p.line(0, cell{"✗ ", red}, cell{fmt.Sprintf("The %s of %s of %s is not survived.", event, number(len(failed)), count(len(s.Domains), "domain")), bold})
	p.line(2, cell{"For causes and fixes, run berth explain on the same input with --then " + printable.ShellWord(failed[0].Step), faint})
}

// lastingLosses counts the pods that do not come back.
func lastingLosses(d diagnose.Domain) (pods int) {
	for _, w := range d.Workloads {
		pods += max(w.Wanted-w.Final, 0)
	}
	return pods
}

func (p *page) writeDomain(d diagnose.Domain, event string) {
	p.gap()
	p.line(0, cell{"✗ ", red}, cell{"The " + event + " of " + d.Value, bold}, cell{" (" + count(d.Nodes, "node") + ")", faint})
	if len(d.Workloads) == 0 {
		p.paragraph(2, cell{d.Message, plain})
	}
	worst := slices.Clone(d.Workloads)
	slices.SortStableFunc(worst, func(a, b diagnose.Casualty) int { return cmp.Compare(b.Wanted-b.Final, a.Wanted-a.Final) })
	for _, w := range worst[:min(len(worst), casualtiesShown)] {
		p.line(2, cell{w.Workload + " in " + w.Namespace, plain}, cell{fmt.Sprintf(": wants %d, lowest %d, final %d", w.Wanted, w.Lowest, w.Final), faint})
		p.paragraph(4, cell{w.Message, plain})
	}
	p.more(2, len(worst)-casualtiesShown, "workload", " (-o json lists all)")
}
