package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/diagnose"
)

// A Capacity is the result of berth capacity.
type Capacity struct {
	diagnose.Capacity
	Warnings []string `json:"warnings,omitempty"`
}

// Write writes the capacity in one of the formats.
func (c Capacity) Write(w io.Writer, format Format, style Style) error {
	return writeDocument(w, format, style, c.writeText, struct {
		Version int `json:"version"`
		Capacity
	}{version, c})
}

func (c Capacity) writeText(p *page) {
	p.line(0, cell{fmt.Sprintf("%s in %s has room for %s", c.Workload, c.Namespace, count(c.More, "more pod")), bold},
		cell{fmt.Sprintf(" beside the %s running.", number(c.Running)), plain})
	p.heading("What stops the next")
	p.paragraph(2, cell{c.Cause, plain})
	if c.Message != c.Cause {
		p.paragraph(2, cell{c.Message, faint})
	}
	if len(c.Nodes) > 0 {
		p.heading("Where they would go")
		c.writeShares(p)
	}
	p.writeWarnings(c.Warnings)
}

func (c Capacity) writeShares(p *page) {
	shown := min(len(c.Nodes), nodesShown)
	zones := map[string]int{}
	var rows [][]cell
	for i, share := range c.Nodes {
		if share.Zone != "" {
			zones[share.Zone] += share.More
		}
		if i < shown {
			rows = append(rows, []cell{{share.Name, plain}, {share.Zone, faint}, {"+" + number(share.More), green}})
		}
	}
	p.table(2, rows)
	p.more(2, len(c.Nodes)-shown, "node", " (-o json lists all)")
	if len(zones) > 0 && len(zones) < len(c.Nodes) {
		var sums []string
		for _, zone := range slices.Sorted(maps.Keys(zones)) {
			sums = append(sums, zone+" +"+number(zones[zone]))
		}
		p.paragraph(2, cell{"By zone: " + strings.Join(sums, ", "), plain})
	}
}
