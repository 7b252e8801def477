package size

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// A DaemonSet with no node lacks no pod, so a plan finds no fault with it. Yet it may be the cluster's ingress.

func countDaemons(c *sim.Cluster) map[kube.Ref]int {
	counts := map[kube.Ref]int{}
	for _, w := range c.Workloads() {
		if w.Kind == kinds.DaemonSet.Name && w.Object != nil {
			counts[w.Ref] = w.Wanted
		}
	}
	return counts
}

// daemonConstraints keep a node for each DaemonSet that has one now, and with Survive one that a loss leaves.
func (d *demand) daemonConstraints() (all []constraint) {
	for _, ref := range slices.SortedFunc(maps.Keys(d.daemonsNow), kube.Ref.Compare) {
		groups := groupsWhere(len(d.groups), func(i int) bool { return slices.Contains(d.daemons[i], ref) })
		if d.daemonsNow[ref] == 0 || groups.isEmpty() {
			continue
		}
		add := func(groups groupSet, afterLoss bool) {
			row := d.row(groups, 1, func(int) float64 { return 1 })
			row.WithoutLargest = afterLoss && d.Survive == v1.LabelHostname
			all = append(all, constraint{Row: row, kind: DaemonSet, workload: ref, afterLoss: afterLoss})
		}
		if add(groups, false); d.Survive == v1.LabelHostname {
			add(groups, true)
		}
		for _, lost := range d.domainsOf(d.Survive, groups) {
			if left := groups.without(lost); !left.isEmpty() {
				add(left, true)
			}
		}
	}
	return all
}

// whyItStays tells of a given node that could go, and is in a set.
func (s *sizer) whyItStays(x set, g *group, node *v1.Node) Stay {
	without := slices.Clone(x)
	without[g.index]--
	for _, c := range s.constraints {
		if c.kind == DaemonSet && s.loads[node.Name].pods == 0 && !c.Holds(without) {
			return Stay{node.Name, LastOfDaemonSet, phrase.Object(c.workload) + " could have no node without it"}
		}
	}
	return Stay{node.Name, RoomNeeded, "the cheapest set needs its room"}
}

// daemonNotes name the DaemonSets that get no node, and those that are for some nodes only and get fewer of them.
func (s *sizer) daemonNotes(counts map[kube.Ref]int) (notes []string) {
	var idle []string
	nodes := len(lookup.List[*v1.Node](s.given, ""))
	for _, ref := range slices.SortedFunc(maps.Keys(counts), kube.Ref.Compare) {
		now, then := s.daemonsNow[ref], counts[ref]
		if w, _ := s.given.Workload(ref); then < now && (then == 0 || now < nodes && selectsNodes(kinds.PodSpec(w.Object))) {
			notes = append(notes, fmt.Sprintf("%s goes from %s to %d; if it serves more than its own node, check that this is enough", phrase.Object(ref), phrase.Count(now, "node"), then))
		} else if then == 0 && nodes == 0 {
			idle = append(idle, phrase.Object(ref))
		}
	}
	if len(idle) > 0 {
		notes = append(notes, fmt.Sprintf("none of these nodes is for %s, and none is bought for a DaemonSet alone", phrase.Some(idle)))
	}
	return notes
}

func selectsNodes(spec *v1.PodSpec) bool {
	return len(spec.NodeSelector) > 0 || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil
}
