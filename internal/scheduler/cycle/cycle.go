// Package cycle is the scheduling cycle that a simulation and the live scheduler share: pop a pod, decide,
// and then bind it, or nominate and park it. It does no I/O and reads no clock.
//
// A caller:
//
//  1. keeps the engine and the queue up to date with its cluster;
//  2. supplies the Effects, which do to that cluster what was decided;
//  3. calls Next for as long as it returns true and the caller wants to go on.
package cycle

import (
	"time"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/queue"
)

// Effects are what a cycle does to a cluster. For one pod they are called in the order of this list, each at most once.
type Effects interface {
	// Begin is called for a pod that has been popped. If it returns false the pod is not tried,
	// and it is for the caller to queue it again, remove it, or Finish it later with a decision of its own.
	Begin(*engine.Pod) bool
	// Decided is told of every decision, while the engine is still in the state that led to it.
	Decided(*engine.Pod, engine.Decision)

	// Bind puts a pod that fits on the decision's node. The caller removes it from the queue once it is bound.
	Bind(*engine.Pod, engine.Decision)
	// PreemptAtOnce evicts the victims and binds the pod, if the cluster can do so without waiting, and reports
	// whether the pod is bound. If it is not, the pod is nominated and parked.
	PreemptAtOnce(*engine.Pod, engine.Decision) (bound bool)

	// Nominate has the decision's node, or none if that is "", hold room for a pod that is neither bound nor gated.
	// It comes before parking, because the queue groups parked pods by what they have in common, a nomination included.
	Nominate(*engine.Pod, engine.Decision)
	// Wait is told that the pod has been parked or is backing off. Evictions that take time start here,
	// so that the room that they free wakes the pod.
	Wait(*engine.Pod, engine.Decision)
}

// A Cycle tries the pods of one queue on that queue's engine.
type Cycle struct {
	Engine  *engine.Engine
	Queue   *queue.Queue
	Effects Effects
	// Now, if set, has a pod whose decision is Failed back off from that time. Otherwise such a pod is parked.
	Now func() time.Time
}

// Next takes one pod through the cycle. It returns false if no pod is worth trying.
func (c *Cycle) Next() bool {
	p := c.Queue.Pop()
	if p == nil {
		return false
	}
	if c.Effects.Begin(p) {
		c.Finish(p, c.Engine.Schedule(p))
	}
	return true
}

// Finish takes a popped pod through the rest of the cycle. The engine must not have changed since it made the decision.
func (c *Cycle) Finish(p *engine.Pod, d engine.Decision) {
	c.Effects.Decided(p, d)
	if !c.bind(p, d) {
		c.setAside(p, d)
	}
}

func (c *Cycle) bind(p *engine.Pod, d engine.Decision) (bound bool) {
	if d.Outcome == engine.Fits {
		c.Effects.Bind(p, d)
		return true
	}
	return d.Outcome == engine.Preempts && c.Effects.PreemptAtOnce(p, d)
}

func (c *Cycle) setAside(p *engine.Pod, d engine.Decision) {
	if d.Outcome != engine.Gated {
		c.Effects.Nominate(p, d)
	}
	if d.Outcome == engine.Failed && c.Now != nil {
		c.Queue.BackOff(p, c.Now())
	} else {
		c.Queue.Park(p, d)
	}
	c.Effects.Wait(p, d)
}
