package sim

import (
	"cmp"
	"strconv"
	"strings"
)

// ordinals sort a StatefulSet's pods into the sets that its controller asks about, so that a sync
// looks only at the pods on which it acts. Each pod is in the sets that its traits put it in.
type ordinals struct {
	name       string
	start, end int // the ordinals that the spec asks for, without end
	latest     string
	pods       map[int]*pod

	vacant       orderedSet[int] // no pod, or a finished one
	unavailable  orderedSet[int] // a pod that is not available
	outdated     orderedSet[int] // an available pod of an earlier revision
	staleAndDown orderedSet[int] // a pod of an earlier revision that is neither available nor terminating

	// Pods outside the range.
	condemned            orderedSet[int]
	condemnedActive      orderedSet[int]
	condemnedUnavailable orderedSet[int]
}

func newOrdinals(o *owner, start int, latest string) *ordinals {
	x := &ordinals{name: o.ref.Name, start: start, end: start + replicasOf(o.obj), latest: latest, pods: map[int]*pod{}}
	for _, s := range []*orderedSet[int]{
		&x.vacant, &x.unavailable, &x.outdated, &x.staleAndDown, &x.condemned, &x.condemnedActive, &x.condemnedUnavailable,
	} {
		*s = newOrderedSet(cmp.Compare[int])
	}
	for i := x.start; i < x.end; i++ {
		x.vacant.include(i, true)
	}
	for _, p := range o.pods {
		x.link(p, true)
	}
	return x
}

func (x *ordinals) link(p *pod, in bool) {
	if x == nil {
		return
	}
	i, ok := ordinalOf(x.name, p.obj.Name)
	if !ok {
		return
	}
	if in {
		x.pods[i] = p
	} else {
		delete(x.pods, i)
	}
	enter := func(s orderedSet[int], member bool) {
		if member {
			s.include(i, in)
		}
	}
	if i < x.start || i >= x.end {
		enter(x.condemned, true)
		enter(x.condemnedActive, p.obj.DeletionTimestamp == nil)
		enter(x.condemnedUnavailable, !p.is(available))
		return
	}
	if p.is(finished) {
		return
	}
	stale := p.obj.Labels[revisionLabel] != x.latest
	x.vacant.include(i, !in)
	enter(x.unavailable, !p.is(available))
	enter(x.outdated, stale && p.is(available))
	enter(x.staleAndDown, stale && p.is(active) && !p.is(available))
}

// firstGap returns the lowest ordinal in range that has no available pod.
func (x *ordinals) firstGap() (int, bool) {
	vacant, anyVacant := x.vacant.Min()
	if down, anyDown := x.unavailable.Min(); anyDown && (!anyVacant || down < vacant) {
		return down, true
	}
	return vacant, anyVacant
}

// highest returns up to limit members that are at least floor, highest first.
func highest(s orderedSet[int], floor, limit int) []int {
	var members []int
	s.Descend(func(i int) bool {
		if i < floor || len(members) >= limit {
			return false
		}
		members = append(members, i)
		return true
	})
	return members
}

func ordinalOf(setName, podName string) (int, bool) {
	rest, ok := strings.CutPrefix(podName, setName)
	digits, dashed := strings.CutPrefix(rest, "-")
	if !ok || !dashed || len(digits) > 1 && digits[0] == '0' {
		return 0, false
	}
	i, err := strconv.ParseUint(digits, 10, 31)
	return int(i), err == nil
}
