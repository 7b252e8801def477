package plan

import (
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim"
)

// joinStalls makes each stall a part of the member that causes it, since one fix ends both. The others stay members.
func joinStalls(members []Member) []Member {
	causes := map[kube.Ref][]*Member{}
	for i := range members {
		if m := &members[i]; !m.isStall() {
			causes[m.Ref] = append(causes[m.Ref], m)
		}
	}
	joined := map[*Finding]bool{}
	for _, m := range members {
		if !m.isStall() {
			continue
		}
		if i := slices.IndexFunc(causes[m.Ref], func(cause *Member) bool { return cause.holdsUp(m.Finding) }); i >= 0 {
			cause := causes[m.Ref][i]
			cause.stall, cause.Messages, joined[m.Finding] = m.Finding, append(cause.Messages, m.Messages...), true
			// A new rollout that waits for a pod which was stuck before is a new problem.
			cause.preexisting, cause.unsure = cause.preexisting && m.preexisting, cause.unsure && m.unsure
		}
	}
	return slices.DeleteFunc(members, func(m Member) bool { return joined[m.Finding] })
}

func (m *Member) isStall() bool { return m.Finding != nil && m.Finding.Kind == sim.Stalled }

// holdsUp reports whether a stall of the member's workload waits for the member's pods.
func (m *Member) holdsUp(stall *Finding) bool {
	switch {
	case stall.Pod == nil:
		return m.Finding != nil && m.Finding.Kind == sim.NotCreated
	case kube.IsWaiting(stall.Pod):
		return slices.ContainsFunc(m.waiting, func(w *WaitingPod) bool { return w.Pod == stall.Pod.Name })
	}
	return m.Finding != nil && m.Finding.Kind != sim.NotCreated
}
