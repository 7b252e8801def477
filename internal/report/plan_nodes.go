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
)

func (t planText) nodeLoads() []*load {
	var loads []*load
	for _, obj := range t.Cluster.List(kinds.Node, "") {
		l, _ := loadOn(t.Cluster, obj.(*v1.Node))
		loads = append(loads, l)
	}
	return loads
}

func (t planText) writeNodes() {
	loads := t.nodeLoads()
	if len(loads) == 0 {
		return
	}
	total := newLoad("all")
	for _, l := range loads {
		total.include(l)
	}
	resources := shownResources(total)
	t.gap()
	if t.limit(len(loads), nodesShown) == len(loads) {
		t.table(0, loadRows("NODE", loads, resources))
		return
	}
	const zonesShown, fullestShown = 6, 3
	zones := map[string]*load{}
	for _, l := range loads {
		name := cmp.Or(l.zone, noZone)
		if zones[name] == nil {
			zones[name] = newLoad(name)
		}
		zones[name].include(l)
	}
	var groups []*load
	if len(zones) > 1 && len(zones) <= zonesShown {
		groups = slices.SortedFunc(maps.Values(zones), func(a, b *load) int { return cmp.Compare(a.name, b.name) })
	}
	groups = append(groups, total)
	for _, l := range groups {
		l.name += " (" + count(l.nodes, "node") + ")"
	}
	slices.SortStableFunc(loads, func(a, b *load) int { return cmp.Compare(b.fullness(), a.fullness()) })
	extremes := append(loads[:fullestShown:fullestShown], loads[len(loads)-1])
	for i, l := range extremes {
		l.zone, l.name = "", "fullest: "+l.name
		if i == fullestShown {
			l.name = strings.Replace(l.name, "fullest", "emptiest", 1)
		}
	}
	t.table(0, loadRows("NODES", append(groups, extremes...), resources))
}

// shownResources are cpu and memory, and the most used other resource, such as a GPU.
func shownResources(total *load) []v1.ResourceName {
	resources := []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(total.requested)), func(name v1.ResourceName) bool {
		return slices.Contains(resources, name) || name == v1.ResourcePods || total.allocatable[name] == 0
	})
	if len(others) > 0 {
		resources = append(resources, slices.MaxFunc(others, func(a, b v1.ResourceName) int { return cmp.Compare(total.share(a), total.share(b)) }))
	}
	return resources
}

func loadRows(title string, loads []*load, resources []v1.ResourceName) [][]cell {
	titles := []string{title, ""}
	if slices.ContainsFunc(loads, func(l *load) bool { return l.zone != "" }) {
		titles[1] = "ZONE"
	}
	for _, name := range resources {
		titles = append(titles, strings.ToUpper(string(name)))
	}
	rows := [][]cell{header(append(titles, "PODS")...)}
	for _, l := range loads {
		row := []cell{{text: l.name}, {text: l.zone}}
		for _, name := range resources {
			row = append(row, bar(l.share(name), l.allocatable[name] > 0))
		}
		var states []string
		for _, state := range slices.Sorted(maps.Keys(l.states)) {
			if l.nodes > 1 {
				state = number(l.states[state]) + " " + state
			}
			states = append(states, state)
		}
		slots := int(min(l.allocatable[v1.ResourcePods], math.MaxInt32))
		rows = append(rows, append(row, cell{text: number(l.pods) + "/" + number(slots)}, cell{strings.Join(states, ", "), yellow}))
	}
	return rows
}

// bar draws the share that is requested. Only none is an empty bar, and only all a full one.
func bar(share float64, exists bool) cell {
	const width, tight = 10, 0.9
	if !exists {
		return cell{"none", faint}
	}
	filled, color := min(max(int(math.Round(share*width)), 1), width-1), green
	switch {
	case share == 0:
		filled, color = 0, faint
	case share >= 1-epsilon:
		filled, color = width, red
	case share >= tight:
		color = yellow
	}
	return cell{strings.Repeat("█", filled) + strings.Repeat("░", width-filled) + fmt.Sprintf(" %3d%%", percent(share)), color}
}
