package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// ExtenderRule stands among a Decision's rules for any extender that has refused a node.
const ExtenderRule = "Extender"

// An Extender is a server that has a say in where some pods go. The engine never calls it.
type Extender configv1.Extender

// Manages reports whether the extender is asked about the pod.
func (x *Extender) Manages(pod *corev1.Pod) bool {
	return len(x.ManagedResources) == 0 || x.resourceOf(pod) != ""
}

// resourceOf returns a managed resource that one of the pod's containers names, in whatever amount, or "".
func (x *Extender) resourceOf(pod *corev1.Pod) corev1.ResourceName {
	for _, managed := range x.ManagedResources {
		name := corev1.ResourceName(managed.Name)
		for c := range kube.Containers(&pod.Spec) {
			_, requested := c.Resources.Requests[name]
			if _, limited := c.Resources.Limits[name]; requested || limited {
				return name
			}
		}
	}
	return ""
}

// whyNeedsExtender says why the pod cannot be judged by a caller that calls no extender, or returns "".
func (p *profile) whyNeedsExtender(pod *corev1.Pod) string {
	if p.CallsExtenders {
		return ""
	}
	for i := range p.Extenders {
		x := &p.Extenders[i]
		if len(x.ManagedResources) == 0 {
			return fmt.Sprintf("the extender at %s manages every pod, and a plan calls no extender", x.URLPrefix)
		}
		if name := x.resourceOf(pod); name != "" {
			return fmt.Sprintf("the pod requests %s, which the extender at %s manages, and a plan calls no extender", name, x.URLPrefix)
		}
	}
	return ""
}

// An Offer is the nodes that pass a pod's filters, for its extenders to narrow down and score.
type Offer struct {
	// Nodes is in order of name.
	Nodes []*corev1.Node
	// Nominated is nil, or the one among them that is to be offered first, alone.
	Nominated *corev1.Node
}

// Offer returns the nodes to ask a pending pod's extenders about. They stay valid when the engine changes.
func (e *Engine) Offer(p *Pod) Offer {
	nodes, _ := e.filterAll(p)
	offer := Offer{Nodes: slices.Collect(nodes.All())}
	if n := p.nominated; n != nil && slices.Contains(offer.Nodes, n.obj) {
		offer.Nominated = n.obj
	}
	return offer
}

// filterAll is Filter with no preference for the nominated node, which an extender may refuse.
func (e *Engine) filterAll(p *Pod) (FeasibleNodes, Decision) {
	nodes, d := e.Filter(p)
	if nodes.count > 0 && p.nominated != nil {
		nodes.set = nodes.attempt.feasible()
		nodes.count = nodes.set.Count()
	}
	return nodes, d
}

// An Answer is what a pod's extenders have said. Nodes go by their names. The zero value answers an Offer of no node.
type Answer struct {
	// Offered are the nodes that the extenders were asked about, and Passed those that all of them kept.
	Offered, Passed sets.Set[string]
	// Rejections may lack a node that did not pass, and may name any other.
	Rejections map[string]Rejection
	// Scores are weighted, and on the scale of the rules' scores.
	Scores map[string]int64
	// Err is the failure of a filter that may not be ignored.
	Err error
	// Preemption is nil unless they were asked about the Candidates too.
	Preemption *PreemptionAnswer
}

// A Rejection is why an extender refuses a node.
type Rejection struct {
	Reason string
	// Unresolvable means that no eviction could help.
	Unresolvable bool
}

// ScheduleWith is Schedule for a pending pod whose extenders have answered. The cluster may have changed since they were asked,
// so every filter is run again. It returns false if the answer is of no use any more, and they have to be asked anew.
func (e *Engine) ScheduleWith(p *Pod, answer *Answer) (_ Decision, current bool) {
	if answer.Err != nil {
		d := e.withMessage(Failed, answer.Err.Error(), &e.triggers.anything)
		d.ByExtender = true
		return d, true
	}
	nodes, d := e.filterAll(p)
	if nodes.count > 0 {
		if d, current = e.narrowByAnswer(nodes, answer); !current {
			return Decision{}, false
		}
	}
	if d.Outcome == Preempts && answer.Preemption != nil {
		return e.prepare(p, "").preemptAmong(answer.Preemption, d.failure)
	}
	return d, true
}

func (e *Engine) narrowByAnswer(nodes FeasibleNodes, answer *Answer) (_ Decision, current bool) {
	a := nodes.attempt
	if len(answer.Passed) > 0 {
		// An extender that picks one node has not refused the others for good, so it picks again if that one is taken.
		if nodes.DeleteFunc(func(n *corev1.Node) bool { return !answer.Passed.Has(n.Name) }); nodes.count == 0 {
			return Decision{}, false
		}
		return e.chooseWith(nodes, answer.Scores), true
	}
	offered := 0
	for n := range nodes.All() {
		if answer.Offered.Has(n.Name) {
			offered++
		}
	}
	// A refusal stands although a further node has room by now, or a busy cluster could keep the pod from ever
	// getting its message. But no pod is evicted before that node has been offered.
	d := a.failWith(answer)
	return d, offered == nodes.count || offered > 0 && d.Outcome != Preempts
}

func (e *Engine) chooseWith(nodes FeasibleNodes, scores map[string]int64) Decision {
	d := e.Choose(nodes)
	if a := nodes.attempt; d.Outcome == Fits && nodes.count > 1 && len(scores) > 0 {
		best := a.bestOfNodes(nodes.set, scores)
		d.Ties = best.Count()
		d.Node = a.layout.nth(best, int(e.tieBreak(a.pod.obj.Namespace, a.pod.obj.Name)%uint64(d.Ties))).name
	}
	d.ByExtender = true
	return d
}

// failWith is the decision for a pod whose extenders have refused every node that passes the filters.
func (a *attempt) failWith(answer *Answer) Decision {
	// Nothing tells what an extender's refusal depends on.
	f := &failure{nodes: a.layout.count, triggers: []*Trigger{&a.engine.triggers.cluster, &a.engine.triggers.anything}}
	resolvable := a.diagnoseWith(f, answer)
	d := a.postFilter(f, resolvable)
	if f.preemptionRejected != nil {
		if err := a.lackOfVictims(resolvable); err != nil {
			d = a.failPreemption(f, err)
		}
	}
	d.ByExtender = true
	return d
}

// diagnoseWith is diagnose with the extenders' rejections. It goes node by node, which costs less than asking them did.
func (a *attempt) diagnoseWith(f *failure, answer *Answer) (resolvable nodeset.Set) {
	l := a.layout
	resolvable, tried := l.none(), l.none()
	a.fillCandidates(tried)
	for name, rejection := range answer.Rejections {
		f.rejected.add(1, rejection.Reason)
		if n := a.engine.named(name); n != nil {
			resolvable.Include(n.index, !rejection.Unresolvable)
		}
	}
	f.rules = slices.Clone(a.narrowedBy)
	for i := range l.all.All() {
		if _, rejected := answer.Rejections[l.nodes[i].name]; rejected {
			continue
		}
		var by *ruleFilter
		if tried.Has(i) {
			by = a.rejectedBy(l.nodes[i])
		}
		if by != nil {
			f.rejected.add(1, a.verdict.reasons...)
			f.rules = appendNew(f.rules, by.rule.name)
			resolvable.Include(i, !a.verdict.unresolvable)
		} else if len(a.narrowedBy) > 0 { // Upstream says this of a node that was dropped without a reason, too.
			f.rejected.add(1, unsatisfied(a.narrowedBy))
		}
	}
	f.rules = append(f.rules, ExtenderRule)
	return resolvable
}
