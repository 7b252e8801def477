package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

func (t planText) nodeLoads() []*digest.Load {
	var loads []*digest.Load
	for _, obj := range t.Cluster.List(kinds.Node, "") {
		loads = append(loads, digest.LoadOn(t.Cluster, obj.(*v1.Node)))
	}
	return loads
}

func (t planText) writeNodes() {
	loads := t.nodeLoads()
	if len(loads) == 0 {
		return
	}
	total := digest.NewLoad("all")
	for _, l := range loads {
		total.Include(l)
	}
	resources := []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}
	for _, name := range total.OtherResources() {
		if t.wide || total.IsInUse(name) {
			resources = append(resources, name)
		}
	}
	t.Gap()
	if counts := t.Cluster.Devices(); counts != nil {
		defer t.Paragraph(0, layout.Plain("Devices of "+digest.Devices(counts)+"."))
	}
	if t.limit(len(loads), nodesShown) == len(loads) {
		t.Table(0, loadRows("NODE", loads, resources))
		return
	}
	const zonesShown, fullestShown = 6, 3
	zones := map[string]*digest.Load{}
	for _, l := range loads {
		name := cmp.Or(l.Zone, digest.NoZone)
		if zones[name] == nil {
			zones[name] = digest.NewLoad(name)
		}
		zones[name].Include(l)
	}
	var groups []*digest.Load
	if len(zones) > 1 && len(zones) <= zonesShown {
		groups = slices.SortedFunc(maps.Values(zones), func(a, b *digest.Load) int { return cmp.Compare(a.Name, b.Name) })
	}
	groups = append(groups, total)
	for _, l := range groups {
		l.Name += " (" + layout.Count(l.Nodes, "node") + ")"
	}
	slices.SortStableFunc(loads, func(a, b *digest.Load) int { return cmp.Compare(b.Fullness(), a.Fullness()) })
	extremes := append(loads[:fullestShown:fullestShown], loads[len(loads)-1])
	for i, l := range extremes {
		rank := "fullest: "
		if i == fullestShown {
			rank = "emptiest: "
		}
		l.Zone, l.Name = "", rank+l.Name
	}
	t.Table(0, loadRows("NODES", append(groups, extremes...), resources))
}

func loadRows(title string, loads []*digest.Load, resources []v1.ResourceName) [][]layout.Cell {
	titles := []string{title, ""}
	if slices.ContainsFunc(loads, func(l *digest.Load) bool { return l.Zone != "" }) {
		titles[1] = "ZONE"
	}
	for _, name := range resources {
		titles = append(titles, strings.ToUpper(string(name)))
	}
	rows := [][]layout.Cell{layout.Header(append(titles, "PODS")...)}
	for _, l := range loads {
		row := []layout.Cell{layout.Plain(l.Name), layout.Plain(l.Zone)}
		for _, name := range resources {
			row = append(row, bar(l.Share(name), l.Allocatable[name] > 0))
		}
		var states []string
		for _, state := range slices.Sorted(maps.Keys(l.States)) {
			text := string(state)
			if l.Nodes > 1 {
				text = layout.Number(l.States[state]) + " " + text
			}
			states = append(states, text)
		}
		slots := int(min(l.Allocatable[v1.ResourcePods], math.MaxInt32))
		rows = append(rows, append(row, layout.Plain(layout.Number(l.Pods)+"/"+layout.Number(slots)), layout.Yellow(strings.Join(states, ", "))))
	}
	return rows
}

// bar draws the share that is requested. The bar is empty only for 0%, and full only from 100%.
func bar(share float64, exists bool) layout.Cell {
	const width, tight = 10, 0.9
	if !exists {
		return layout.Faint("none")
	}
	filled, colour := min(max(int(math.Round(share*width)), 1), width-1), layout.Green
	switch {
	case share == 0:
		filled, colour = 0, layout.Faint
	case share >= 1-digest.Epsilon:
		filled, colour = width, layout.Red
	case share >= tight:
		colour = layout.Yellow
	}
	return colour(strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + fmt.Sprintf(" %3d%%", digest.Percent(share)))
}
