package deployment

import (
	"cmp"
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// resized reports whether the Deployment's size has changed since a ReplicaSet in use was scaled.
func (r *rollout) resized() bool {
	return slices.ContainsFunc(r.owner.Children, func(set *store.Owner) bool {
		desired, ok := workload.NumberAnnotation(set, desiredAnnotation)
		return ok && desired != r.replicas && setSize(set) > 0
	})
}

// resize brings the ReplicaSets to the Deployment's size without advancing a rollout.
func (r *rollout) resize() {
	sets := r.sets()
	inUse := slices.DeleteFunc(slices.Clone(sets), func(set *store.Owner) bool { return setSize(set) == 0 })
	switch {
	case len(sets) == 0:
	case len(inUse) == 0:
		r.scale(sets[len(sets)-1], r.replicas)
	case len(inUse) == 1:
		r.scale(inUse[0], r.replicas)
	case r.saturated():
		for _, set := range r.old {
			r.shrink(set, setSize(set))
		}
	case !r.recreates():
		r.resizeInProportion(inUse)
	}
}

func (r *rollout) saturated() bool {
	if r.current == nil {
		return false
	}
	desired, _ := workload.NumberAnnotation(r.current, desiredAnnotation)
	return desired == r.replicas && setSize(r.current) == r.replicas && r.current.Available == r.replicas
}

// resizeInProportion shares a change of size among the ReplicaSets of an unfinished rollout. The
// largest is served first, and takes what rounding leaves over.
func (r *rollout) resizeInProportion(sets []*store.Owner) {
	before, after := store.Sum(sets, setSize), index.One(r.replicas > 0)*(r.replicas+r.maxSurge)
	left := after - before
	slices.SortFunc(sets, func(a, b *store.Owner) int {
		return cmp.Or(cmp.Compare(setSize(b), setSize(a)), -index.Sign(left > 0)*workload.ReplicaSetsByAge(a, b))
	})
	sizes := make([]int, len(sets))
	for i, set := range sets {
		sizes[i] = setSize(set)
		if left == 0 {
			continue
		}
		whole, _ := workload.NumberAnnotation(set, maxReplicasAnnotation)
		share := int(math.Round(float64(sizes[i])*float64(after)/float64(cmp.Or(max(whole, 0), before)))) - sizes[i]
		if after > before {
			share = min(share, left)
		} else {
			share = max(share, left)
		}
		sizes[i] += share
		left -= share
	}
	sizes[0] = max(sizes[0]+left, 0)
	for i, set := range sets {
		r.scale(set, sizes[i])
	}
}
