package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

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

// A cost is what evicting a node's victims would do, by upstream's criteria in their order.
type cost struct {
	budgetsBroken int32
	topPriority   int32
	prioritySum   int64 // each priority is made positive first, so that more victims never cost less
	victims       int32
	// started is the earliest start among the victims of top priority; later is cheaper.
	started int64
}

func costOf(victims []*Pod, budgetsBroken int) cost {
	c := cost{budgetsBroken: int32(budgetsBroken), topPriority: victims[0].shape.priority, victims: int32(len(victims)), started: victims[0].started}
	for _, p := range victims {
		c.prioritySum += int64(p.shape.priority) - math.MinInt32
	}
	return c
}

func (c *cost) compare(other *cost) int {
	switch {
	case c.budgetsBroken != other.budgetsBroken:
		return cmp.Compare(c.budgetsBroken, other.budgetsBroken)
	case c.topPriority != other.topPriority:
		return cmp.Compare(c.topPriority, other.topPriority)
	case c.prioritySum != other.prioritySum:
		return cmp.Compare(c.prioritySum, other.prioritySum)
	case c.victims != other.victims:
		return cmp.Compare(c.victims, other.victims)
	default:
		return cmp.Compare(other.started, c.started)
	}
}

// An eviction is what preemption found on one node: a cost, or the reasons why nothing helps.
// If only the node's own pods bear on it, it holds until the node or a budget changes.
type eviction struct {
	cost    cost
	reasons []string
	version uint64 // of the node
	budgets uint64 // the budgets' version
}

// preempt tries every node where an eviction might help, where upstream would sample some.
func (a *attempt) preempt(f *failure, resolvable nodeset.Set) Decision {
	if f.preemptionRemark = a.whyNotEligible(resolvable); f.preemptionRemark != "" {
		return Decision{Outcome: Unschedulable, Node: a.pod.NominatedNodeName(), failure: f}
	}
	var rejected histogram
	best := a.cheapestNode(resolvable, &rejected)
	if best == nil {
		rejected.add(f.nodes-resolvable.Count(), "Preemption is not helpful for scheduling")
		f.preemptionRejected = rejected
		return Decision{Outcome: Unschedulable, failure: f}
	}
	victims, _ := a.victimsOn(best, nil)
	f.preemptionRemark = fmt.Sprintf("found a potential placement for pod on node %s, preempting %d victims", best.name, len(victims))
	return Decision{Outcome: Preempts, Node: best.name, Victims: victims, failure: f}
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

// worthEvictingOn returns the resolvable nodes, less those where it is quickly seen that no eviction would help.
func (a *attempt) worthEvictingOn(resolvable nodeset.Set, rejected *histogram) nodeset.Set {
	l, nodes, victims := a.layout, resolvable.Clone(), a.evictable()
	if len(a.narrowedBy) > 0 || a.engine.noCaches {
		for i := range nodes.All() {
			nodes.Include(i, l.nodes[i].lowestPriority < a.shape.priority)
		}
	} else if nodes.First() >= 0 {
		nodes.And(l.freeable(podSlots, victims).some)
	}
	rejected.add(resolvable.Count()-nodes.Count(), "No preemption victims found for incoming pod")
	if nodes.First() < 0 {
		return nodes
	}
	for _, bucket := range a.divide(nodes, victims) {
		if _, fits := a.evictAll(l.nodes[bucket.First()]); fits {
			nodes.Or(bucket)
		} else {
			rejected.add(bucket.Count(), a.verdict.reasons...)
		}
		a.reset()
	}
	return nodes
}

// cheapestNode returns the node where preemption costs least. If there is none, rejected says why.
func (a *attempt) cheapestNode(resolvable nodeset.Set, rejected *histogram) (best *node) {
	e, nodes := a.engine, a.worthEvictingOn(resolvable, rejected)
	if nodes.First() < 0 {
		return nil
	}
	// Most attempts serve one preemptor, and would never read what they had noted.
	if a.preemptors++; a.preemptors > 1 && a.evictions == nil && !slices.ContainsFunc(a.sensitive, func(f podSensitive) bool { return !f.nodeLocal() }) {
		a.evictions = make([]eviction, len(a.layout.nodes))
		a.layout.charge(9 * nodeset.WordSize)
	}
	var lowest cost
	var scratch []*Pod
	var unnoted eviction
	for i := range nodes.All() {
		n, found := a.layout.nodes[i], &unnoted
		if unnoted.version = 0; a.evictions != nil && len(n.nominees) == 0 {
			found = &a.evictions[i]
		}
		if found.version != n.version || found.budgets != e.budgets.version {
			// No eviction here can cost less than that of the least important pod alone.
			pods := n.byImportance()
			if least := costOf(pods[len(pods)-1:], 0); best != nil && !e.noCaches && !e.cheaper(&least, n, &lowest, best) {
				continue
			}
			scratch = a.tryEviction(n, found, scratch[:0])
		}
		if len(found.reasons) > 0 {
			rejected.add(1, found.reasons...)
		} else if best == nil || e.cheaper(&found.cost, n, &lowest, best) {
			best, lowest = n, found.cost
		}
	}
	return best
}

func (e *Engine) cheaper(c *cost, n *node, than *cost, other *node) bool {
	if order := c.compare(than); order != 0 {
		return order < 0
	}
	return e.tieBreak(n.name) < e.tieBreak(other.name)
}

func (a *attempt) tryEviction(n *node, found *eviction, scratch []*Pod) []*Pod {
	victims, budgetsBroken := a.victimsOn(n, scratch)
	*found = eviction{reasons: found.reasons[:0], version: n.version, budgets: a.engine.budgets.version}
	switch {
	case len(victims) > 0:
		found.cost = costOf(victims, budgetsBroken)
	case a.verdict.passes():
		found.reasons = append(found.reasons, fmt.Sprintf("expected at least one victim pod on node %q", n.name))
	default:
		found.reasons = append(found.reasons, a.verdict.reasons...)
	}
	return victims
}

// evictAll adjusts the filters as if every pod of lower priority had left a node that has some, until they are reset.
func (a *attempt) evictAll(n *node) (evicted []*Pod, fits bool) {
	pods := n.byImportance()
	pods = pods[slices.IndexFunc(pods, func(p *Pod) bool { return p.shape.priority < a.shape.priority }):]
	for _, p := range pods {
		a.adjust(n, p, -1)
	}
	return pods, a.fits(n)
}

// victimsOn removes every pod of lower priority, then puts back as many as still leave room: first those
// that a budget protects, and the more important before the less. If even removing all does not
// help, there are no victims and a.verdict says why.
func (a *attempt) victimsOn(n *node, victims []*Pod) (_ []*Pod, budgetsBroken int) {
	defer a.reset()
	pods, fits := a.evictAll(n)
	if !fits {
		return victims, 0
	}
	reprieve := func(p *Pod) {
		if a.adjust(n, p, 1); !a.fits(n) {
			a.adjust(n, p, -1)
			victims = append(victims, p)
		}
	}
	protected, others := a.engine.budgets.splitByBudget(pods)
	for _, p := range protected {
		reprieve(p)
	}
	budgetsBroken = len(victims)
	for _, p := range others {
		reprieve(p)
	}
	slices.SortFunc(victims, compareImportance)
	return victims, budgetsBroken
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
