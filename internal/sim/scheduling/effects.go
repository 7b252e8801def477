package scheduling

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// effects carry out decisions in the store.
type effects struct {
	store *store.Store
	Options
	// checksForKubelet means that every profile makes the checks that a kubelet would repeat.
	checksForKubelet bool
	// refuse is told of a pod whose claims cannot be written, and which is therefore not bound.
	refuse func(*store.Pod, error)
}

// skipsKubeletCheck reports whether a profile could choose a node whose kubelet has no room for the pod.
func skipsKubeletCheck(p engine.Profile) bool {
	rules := []string{engine.NodeResourcesFit, engine.NodeAffinity, engine.NodePorts, engine.TaintToleration}
	return len(p.Fit.IgnoredResources)+len(p.Fit.IgnoredResourceGroups) > 0 ||
		slices.ContainsFunc(rules, func(rule string) bool { return !slices.Contains(p.Filters, rule) })
}

func (e *effects) podOf(handle *engine.Pod) *store.Pod { return e.store.PodOf(handle.Object()) }

func (e *effects) Begin(*engine.Pod) bool { return true }

func (e *effects) Decided(handle *engine.Pod, d engine.Decision) {
	if d.GaveUpOn > 0 && d.Outcome != engine.Unsupported {
		e.store.NotJudged(e.podOf(handle).Root().Ref(),
			"berth gave up the search for its devices on some nodes and passed over those; kube-scheduler may search for seconds there, and then fail the pod")
	}
	if e.BeforeBind != nil && (d.Outcome == engine.Fits || d.Outcome == engine.Preempts) {
		e.BeforeBind(e.store.Engine, handle, e.store.Describe(e.podOf(handle), store.Decision{}).Workload, d)
	}
}

func (e *effects) Bind(handle *engine.Pod, d engine.Decision) {
	e.bind(e.podOf(handle), e.store.Node(d.Node), nil)
}

func (e *effects) bind(p *store.Pod, n *store.Node, victims []string) {
	if err := e.bindClaims(p, n); err != nil {
		e.refuse(p, err)
		return
	}
	e.Volumes.Bind(p, n)
	e.store.Record(p, store.Decision{Outcome: store.Scheduled, Node: n.Name, Victims: victims})
	e.Kubelets.Bind(p, n, e.checksForKubelet)
}

// PreemptAtOnce skips the victims' grace periods, which a real cluster waits out. Victims on a
// node that does not answer never leave, so there the pod is only nominated.
func (e *effects) PreemptAtOnce(handle *engine.Pod, d engine.Decision) (bound bool) {
	p, n := e.podOf(handle), e.store.Node(d.Node)
	why := store.Disruption{Reason: v1.PodReasonPreemptionByScheduler, Message: p.Object.Spec.SchedulerName + ": preempting to accommodate a higher priority pod"}
	var victims []string
	for _, handle := range d.Victims {
		victim := e.podOf(handle)
		if victim.Is(store.Active) {
			victims = append(victims, store.KeyOf(victim.Object).String())
		}
		if n.Down {
			e.store.Evict(victim, why, nil)
		} else {
			e.store.EvictAtOnce(victim, why)
		}
	}
	e.Budgets.Sync() // The next preemption must see what this one has used up.
	if !n.Down {
		e.bind(p, n, victims)
	}
	return !n.Down
}

func (e *effects) Nominate(handle *engine.Pod, d engine.Decision) {
	if obj := handle.Object(); (d.Outcome == engine.Unschedulable || d.Outcome == engine.Preempts) && obj.Status.NominatedNodeName != d.Node {
		obj = store.Copy(obj)
		obj.Status.NominatedNodeName = d.Node
		e.store.Put(obj)
	}
}

// Wait checks the context, because attempts that fail change nothing, and so the store would not.
func (e *effects) Wait(_ *engine.Pod, d engine.Decision) {
	if free := d.ClaimToFree(); free != nil {
		e.freeClaim(free)
	}
	e.store.CheckContext()
}
