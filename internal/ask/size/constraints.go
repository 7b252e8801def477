package size

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/size/covering"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
)

// A constraint is a row that every set that holds must satisfy, and where it comes from.
type constraint struct {
	covering.Row
	kind     Cause
	resource v1.ResourceName // of Requests, Headroom and LargePod
	workload kube.Ref        // of the others, and of LargePod
	// afterLoss means that it is about the nodes that are left when a domain is lost.
	afterLoss bool
}

// A Cause is something that calls for nodes.
type Cause string

// The causes.
const (
	Requests     Cause = "Requests"
	Headroom     Cause = "Headroom"
	LargePod     Cause = "LargePod"
	AntiAffinity Cause = "AntiAffinity"
	Spread       Cause = "Spread"
	HostPort     Cause = "HostPort"
	DaemonSet    Cause = "DaemonSet"
	// These only ever account for a gap.
	WholeNodes Cause = "WholeNodes"
	Placement  Cause = "Placement"
	Refusal    Cause = "Refusal"
)

func (d *demand) constraintsAt(at stage) []constraint {
	all := slices.Concat(d.constraintsOf(d.classes), d.headroomConstraints(), d.daemonConstraints())
	if d.Survive == "" || at.step < len(d.Steps) {
		return all
	}
	movable := lists.Filter(d.classes, func(k *podClass) bool { return d.excuses[stage{at.step, true}][k.workload].by == 0 })
	var afterLoss []constraint
	if d.Survive == v1.LabelHostname {
		afterLoss = d.constraintsOf(movable)
		for i := range afterLoss {
			afterLoss[i].WithoutLargest = true
		}
	}
	for _, lost := range d.domainsOf(d.Survive, d.union(movable)) {
		var left []*podClass
		for _, k := range movable {
			moved := *k
			if moved.groups = k.groups.without(lost); !moved.groups.isEmpty() {
				left = append(left, &moved)
			}
		}
		afterLoss = append(afterLoss, d.constraintsOf(left)...)
	}
	for i := range afterLoss {
		afterLoss[i].afterLoss = true
	}
	return append(all, afterLoss...)
}

func (d *demand) constraintsOf(classes []*podClass) []constraint {
	all := slices.Concat(d.requestConstraints(classes), d.largePodConstraints(classes))
	for _, k := range classes {
		all = append(all, d.apartConstraints(k)...)
	}
	return strongest(all)
}

// strongest keeps, of the rows that count the same, the one that needs most.
func strongest(all []constraint) (kept []constraint) {
	for _, same := range lists.GroupBy(all, func(c constraint) string { return fmt.Sprint(c.WithoutLargest, c.Gives) }) {
		if c := slices.MaxFunc(same, func(a, b constraint) int { return cmp.Compare(a.Need, b.Need) }); c.Need > 0 {
			kept = append(kept, c)
		}
	}
	return kept
}

func (d *demand) row(groups groupSet, need float64, gives func(group int) float64) covering.Row {
	row := covering.Row{Gives: make([]float64, len(d.groups)), Need: need}
	for i := range row.Gives {
		if groups.has(i) {
			row.Gives[i] = gives(i)
		}
	}
	return row
}

func (d *demand) union(classes []*podClass) groupSet {
	distinct := lists.GroupBy(classes, func(k *podClass) groupSet { return k.groups })
	return groupsWhere(len(d.groups), func(i int) bool {
		return slices.ContainsFunc(distinct, func(same []*podClass) bool { return same[0].groups.has(i) })
	})
}

// confinedTo sums the requests of the pods that can run only on some groups.
func (d *demand) confinedTo(groups groupSet, byGroups [][]*podClass) []float64 {
	sums := make([]float64, len(d.resources))
	for _, same := range byGroups {
		if same[0].groups.within(groups) {
			for _, k := range same {
				for r, amount := range k.requests {
					sums[r] += float64(k.count) * amount
				}
			}
		}
	}
	return sums
}

// requestConstraints say that the groups on which some pods can run have room for all the pods that can run only there.
func (d *demand) requestConstraints(classes []*podClass) (all []constraint) {
	const mostSets = 64
	byGroups := lists.GroupBy(classes, func(k *podClass) groupSet { return k.groups })
	slices.SortStableFunc(byGroups, func(a, b []*podClass) int { return cmp.Compare(len(b), len(a)) })
	sets := []groupSet{d.union(classes)}
	for _, same := range byGroups[:min(len(byGroups), mostSets)] {
		sets = append(sets, same[0].groups)
	}
	// Pods of different sizes in one zone, or behind one taint, have different groups but share their nodes.
	for _, part := range []func(*group) string{func(g *group) string { return kube.ZoneOf(g.model) }, func(g *group) string { return taintsOf(g.model) }} {
		sets = append(sets, d.partition(sets[0], part)...)
	}
	for _, groups := range sets {
		for r, need := range d.confinedTo(groups, byGroups) {
			all = append(all, constraint{Row: d.row(groups, need, func(i int) float64 { return d.room[i][r] }), kind: Requests, resource: d.resources[r]})
		}
	}
	return all
}

func (d *demand) headroomConstraints() (all []constraint) {
	if d.Headroom == 0 {
		return nil
	}
	byGroups, everywhere := lists.GroupBy(d.classes, func(k *podClass) groupSet { return k.groups }), groupsWhere(len(d.groups), func(int) bool { return true })
	for _, groups := range append(d.partition(everywhere, func(g *group) string { return taintsOf(g.model) }), everywhere) {
		needs := d.confinedTo(groups, byGroups)
		for _, name := range cpuAndMemory {
			r := slices.Index(d.resources, name)
			if r < 0 {
				continue
			}
			all = append(all, constraint{kind: Headroom, resource: name, Row: d.row(groups, needs[r], func(i int) float64 {
				if !d.groups[i].buyable {
					return d.room[i][r] // It may be that no headroom is asked of these.
				}
				return max(d.room[i][r]-d.Headroom*d.allocatable[i][r], 0)
			})})
		}
	}
	return strongest(all)
}

