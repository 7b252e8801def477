package engine

import (
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An Outcome is the kind of a Decision.
type Outcome int

const (
	// Fits means that the pod can run on Node.
	Fits Outcome = iota
	// Preempts means that it can run on Node once the Victims have gone.
	Preempts
	// Unschedulable means that it fits nowhere. Node is the nomination to keep, or "".
	Unschedulable
	// Gated means that it has scheduling gates.
	Gated
	// Unsupported means that the engine cannot judge it, or that it is for another scheduler.
	Unsupported
	// Failed means that kube-scheduler would report a SchedulerError.
	Failed
	// NotEnqueued means that it is not tried until something that it needs exists. kube-scheduler reports nothing of such a pod.
	NotEnqueued
)

func (o Outcome) String() string {
	return [...]string{"Fits", "Preempts", "Unschedulable", "Gated", "Unsupported", "Failed", "NotEnqueued"}[o]
}

// A Decision is what should happen to a pod.
type Decision struct {
	Outcome Outcome
	Node    string
	Victims []*Pod // most important first
	// Feasible is the number of nodes that passed the filters, and Ties of those with the top score.
	Feasible, Ties int
	// ByExtender means that it rests on an extender's answer, and so says nothing about the pod's replicas.
	ByExtender bool
	// GaveUpOn counts the nodes that were left out because the search for devices took too long there.
	GaveUpOn int

	failure *failure
}

// Message returns kube-scheduler's FailedScheduling text, or why the pod is gated or unsupported.
func (d Decision) Message() string {
	if d.failure == nil {
		return ""
	}
	return d.failure.message()
}

// MessageWithoutPreemption is Message without the remarks of preemption and the other post-filters.
func (d Decision) MessageWithoutPreemption() string {
	if f := d.failure; f != nil && f.nodes > 0 {
		return f.filterMessage()
	}
	return d.Message()
}

// Rules returns the rules that rejected the pod on some node, in the order in which they run.
func (d Decision) Rules() []string {
	if d.failure == nil {
		return nil
	}
	return d.failure.rules
}

// Schedule decides where the pod goes, and changes nothing. A placed pod is judged as if it were
// not yet there, and one with spec.nodeName can go only to that node.
func (e *Engine) Schedule(p *Pod) Decision {
	nodes, d := e.Filter(p)
	if nodes.Len() == 0 {
		return d
	}
	return e.Choose(nodes)
}

// FeasibleNodes are the nodes where one pod fits. They are good only until
// the engine is next changed, or asked about a pod other than by Choose.
type FeasibleNodes struct {
	attempt *attempt
	set     nodeset.Set
	count   int
}

// Len returns how many there are.
func (f *FeasibleNodes) Len() int { return f.count }

// All yields the nodes in order of name.
func (f *FeasibleNodes) All() iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		if f.count == 0 {
			return
		}
		for n := range f.attempt.layout.byName(f.set) {
			if !yield(n.obj) {
				return
			}
		}
	}
}

// DeleteFunc drops the nodes for which del returns true.
func (f *FeasibleNodes) DeleteFunc(del func(*corev1.Node) bool) {
	for i := range f.set.All() {
		if del(f.attempt.layout.nodes[i].obj) {
			f.set.Remove(i)
			f.count--
		}
	}
}

// Filter is the first half of Schedule. It returns the nodes where the pod fits or, if there are none, the decision.
// A pod that fits its nominated node gets only that node, whatever the others would score.
func (e *Engine) Filter(p *Pod) (FeasibleNodes, Decision) {
	if d, stopped := e.precheck(p); stopped {
		return FeasibleNodes{}, d
	}
	if d, stopped := e.preEnqueue(p); stopped {
		return FeasibleNodes{}, d
	}
	if p.node != nil {
		defer e.takeOff(p)()
	}
	if len(e.present) == 0 {
		return FeasibleNodes{}, e.withMessage(Unschedulable, "no nodes available to schedule pods", &e.triggers.nodeCame)
	}
	a := e.prepare(p, p.obj.Spec.NodeName)
	switch {
	case a.unsupported != "":
		return FeasibleNodes{}, e.withMessage(Unsupported, a.unsupported)
	case a.refusal != nil:
		return FeasibleNodes{}, a.refuse(a.refusal.Reason, a.refusal.Rule)
	case a.narrowedToNothing():
		return FeasibleNodes{}, a.refuse(unsatisfied(a.narrowedBy)+" simultaneously", a.narrowedBy...)
	}
	if n := p.nominated; n != nil && n.obj != nil && a.fits(n) {
		only := a.layout.ranking.feasibleSet(a.layout)
		clear(only)
		only.Add(n.index)
		return FeasibleNodes{a, only, 1}, Decision{}
	}
	if d, ok := a.knownFailure(); ok {
		return FeasibleNodes{}, d
	}
	feasible, u := a.feasible(), a.findUnanswered()
	if u.failedOn != nil {
		return FeasibleNodes{}, e.withMessage(Failed, u.by.errorOn(u.failedOn).Error(), &e.triggers.anything)
	}
	a.gaveUpOn = u.gaveUpOn
	if count := feasible.Count(); count > 0 {
		return FeasibleNodes{a, feasible, count}, Decision{}
	}
	return FeasibleNodes{}, a.rememberFailure(a.fail())
}

// Choose is the second half of Schedule. It scores the nodes, of which there must be at least one, and picks the best.
func (e *Engine) Choose(nodes FeasibleNodes) Decision {
	a := nodes.attempt
	if nodes.count == 1 {
		return Decision{Outcome: Fits, Node: a.layout.nodes[nodes.set.First()].name, Feasible: 1, Ties: 1, GaveUpOn: a.gaveUpOn}
	}
	if a.scoreError != "" {
		return e.withMessage(Failed, a.scoreError, &e.triggers.anything) // It needs no score once only one node is left.
	}
	if a.pod.node != nil {
		defer e.takeOff(a.pod)()
	}
	best := a.best(nodes.set, nodes.count)
	ties := best.Count()
	chosen := a.layout.nth(best, int(e.tieBreak(a.pod.obj.Namespace, a.pod.obj.Name)%uint64(ties)))
	return Decision{Outcome: Fits, Node: chosen.name, Feasible: nodes.count, Ties: ties, GaveUpOn: a.gaveUpOn}
}

// takeOff takes a placed pod off its node, and returns the function that puts it back.
func (e *Engine) takeOff(p *Pod) (restore func()) {
	name := p.node.name
	e.unplace(p)
	return func() { e.place(p, e.node(name)) }
}

// tieBreak returns a random number that depends only on the seed and the names, so that
// a tie falls the same way whatever was decided, tried or undone before.
func (e *Engine) tieBreak(names ...string) uint64 {
	const fnvPrime = 0x100000001b3
	x := e.seed ^ 0xcbf29ce484222325
	for _, name := range names {
		for i := range len(name) {
			x = (x ^ uint64(name[i])) * fnvPrime
		}
		x *= fnvPrime
	}
	// FNV's low bits are weak, and the remainder reads just those.
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	return x ^ x>>29
}
