package problem

import (
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Signature sums up what is in the way, so that a search can tell whether a change has had any effect.
// It is only for comparing with ==.
type Signature struct {
	workload          kube.Ref
	outcome           Outcome
	shortfall, groups int
	outdated, oldPods bool
	// details are the message, or else the general blockers, and nearest is the signature of the nearest miss.
	details, nearest string
	pools            string
	// pod is set where the pods differ, as a StatefulSet's do in their claims.
	pod string
}

// Signature returns that of the problem.
func (p *Problem) Signature() Signature {
	s := Signature{workload: p.Workload.Ref, outcome: p.Outcome, shortfall: trial.Shortfall(p.Workload), outdated: p.Pod != nil && p.IsOutdated(p.Pod)}
	if p.Pod != nil && p.Workload.Kind == kinds.StatefulSet.Name {
		s.pod = p.Pod.Name
	}
	if p.Fit == nil {
		s.details = p.Message
		return s
	}
	for _, b := range p.Fit.General {
		s.details += b.Detail
	}
	if len(p.Fit.Misses) > 0 {
		s.nearest = p.Fit.Misses[0].signature
	}
	s.oldPods, s.groups, s.pools = len(p.OldPods()) > 0, len(p.Fit.Groups), PoolsKey(p.Pools)
	return s
}
