package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/size"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/layout"
)

// A Size is the result of berth size.
type Size struct {
	size.Result
	Kubernetes string `json:"kubernetesVersion"`
	// Then are the steps that the nodes must stand.
	Then []string `json:"then,omitempty"`
}

// SizeProgress is the line that tells of a search that is under way.
func SizeProgress(p size.Progress) string {
	text := "tried " + layout.Count(p.Tried, "set")
	switch {
	case p.Best == nil:
		return "looking for nodes that will do"
	case p.Best.Price == nil:
		return text + ", best so far " + layout.Count(p.Best.Nodes, "node")
	}
	return fmt.Sprintf("%s, best so far %s for %s", text, layout.Count(p.Best.Nodes, "node"), p.Best.Price)
}

// Write writes the answer in one of the formats.
func (s Size) Write(w io.Writer, format Format) error {
	return writeDocument(w, format, s.writeText, struct {
		Version int `json:"version"`
		Size
	}{version, s})
}

func (s Size) writeText(p *layout.Printer) {
	s.writeHeadline(p)
	s.writeStuck(p)
	if len(s.Nodes) > 0 {
		p.Heading("Nodes")
		s.writeNodes(p)
		s.writeBound(p)
	}
	s.writeStays(p)
	if len(s.Steps) > 0 && s.CurrentNodeCount > 0 {
		p.Heading(fmt.Sprintf("Steps, which move %s", layout.Count(s.Moves, "pod")))
		for _, line := range s.Steps {
			p.Line(2, layout.Plain(line))
		}
	}
	writeUnjudged(p, s.Unjudged, unjudgedShown, " (-o json lists all)")
	writeWarnings(p, s.Warnings)
	writeRelease(p, s.Kubernetes)
}

func (s Size) writeHeadline(p *layout.Printer) {
	if s.GaveUp {
		p.Line(0, markOf(s.Verdict), layout.Bold("berth found no set of nodes that will do."))
		return
	}
	nodes := layout.Count(s.NodeCount, "node")
	if s.HourlyPrice != nil {
		nodes += fmt.Sprintf(" for %s an hour", s.HourlyPrice)
	}
	switch s.Verdict {
	case trial.Yes:
		p.Line(0, markOf(s.Verdict), layout.Bold("Everything runs on "+nodes+"."))
	case trial.Unknown:
		p.Line(0, markOf(s.Verdict), layout.Bold("All that berth can judge runs on "+nodes+"."))
	default:
		p.Line(0, markOf(s.Verdict), layout.Bold("No nodes would help what is listed below. The rest runs on "+nodes+"."))
	}
	if s.CurrentNodeCount > 0 {
		p.Paragraph(2, layout.Plain(s.comparison()))
	}
	proven := []string{fmt.Sprintf("under %d seeds", s.Seeds)}
	for _, line := range s.Then {
		proven = append(proven, "after "+strconv.Quote(line))
	}
	if s.Headroom > 0 {
		proven = append(proven, fmt.Sprintf("with %g%% of CPU and memory to spare", s.Headroom))
	}
	if s.Survive != "" {
		proven = append(proven, "after the loss of any one "+kube.TopologyLevel(s.Survive))
	}
	p.Paragraph(2, layout.Plain("Planned "+strings.Join(proven, ", ")+"."))
}

func (s Size) comparison() string {
	now := layout.Count(s.CurrentNodeCount, "node")
	switch {
	case len(s.Steps) == 0:
		return "Those are the nodes that are there."
	case s.CurrentHourlyPrice == nil || s.HourlyPrice == nil || *s.CurrentHourlyPrice == 0:
		return "Now it has " + now + "."
	}
	change, word := 100*(1-s.HourlyPrice.Float()/s.CurrentHourlyPrice.Float()), "less"
	if change < 0 {
		change, word = -change, "more"
	}
	return fmt.Sprintf("That is %.1f%% %s than the %s for %s that it has now.", change, word, now, s.CurrentHourlyPrice)
}

