package size

import (
	"cmp"
	"fmt"
	"slices"
)

// A set has the number of nodes of each group.
type set []int

func (x set) key() string { return fmt.Sprint([]int(x)) }

func (s *sizer) givenSet() set {
	x := make(set, len(s.groups))
	for i, g := range s.groups {
		x[i] = len(g.existing)
	}
	return x
}

// A rank orders sets. Each figure counts only where those before it are equal, and less is better.
type rank struct {
	cost int64
	// replaced counts the nodes that are added or taken away.
	replaced int
	// cores and bytes tell sets apart that have no prices and as many nodes.
	cores, bytes float64
}

func (s *sizer) rankOf(x set) (r rank) {
	for i, g := range s.groups {
		r.cost += int64(x[i]) * g.cost
		r.replaced += max(x[i]-len(g.existing), len(g.existing)-x[i])
		if !s.priced && x[i] > 0 {
			r.cores += float64(x[i]) * g.model.Status.Allocatable.Cpu().AsApproximateFloat64()
			r.bytes += float64(x[i]) * g.model.Status.Allocatable.Memory().AsApproximateFloat64()
		}
	}
	return r
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.cost, other.cost), cmp.Compare(r.replaced, other.replaced), cmp.Compare(r.cores, other.cores), cmp.Compare(r.bytes, other.bytes))
}

// balance moves nodes between groups of one machine, which costs nothing: first so as to keep the nodes that are there,
// then so that each zone has as many of each machine, and then so that what is left over evens out the zones.
func (s *sizer) balance(x set) set {
	x = slices.Clone(x)
	inZone := map[string]int64{}
	for i, g := range s.groups {
		inZone[g.zone] += int64(x[i]) * g.weight
	}
	move := func(from, to *group) bool {
		a, b := from.index, to.index
		takesNew, fillsExisting := x[a] > len(from.existing), x[b] < len(to.existing)
		evens := x[a] > x[b]+1 || x[a] > x[b] && inZone[from.zone]-from.weight > inZone[to.zone]
		if x[a] == 0 || !takesNew && !fillsExisting || takesNew != fillsExisting && !evens {
			return false
		}
		if x[a], x[b] = x[a]-1, x[b]+1; !s.problem.Allows(x) {
			x[a], x[b] = x[a]+1, x[b]-1
			return false
		}
		inZone[from.zone], inZone[to.zone] = inZone[from.zone]-from.weight, inZone[to.zone]+to.weight
		return true
	}
	for moved := true; moved; {
		moved = false
		for _, from := range s.groups {
			for _, to := range from.twins {
				moved = from != to && move(from, to) || moved
			}
		}
	}
	return x
}