// largePodConstraints count whole pods where few fit on a node, since what is left beside them is not room for another.
func (d *demand) largePodConstraints(classes []*podClass) (all []constraint) {
	const fewPods, mostSizes = 8, 16
	for r, name := range d.resources {
		most := 0.0
		for i := range d.groups {
			most = max(most, d.room[i][r])
		}
		large := lists.Filter(classes, func(k *podClass) bool { return k.requests[r]*fewPods > most })
		slices.SortStableFunc(large, func(a, b *podClass) int { return cmp.Compare(b.requests[r], a.requests[r]) })
		sizes, count, taken := lists.GroupBy(large, func(k *podClass) float64 { return k.requests[r] }), 0, 0
		for _, same := range sizes[:min(len(sizes), mostSizes)] {
			for _, k := range same {
				count, taken = count+k.count, taken+1
			}
			row := d.row(d.union(large[:taken]), float64(count), func(i int) float64 { return math.Floor(d.room[i][r] / same[0].requests[r]) })
			all = append(all, constraint{Row: row, kind: LargePod, resource: name, workload: same[0].workload})
		}
	}
	return all
}

// apartConstraints are for pods that must be on different nodes, or in different domains, from their own kind.
func (d *demand) apartConstraints(k *podClass) (all []constraint) {
	need := func(kind Cause, key string, domains int) {
		one := func(int) float64 { return 1 }
		add := func(groups groupSet, nodes int) {
			all = append(all, constraint{Row: d.row(groups, float64(nodes), one), kind: kind, workload: k.workload})
		}
		offered := d.domainsOf(key, k.groups)
		if add(k.groups, domains); domains < 2 || domains > len(offered) {
			return
		}
		for _, domain := range offered {
			if domains == len(offered) {
				add(domain, 1)
			} else {
				add(k.groups.without(domain), domains-1)
			}
		}
	}
	spec, own := &k.pod.Spec, labels.Set(k.pod.Labels)
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		for _, term := range spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if labelindex.Selector(term.LabelSelector).Matches(own) && lookup.InScope(d.given, term, k.pod.Namespace, k.pod.Namespace) && d.allHave(term.TopologyKey, k.groups) {
				need(AntiAffinity, term.TopologyKey, k.count)
			}
		}
	}
	for _, spread := range spec.TopologySpreadConstraints {
		// While there are fewer domains than minDomains, none may have more pods than maxSkew.
		if spread.WhenUnsatisfiable == v1.DoNotSchedule && spread.MinDomains != nil && labelindex.Selector(spread.LabelSelector).Matches(own) {
			need(Spread, spread.TopologyKey, min(int(*spread.MinDomains), (k.count-1)/int(max(spread.MaxSkew, 1))+1))
		}
	}
	for container := range kube.Containers(spec) {
		if slices.ContainsFunc(container.Ports, func(port v1.ContainerPort) bool { return port.HostPort != 0 }) && !slices.ContainsFunc(spec.InitContainers, func(c v1.Container) bool { return c.Name == container.Name }) {
			need(HostPort, v1.LabelHostname, k.count)
		}
	}
	return all
}

func (d *demand) allHave(key string, groups groupSet) bool {
	for i, g := range d.groups {
		if groups.has(i) && !labelled(g.model, key) {
			return false
		}
	}
	return true
}

// domainsOf splits the groups that have a label by its value. It returns nothing for a label that differs between nodes of one group.
func (d *demand) domainsOf(key string, groups groupSet) []groupSet {
	const mostDomains = 16
	inOne := groupsWhere(len(d.groups), func(i int) bool { return groups.has(i) && labelled(d.groups[i].model, key) })
	if key == v1.LabelHostname || slices.ContainsFunc(d.groups, func(g *group) bool { return g.model.Labels[key] == g.model.Name }) {
		return nil
	}
	if domains := d.partition(inOne, func(g *group) string { return g.model.Labels[key] }); len(domains) <= mostDomains {
		return domains
	}
	return nil
}

func (d *demand) partition(groups groupSet, by func(*group) string) (parts []groupSet) {
	values := make([]string, len(d.groups))
	var distinct []string
	for i, g := range d.groups {
		if groups.has(i) {
			values[i] = by(g)
			distinct = append(distinct, values[i])
		}
	}
	for _, value := range lists.Distinct(distinct) {
		parts = append(parts, groupsWhere(len(d.groups), func(i int) bool { return groups.has(i) && values[i] == value }))
	}
	return parts
}

// gatherConstraints makes one problem of all stages.
func (s *sizer) gatherConstraints() {
	var all []constraint
	for _, at := range slices.SortedFunc(maps.Keys(s.demands), func(a, b stage) int { return cmp.Compare(a.step, b.step) }) {
		all = append(all, s.demands[at]...)
	}
	s.setConstraints(strongest(all))
}

func (s *sizer) setConstraints(all []constraint) {
	s.constraints, s.problem = all, covering.Problem{}
	for _, c := range all {
		s.problem.Rows = append(s.problem.Rows, c.Row)
	}
	for _, g := range s.groups {
		most := len(g.existing)
		if g.buyable {
			most = manifest.MaxNodes
		}
		s.problem.Costs, s.problem.Min, s.problem.Max = append(s.problem.Costs, float64(g.cost)), append(s.problem.Min, g.stay), append(s.problem.Max, most)
	}
}