func (s Size) writeStuck(p *layout.Printer) {
	const most = 10
	if len(s.Stuck) > 0 {
		p.Gap()
	}
	for _, stuck := range s.Stuck[:min(len(s.Stuck), most)] {
		name := stuck.Workload
		if stuck.Namespace != "" {
			name += " in " + stuck.Namespace
		}
		if stuck.Lost != "" {
			name += ", after the loss of " + stuck.Lost
		}
		p.Line(2, markOf(trial.No), layout.Bold(name))
		p.Paragraph(4, layout.Plain(stuck.Message))
	}
	p.More(2, len(s.Stuck)-most, "workload", " (-o json lists all)")
}

func (s Size) writeNodes(p *layout.Printer) {
	// A column with no title and no text takes no room.
	titleIf := func(title string, has func(size.Share) bool) string {
		if slices.ContainsFunc(s.Nodes, has) {
			return title
		}
		return ""
	}
	rows := [][]layout.Cell{layout.Header(
		"COUNT", titleIf("NOW", func(size.Share) bool { return s.CurrentNodeCount > 0 }), "TYPE",
		titleIf("POOL", func(n size.Share) bool { return n.Pool != "" }), titleIf("ZONE", func(n size.Share) bool { return n.Zone != "" }),
		"CPU", "MEMORY", titleIf("EACH", func(n size.Share) bool { return n.HourlyPrice != nil }),
	)}
	for _, share := range s.Nodes {
		now, each := "", ""
		if s.CurrentNodeCount > 0 {
			now = layout.Number(share.Current)
		}
		if share.HourlyPrice != nil {
			each = share.HourlyPrice.String()
		}
		rows = append(rows, []layout.Cell{
			layout.Bold(layout.Number(share.Count)), layout.Faint(now), layout.Plain(share.Type), layout.Plain(share.Pool), layout.Plain(share.Zone),
			layout.Plain(inUnits(share.Allocatable[v1.ResourceCPU], 1)), layout.Plain(inUnits(share.Allocatable[v1.ResourceMemory], 1<<30) + "Gi"), layout.Plain(each),
		})
	}
	p.Table(2, rows)
}

func inUnits(amount resource.Quantity, unit float64) string {
	return strings.TrimSuffix(fmt.Sprintf("%.1f", amount.AsApproximateFloat64()/unit), ".0")
}

func (s Size) writeBound(p *layout.Printer) {
	p.Heading("Lower bound")
	bound, answer := layout.Count(int(s.LowerBound), "node"), float64(s.NodeCount)
	if s.HourlyPrice != nil {
		bound, answer = s.LowerPrice().String()+" an hour", s.HourlyPrice.Float()
	}
	text := "No set can do with less than " + bound
	var causes []string
	if slices.ContainsFunc(s.Stays, mustStay) {
		causes = append(causes, "the nodes that must stay")
	}
	for _, cause := range s.Bound[:min(len(s.Bound), 3)] {
		causes = append(causes, cause.Message)
	}
	if len(causes) > 0 {
		last := len(causes) - 1
		text += ", given " + strings.TrimPrefix(strings.Join(causes[:last], ", ")+" and "+causes[last], " and ")
	}
	if len(s.Gap) == 0 || answer == 0 {
		p.Paragraph(2, layout.Plain(text+". This one is at the bound."))
		return
	}
	p.Paragraph(2, layout.Plain(fmt.Sprintf("%s. So at most %.1f%% could still be gained. What is in the way:", text, 100*(1-s.LowerBound/answer))))
	for _, gap := range s.Gap {
		p.Paragraph(4, layout.Plain(gap.Message))
	}
}

func mustStay(stay size.Stay) bool { return stay.Reason != size.RoomNeeded }

func (s Size) writeStays(p *layout.Printer) {
	const most = 20
	var forRoom []string
	var fixed []size.Stay
	for _, stay := range s.Stays {
		if mustStay(stay) {
			fixed = append(fixed, stay)
		} else {
			forRoom = append(forRoom, stay.Node)
		}
	}
	if len(fixed) == 0 && (len(forRoom) == 0 || len(s.Steps) == 0) {
		return
	}
	p.Heading("Nodes that stay")
	for _, stay := range fixed[:min(len(fixed), most)] {
		p.Paragraph(2, layout.Plain(stay.Node+": "+stay.Message))
	}
	p.More(2, len(fixed)-most, "node", " (-o json lists all)")
	if len(forRoom) > 0 {
		p.Paragraph(2, layout.Plain(layout.Some(forRoom, 5)+": needed for room"))
	}
}
