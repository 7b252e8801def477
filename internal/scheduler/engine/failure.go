package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A failure is why a pod is not placed. It is kept as reasons and counts until somebody reads the message.
type failure struct {
	text string // once it has been put into words

	nodes    int
	refusal  string
	rejected histogram
	// If preemption was tried, it has either a remark or counts of its own.
	preemptionRemark   string
	preemptionRejected histogram
	// preemptionFailed means that the remark is an error, which is then the only one.
	preemptionFailed bool
	// remarks are those of the other post-filters, which stand before preemption's and after it.
	remarksBefore, remarksAfter []string
	claimToFree                 *ClaimToFree

	rules    []string
	triggers []*Trigger
	wait     *nodeWait // may be nil; otherwise it is among the triggers
}

func (f *failure) message() string {
	if f.text != "" {
		return f.text
	}
	var preemption []string
	if f.preemptionRemark != "" {
		preemption = []string{"preemption: " + f.preemptionRemark}
	} else if f.preemptionRejected != nil {
		preemption = []string{"preemption: " + f.available() + f.preemptionRejected.String()}
	}
	f.text = f.filterMessage()
	if remarks := slices.Concat(f.remarksBefore, preemption, f.remarksAfter); len(remarks) > 0 {
		f.text += " " + strings.Join(remarks, ", ")
	}
	return f.text
}

func (f *failure) available() string { return fmt.Sprintf("0/%d nodes are available: ", f.nodes) }

func (f *failure) filterMessage() string {
	if f.refusal != "" {
		return f.available() + f.refusal + "."
	}
	if len(f.rejected) == 0 { // An extender need give no reason.
		return strings.TrimSpace(f.available())
	}
	return f.available() + f.rejected.String()
}

// A histogram counts nodes by reason. There are seldom more than a handful.
type histogram []reasonCount

type reasonCount struct {
	reason string
	nodes  int
}

func (h *histogram) add(nodes int, reasons ...string) {
	if nodes == 0 {
		return
	}
next:
	for _, reason := range reasons {
		for i := range *h {
			if (*h)[i].reason == reason {
				(*h)[i].nodes += nodes
				continue next
			}
		}
		*h = append(*h, reasonCount{reason, nodes})
	}
}

// String sorts the parts as text, as upstream does, so "10 …" comes before "2 …".
func (h histogram) String() string {
	parts := make([]string, len(h))
	for i, c := range h {
		parts[i] = strconv.Itoa(c.nodes) + " " + c.reason
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ") + "."
}

func (e *Engine) withMessage(outcome Outcome, message string, awaited ...*Trigger) Decision {
	return Decision{Outcome: outcome, failure: &failure{text: message, triggers: append(awaited, &e.triggers.cluster)}}
}

func unsatisfied(rules []string) string {
	return fmt.Sprint("node(s) didn't satisfy plugin(s) ", slices.Compact(slices.Sorted(slices.Values(rules))))
}

// refuse is the decision for a pod that a pre-filter refused.
func (a *attempt) refuse(reason string, by ...string) Decision {
	f := &failure{nodes: a.layout.count, refusal: reason, rules: slices.Clone(by), triggers: []*Trigger{&a.engine.triggers.cluster}}
	// Any pre-filter counts, since an earlier one may come to refuse the pod for another reason.
	for _, r := range a.profile.preFilters {
		if r.awaits != nil {
			f.triggers = append(f.triggers, r.awaits(a)...)
		}
	}
	if slices.Contains(a.profile.postFilters, DynamicResources) && !a.ranPreFilter(DynamicResources) {
		// Upstream, the plugin then fails, and its error takes the place of every remark.
		d := Decision{Outcome: Unschedulable, failure: f}
		if a.profile.Preemption {
			d.Node = a.pod.NominatedNodeName()
		}
		return d
	}
	return a.runPostFilters(f, a.layout.none())
}

// fail is the decision for a pod that fits no node.
func (a *attempt) fail() Decision {
	f := &failure{nodes: a.layout.count, triggers: []*Trigger{&a.engine.triggers.cluster}}
	return a.postFilter(f, a.diagnose(f))
}

// postFilter completes a failure whose rejections have been counted.
func (a *attempt) postFilter(f *failure, resolvable nodeset.Set) Decision {
	d := a.runPostFilters(f, resolvable)
	a.awaitNodes(f, resolvable, d.Node != "")
	if d.GaveUpOn = a.gaveUpOn; d.GaveUpOn > 0 && d.Outcome == Unschedulable {
		return notJudged(d)
	}
	return d
}

func (a *attempt) runPostFilters(f *failure, resolvable nodeset.Set) Decision {
	d := Decision{Outcome: Unschedulable, failure: f}
	if a.postFilterClaims(f, true); a.profile.Preemption {
		d = a.preempt(f, resolvable)
	}
	if d.Outcome == Preempts {
		f.remarksBefore = nil
	} else if !f.preemptionFailed {
		a.postFilterClaims(f, false)
	}
	return d
}

// diagnose counts each node under its first rejection, and returns those where an eviction might help.
func (a *attempt) diagnose(f *failure) (resolvable nodeset.Set) {
	l := a.layout
	resolvable, rest := l.none(), l.none()
	a.fillCandidates(rest)
	blamed := a.narrowedBy
	if n := a.pod.nominated; n != nil && n.obj != nil {
		rest.Add(n.index)
		// Upstream tries this node first, and lists the rule that rejects it with those that narrowed the search.
		blamed = append(slices.Clone(blamed), a.rejectedBy(n).rule.name)
	}
	if untried := l.count - rest.Count(); untried > 0 {
		f.rejected.add(untried, unsatisfied(blamed))
	}

	rejecting := make([]bool, len(a.filters))
	isResolvable := func(sample, alike int) bool {
		by := a.rejectedBy(l.nodes[sample])
		rejecting[slices.IndexFunc(a.filters, func(f ruleFilter) bool { return f.rule == by.rule })] = true
		f.rejected.add(alike, a.verdict.reasons...)
		return !a.verdict.unresolvable
	}
	for _, bucket := range a.divide(rest, noneEvictable) {
		if isResolvable(bucket.First(), bucket.Count()) {
			resolvable.Or(bucket)
		}
	}
	for i := range rest.All() {
		resolvable.Include(i, isResolvable(i, 1))
	}

	f.rules = slices.Clone(a.narrowedBy)
	for at, filter := range a.filters {
		if rejecting[at] && !slices.Contains(f.rules, filter.rule.name) {
			f.rules = append(f.rules, filter.rule.name)
		}
	}
	return resolvable
}

// A cachedFailure answers for the pods of one equivalence class for as long as nothing at all has changed.
type cachedFailure struct {
	decision Decision
	version  uint64
	class    EquivalenceClass
}

func (a *attempt) sharesFailures() bool { return !a.singleUse && a.pod.EquivalenceClass().only == nil }

func (a *attempt) knownFailure() (Decision, bool) {
	known := &a.failure
	return known.decision, known.decision.failure != nil && known.version == a.engine.version && !a.singleUse && known.class == a.pod.EquivalenceClass()
}

func (a *attempt) rememberFailure(d Decision) Decision {
	// An error can name the pod's own claim.
	if d.Outcome == Unschedulable && a.sharesFailures() && !d.failure.preemptionFailed {
		a.failure = cachedFailure{d, a.engine.version, a.pod.EquivalenceClass()}
	}
	return d
}
