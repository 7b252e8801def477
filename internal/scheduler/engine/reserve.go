package engine

import "github.com/berth-sched/berth/internal/kube/release"

// A hold is what a rule has set aside for a reserved pod, beyond its room on the node.
// It lasts until the cluster's objects show the same, or until it is released.
type hold interface {
	// release gives back whatever the objects do not show yet, and fires the trigger of the pods that could use it.
	release(*Engine, *Pod)
}

// ReserveNode counts a pending pod on the node that was chosen for it, and has each rule hold what the pod needs there.
func (e *Engine) ReserveNode(p *Pod, nodeName string) {
	e.Release(p)
	n := e.node(nodeName)
	if profile := p.shape.profile; profile != nil && n.obj != nil {
		for _, r := range profile.reserves {
			if h := r.reserve(e, p, n); h != nil {
				p.holds = append(p.holds, h)
			}
		}
	}
	if p.node == nil {
		e.place(p, n)
	}
	e.nominate(p, "")
}

// Release undoes ReserveNode. It does nothing to a pod that is bound.
func (e *Engine) Release(p *Pod) {
	if p.node != nil && p.obj.Spec.NodeName == "" {
		e.releaseHolds(p)
		e.unplace(p)
	}
}

func (e *Engine) releaseHolds(p *Pod) {
	for _, h := range p.holds {
		h.release(e, p)
	}
	p.holds = nil
}

// Nominate holds room on the node for a pending pod, or with "" stops holding any.
// It returns the less important pods that thereby lose their nomination to that node.
func (e *Engine) Nominate(p *Pod, nodeName string) (displaced []*Pod) {
	if p.node != nil || nodeName == p.NominatedNodeName() {
		return nil
	}
	e.nominate(p, nodeName)
	if p.nominated == nil {
		return nil
	}
	for _, other := range p.nominated.nominees {
		if other.shape.priority < p.shape.priority {
			displaced = append(displaced, other)
		}
	}
	for _, other := range displaced {
		e.nominate(other, "")
	}
	return displaced
}

func (e *Engine) nominate(p *Pod, nodeName string) {
	if nodeName != "" && gated(p) && !e.release.Has(release.GatedNominationHoldsRoom) {
		nodeName = ""
	}
	if nodeName == p.NominatedNodeName() {
		return
	}
	if n := p.nominated; n != nil {
		p.nominated = nil
		if n.nominees = without(n.nominees, p); len(n.nominees) == 0 {
			delete(e.nominated, n)
		}
		e.renew(n)
		e.forgetIfUnused(n)
		// Room that passes from a nomination to its own pod is not freed.
		if p.node != n {
			e.mayHaveRoom(n)
		}
	}
	// Upstream hears only of the nominations of pods that it schedules itself.
	if nodeName != "" && e.Serves(p.obj.Spec.SchedulerName) {
		n := e.node(nodeName)
		p.nominated, n.nominees = n, append(n.nominees, p)
		e.nominated[n] = struct{}{}
		e.renew(n)
	}
	e.version++
}
