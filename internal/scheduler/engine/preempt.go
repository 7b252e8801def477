package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// DefaultPreemption looks for pods to evict when a pod fits nowhere.
const DefaultPreemption = "DefaultPreemption"

var preemptionRule = rule{
	name:      DefaultPreemption,
	points:    PreEnqueue | PostFilter | PodGroupPostFilter,
	defaults:  func(p *Profile) { p.Preemption = true },
	podFields: []*podField{{fingerprint: func(f *fingerprinter, p *podInfo) { f.flag(mayPreempt(p.obj)) }}},
	watches:   []*watch{watching((*Engine).setBudget)},
}

func mayPreempt(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// preempt tries every node where an eviction might help, where upstream would sample some.
func (a *attempt) preempt(f *failure, resolvable nodeset.Set) Decision {
	if f.preemptionRemark = a.whyNotEligible(resolvable); f.preemptionRemark != "" {
		return Decision{Outcome: Unschedulable, Node: a.pod.NominatedNodeName(), failure: f}
	}
	var rejected histogram
	best := a.cheapestNode(resolvable, &rejected)
	if best == nil {
		if err := a.errorAfterEvictions(resolvable); err != nil {
			return a.failPreemption(f, err)
		}
		rejected.add(f.nodes-resolvable.Count(), "Preemption is not helpful for scheduling")
		f.preemptionRejected = rejected
		return Decision{Outcome: Unschedulable, failure: f}
	}
	victims, _ := a.victimsOn(best, nil)
	return a.preemptOn(best, victims, f)
}

func (a *attempt) preemptOn(n *node, victims []*Pod, f *failure) Decision {
	if a.engine.release.Has(release.PlacementRemark) {
		f.preemptionRemark = fmt.Sprintf("found a potential placement for pod on node %s, preempting %d victims", n.name, len(victims))
	}
	return Decision{Outcome: Preempts, Node: n.name, Victims: victims, failure: f}
}

// NoVictimsError is upstream's error for a node that is to be preempted on, and has no victims.
func NoVictimsError(nodeName string) error {
	return fmt.Errorf("expected at least one victim pod on node %q", nodeName)
}

func (a *attempt) whyNotEligible(resolvable nodeset.Set) string {
	if !mayPreempt(a.pod.obj) {
		return "not eligible due to preemptionPolicy=Never."
	}
	// A pod waits for its victims rather than choose more, unless no eviction could help on its node any more.
	if n := a.pod.nominated; n != nil && n.obj != nil && resolvable.Has(n.index) {
		for _, p := range n.pods {
			if p.shape.priority < a.shape.priority && p.terminating && preempted(p.obj) {
				return "not eligible due to a terminating pod on the nominated node."
			}
		}
	}
	return ""
}

func preempted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && c.Reason == corev1.PodReasonPreemptionByScheduler
	})
}

// evictable returns the pods that the attempt's pod may evict.
func (a *attempt) evictable() evictable {
	if !a.profile.Preemption || !mayPreempt(a.pod.obj) {
		return noneEvictable
	}
	return evictable(a.shape.priority)
}

// SuspendPreemption has every profile decide as if it lacked DefaultPreemption, until resume is called.
func (e *Engine) SuspendPreemption() (resume func()) {
	var suspended []*profile
	for _, p := range e.profiles {
		if p.Preemption {
			suspended = append(suspended, p)
		}
	}
	set := func(on bool) {
		for _, p := range suspended {
			p.Preemption = on
		}
		e.outdateAttempts(&e.triggers.cluster)
	}
	set(false)
	return func() { set(true) }
}
