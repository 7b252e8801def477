package statefulset

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// ordinals sort a StatefulSet's pods into the sets that its controller asks about, so that a sync
// looks only at the pods on which it acts. Each pod is in the sets that its traits put it in.
type ordinals struct {
	name       string
	start, end int // the ordinals that the spec asks for, without end
	latest     string
	pods       map[int]*store.Pod

	missing             index.Ordered[int] // no pod, or a finished one
	unavailable         index.Ordered[int] // a pod that is not available
	outdated            index.Ordered[int] // an available pod of an earlier revision
	outdatedUnavailable index.Ordered[int] // a pod of an earlier revision that is neither available nor terminating

	// Pods outside the range.
	condemned            index.Ordered[int]
	condemnedActive      index.Ordered[int]
	condemnedUnavailable index.Ordered[int]
}

func newOrdinals(o *store.Owner, start int, latest string) *ordinals {
	x := &ordinals{name: o.Ref.Name, start: start, end: start + o.Replicas(), latest: latest, pods: map[int]*store.Pod{}}
	for _, s := range []*index.Ordered[int]{
		&x.missing, &x.unavailable, &x.outdated, &x.outdatedUnavailable, &x.condemned, &x.condemnedActive, &x.condemnedUnavailable,
	} {
		*s = index.NewOrdered(cmp.Compare[int])
	}
	for i := x.start; i < x.end; i++ {
		x.missing.Include(i, true)
	}
	for _, p := range o.Pods {
		x.link(p, true)
	}
	return x
}

func (x *ordinals) link(p *store.Pod, in bool) {
	i, ok := ordinalOf(x.name, p.Object.Name)
	if !ok {
		return
	}
	if in {
		x.pods[i] = p
	} else {
		delete(x.pods, i)
	}
	enter := func(s index.Ordered[int], member bool) {
		if member {
			s.Include(i, in)
		}
	}
	if i < x.start || i >= x.end {
		enter(x.condemned, true)
		enter(x.condemnedActive, p.Object.DeletionTimestamp == nil)
		enter(x.condemnedUnavailable, !p.Is(store.Available))
		return
	}
	if p.Is(store.Finished) {
		return
	}
	stale := p.Object.Labels[workload.RevisionLabel] != x.latest
	x.missing.Include(i, !in)
	enter(x.unavailable, !p.Is(store.Available))
	enter(x.outdated, stale && p.Is(store.Available))
	enter(x.outdatedUnavailable, stale && p.Is(store.Active) && !p.Is(store.Available))
}

// firstUnavailable returns the lowest ordinal in range that has no available pod.
func (x *ordinals) firstUnavailable() (int, bool) {
	missing, anyMissing := x.missing.Min()
	if down, anyDown := x.unavailable.Min(); anyDown && (!anyMissing || down < missing) {
		return down, true
	}
	return missing, anyMissing
}

// highest returns up to limit members that are at least floor, highest first.
func highest(s index.Ordered[int], floor, limit int) []int {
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
