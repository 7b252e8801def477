package engine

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
)

func (o Outcome) String() string {
	return [...]string{"Fits", "Preempts", "Unschedulable", "Gated", "Unsupported", "Failed"}[o]
}

// A Decision is what should happen to a pod.
type Decision struct {
	Outcome Outcome
	Node    string
	Victims []*Pod // most important first
	// Feasible is the number of nodes that passed the filters, and Ties of those with the top score.
	Feasible, Ties int

	failure *failure
}

// Message returns kube-scheduler's FailedScheduling text, or why the pod is gated or unsupported.
func (d Decision) Message() string {
	if d.failure == nil {
		return ""
	}
	return d.failure.message()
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
	if d, stopped := e.precheck(p); stopped {
		return d
	}
	if p.node != nil {
		defer e.takeOff(p)()
	}
	if len(e.present) == 0 {
		return e.withMessage(Unschedulable, "no nodes available to schedule pods")
	}
	a := e.prepare(p, p.obj.Spec.NodeName)
	switch {
	case a.unsupported != "":
		return e.withMessage(Unsupported, a.unsupported)
	case a.refused != nil:
		return a.refuse(a.refused.reason, a.refused.rule)
	case a.narrowedToNothing():
		return a.refuse(unsatisfied(a.narrowedBy)+" simultaneously", a.narrowedBy...)
	}
	return a.decide()
}

func (a *attempt) decide() Decision {
	// A pod goes to its nominated node if it can, whatever the others would score.
	if n := a.pod.nominated; n != nil && n.obj != nil && a.fits(n) {
		return Decision{Outcome: Fits, Node: n.name, Feasible: 1, Ties: 1}
	}
	if d, ok := a.knownFailure(); ok {
		return d
	}
	feasible := a.feasible()
	count := feasible.Count()
	switch count {
	case 0:
		return a.rememberFailure(a.fail())
	case 1:
		return Decision{Outcome: Fits, Node: a.layout.nodes[feasible.First()].name, Feasible: 1, Ties: 1}
	}
	if selectorError := a.preferenceFlaw(); selectorError != "" {
		return a.engine.withMessage(Failed, selectorError)
	}
	best := a.best(feasible, count)
	ties := best.Count()
	chosen := best.Nth(int(a.engine.tieBreak(a.pod.obj.Namespace, a.pod.obj.Name) % uint64(ties)))
	return Decision{Outcome: Fits, Node: a.layout.nodes[chosen].name, Feasible: count, Ties: ties}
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
