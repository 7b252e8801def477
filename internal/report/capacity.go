package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/ask/capacity"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// A Capacity is the result of berth capacity.
type Capacity struct {
	capacity.Result
	Kubernetes string   `json:"kubernetesVersion"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Write writes the capacity in one of the formats.
func (c Capacity) Write(w io.Writer, format Format) error {
	var more *int
	if c.Verdict == trial.Yes {
		more = &c.More
	}
	return writeDocument(w, format, c.writeText, struct {
		Version int `json:"version"`
		Capacity
		More *int `json:"more"` // null if it is not known
	}{version, c, more})
}

func (c Capacity) writeText(p *layout.Printer) {
	if c.Verdict == trial.Unknown {
		p.Line(0, markOf(c.Verdict), layout.Bold(fmt.Sprintf("berth cannot count how many more pods of %s in %s fit.", c.Workload, c.Namespace)))
	} else {
		c.writeCount(p)
	}
	writeUnjudged(p, c.Unjudged, unjudgedShown, " (-o json lists all)")
	writeWarnings(p, c.Warnings)
	writeRelease(p, c.Kubernetes)
}

func (c Capacity) writeCount(p *layout.Printer) {
	present := layout.Number(c.Running) + " running"
	if c.Failing > 0 {
		present += " and the " + layout.Number(c.Failing) + " failing"
	}
	more := layout.Count(c.More, "more pod")
	if c.AtLeast {
		more = "at least " + more
	}
	p.Line(0, layout.Bold(fmt.Sprintf("%s in %s has room for %s", c.Workload, c.Namespace, more)), layout.Plain(" beside the "+present+"."))
	if len(c.AddedNodes) > 0 {
		p.Paragraph(2, layout.Plain("That takes "+digest.MoreNodes(c.Growth)+"."))
		writeEstimate(p, 2, c.AddedNodes)
	}
	if c.Failing > 0 {
		p.Paragraph(2, layout.Yellow("A failing pod holds its room, and a new one may fail alike: "+c.Failure))
	}
	if c.Devices != nil {
		p.Paragraph(2, layout.Plain("Devices of "+digest.Devices(c.Devices)+"."))
	}
	p.Heading("What stops the next")
	p.Paragraph(2, layout.Plain(c.Cause))
	for _, detail := range c.Details {
		p.Paragraph(4, layout.Plain(detail))
	}
	if !strings.EqualFold(strings.TrimSuffix(c.Message, "."), strings.TrimSuffix(c.Cause, ".")) {
		p.Paragraph(2, layout.Faint(c.Message))
	}
	writePoolRefusals(p, 2, c.Pools, len(c.Pools), "")
	if len(c.Nodes) > 0 {
		p.Heading("Where they would go")
		c.writeShares(p)
	}
}

func (c Capacity) writeShares(p *layout.Printer) {
	shown := min(len(c.Nodes), nodesShown)
	zones := map[string]int{}
	var rows [][]layout.Cell
	for i, share := range c.Nodes {
		if share.Zone != "" {
			zones[share.Zone] += share.More
		}
		if i < shown {
			rows = append(rows, []layout.Cell{layout.Plain(share.Name), layout.Faint(share.Zone), layout.Green("+" + layout.Number(share.More))})
		}
	}
	p.Table(2, rows)
	p.More(2, len(c.Nodes)-shown, "node", " (-o json lists all)")
	if len(zones) > 0 && len(zones) < len(c.Nodes) {
		var sums []string
		for _, zone := range slices.Sorted(maps.Keys(zones)) {
			sums = append(sums, zone+" +"+layout.Number(zones[zone]))
		}
		p.Paragraph(2, layout.Plain("By zone: "+strings.Join(sums, ", ")))
	}
}
