package nodes

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// ReasonTaint is the reason for the eviction of a pod that does not tolerate a NoExecute taint.
const ReasonTaint = "TaintManagerEviction"

// evictions is the state of the taint eviction controller.
//
// A workload whose pods are evicted from a node, and are then placed on it again, would never settle.
// So its second pod there is left running, and reported as a loop.
type evictions struct {
	deadline *store.Timers[*store.Pod]

	// Changed through the journal.
	cameAfterTaint index.Set[*store.Pod] // its node had a NoExecute taint when it came
	evictedBefore  index.Set[placement]  // such a pod has been evicted
	looping        index.Set[*store.Pod]
}

// A placement is an owner on one version of a node, so that any change to the node gives its pods a new chance.
type placement struct {
	owner *store.Owner
	node  *v1.Node
}

func (c *Controller) startEvictions() {
	s := c.store
	c.evictions = evictions{store.NewTimers(s, c.evict), index.Set[*store.Pod]{}, index.Set[placement]{}, index.Set[*store.Pod]{}}
	s.WatchPods(func(p, was *store.Pod) {
		if store.Lost(p, was) {
			c.deadline.Cancel(p)
			store.DeleteKey(s, c.cameAfterTaint, p)
		} else if was.Node == nil && p.Node != nil && len(p.Node.NoExecute) > 0 {
			store.AssignKey(s, c.cameAfterTaint, p, struct{}{})
		}
	})
}

// enforceTaints evicts an active pod, or sets or cancels its deadline.
func (c *Controller) enforceTaints(p *store.Pod) {
	stay, limited := c.mayStay(p)
	loops := limited && c.cameAfterTaint.Has(p) && c.evictedBefore.Has(placement{p.Owner, p.Node.Object})
	if loops {
		store.AssignKey(c.store, c.looping, p, struct{}{})
	} else {
		store.DeleteKey(c.store, c.looping, p)
	}
	switch {
	case !limited || loops || kube.IsMirror(p.Object):
		c.deadline.Cancel(p)
	case stay <= 0:
		c.evict(p)
	case !c.deadline.Pending(p): // As upstream, a deadline that is set does not move.
		c.deadline.Set(p, stay)
	}
}

func (c *Controller) evict(p *store.Pod) {
	if c.cameAfterTaint.Has(p) && p.Owner != nil && !c.store.IsInput(p) {
		store.AssignKey(c.store, c.evictedBefore, placement{p.Owner, p.Node.Object}, struct{}{})
	}
	c.store.Evict(p, store.Disruption{
		Reason: ReasonTaint, ConditionReason: "DeletionByTaintManager", Message: "Taint manager: deleting due to NoExecute taint",
	}, nil)
}

// mayStay returns how much longer a pod tolerates its node's NoExecute taints, if not for ever.
func (c *Controller) mayStay(p *store.Pod) (stay time.Duration, limited bool) {
	stay = store.Forever
	for i := range p.Node.NoExecute {
		taint := &p.Node.NoExecute[i]
		switch toleration := tolerationOf(p.Object.Spec.Tolerations, taint); {
		case toleration == nil:
			return 0, true
		case toleration.TolerationSeconds != nil && store.Seconds(*toleration.TolerationSeconds) < store.Forever:
			stay = min(stay, store.Seconds(*toleration.TolerationSeconds)-c.alreadyTolerated(p, taint))
		}
	}
	return stay, stay < store.Forever
}

// alreadyTolerated returns for how long a pod of a dump had already tolerated a taint when the dump was taken.
func (c *Controller) alreadyTolerated(p *store.Pod, taint *v1.Taint) time.Duration {
	if c.store.Step() > 0 || taint.TimeAdded == nil || !c.cameAfterTaint.Has(p) {
		return 0
	}
	since := taint.TimeAdded.Time
	if created := p.Object.CreationTimestamp.Time; created.After(since) {
		since = created
	}
	return min(max(c.store.Epoch().Sub(since), 0), store.Forever)
}

// tolerationOf returns the first toleration that matches, which is the one whose time counts.
func tolerationOf(tolerations []v1.Toleration, taint *v1.Taint) *v1.Toleration {
	for i := range tolerations {
		if kube.Tolerates(tolerations[i:i+1], taint) {
			return &tolerations[i]
		}
	}
	return nil
}
