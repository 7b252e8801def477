package problem

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-sched/berth/internal/sim"
)

// MayGetNode reports whether a real autoscaler might add a node for the pod, though the simulation has not.
func (p *Problem) MayGetNode() bool { return slices.ContainsFunc(p.Pools, sim.PoolRefusal.IsUnsure) }

// PoolsKey is equal for pods that the pools refuse for like causes. No amount is part of it.
func PoolsKey(refusals []sim.PoolRefusal) string {
	var key strings.Builder
	for _, r := range refusals {
		fmt.Fprintln(&key, r.Cause, r.Resource, r.Domain)
		switch {
		case r.Taint != nil:
			key.WriteString(r.Taint.Key)
		case r.Requirement != nil:
			key.WriteString(r.Requirement.Key)
		case r.Limit != nil:
			key.WriteString(string(r.Limit.Resource))
		case r.Blocker != nil:
			key.WriteString(string(r.Blocker.Kind))
		}
	}
	return key.String()
}
