package sim

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// A bounce says that a workload's pod came to a node in spite of its NoExecute taints, and was
// evicted for them. The version of the Node is part of it, so that any change there is a new chance.
type bounce struct {
	owner *owner
	node  *v1.Node
}

// enforceTaints plays the taint eviction controller for one active pod.
func (c *Cluster) enforceTaints(p *pod) {
	n := p.node
	stay, limited := c.mayStay(p)
	loops := limited && p.metTaint && c.bounces.has(bounce{p.owner, n.obj})
	if loops {
		assignKey(&c.journal, c.reprieved, p, struct{}{})
	} else {
		deleteKey(&c.journal, c.reprieved, p)
	}
	switch {
	case !limited || loops || kube.IsMirror(p.obj):
		c.timers.cancel(p.eviction)
	case stay <= 0:
		c.evictForTaint(p)
	case !p.eviction.pending(): // As upstream, a deadline that is set does not move.
		p.eviction = c.after(stay, func() { c.evictForTaint(p) })
	}
}

func (c *Cluster) evictForTaint(p *pod) {
	if p.metTaint && p.owner != nil && !c.isInput(p) {
		assignKey(&c.journal, c.bounces, bounce{p.owner, p.node.obj}, struct{}{})
	}
	c.evict(p, ReasonTaint, "Taint manager: deleting due to NoExecute taint", nil)
}

// mayStay returns how much longer a pod tolerates its node's NoExecute taints, if not for ever.
func (c *Cluster) mayStay(p *pod) (stay time.Duration, limited bool) {
	stay = horizon
	for i := range p.node.noExecute {
		taint := &p.node.noExecute[i]
		switch toleration := tolerationOf(p.obj.Spec.Tolerations, taint); {
		case toleration == nil:
			return 0, true
		case toleration.TolerationSeconds != nil && seconds(*toleration.TolerationSeconds) < horizon:
			stay = min(stay, seconds(*toleration.TolerationSeconds)-c.alreadyTolerated(p, taint))
		}
	}
	return stay, stay < horizon
}

// alreadyTolerated returns for how long a pod of a dump had met a taint when the dump was taken.
func (c *Cluster) alreadyTolerated(p *pod, taint *v1.Taint) time.Duration {
	if c.history.step > 0 || taint.TimeAdded == nil || !p.metTaint {
		return 0
	}
	since := taint.TimeAdded.Time
	if created := p.obj.CreationTimestamp.Time; created.After(since) {
		since = created
	}
	return min(max(c.clock.epoch.Sub(since), 0), horizon)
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

func toleratesAll(tolerations []v1.Toleration, taints []v1.Taint, effect v1.TaintEffect) bool {
	return !slices.ContainsFunc(taints, func(taint v1.Taint) bool {
		return taint.Effect == effect && !kube.Tolerates(tolerations, &taint)
	})
}
