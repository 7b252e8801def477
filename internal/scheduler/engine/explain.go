package engine

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// An Explanation is what every rule says about a pod on every node.
type Explanation struct {
	// Blockers stand in the way whatever the node.
	Blockers []Blocker
	// Nodes is in order of name, and empty for a pod that the engine cannot judge.
	Nodes []Verdict
}

// A Verdict is the rules' answer for one node.
type Verdict struct {
	Node     string
	Fits     bool
	Blockers []Blocker
	// Scores holds the weighted score of each rule that has a preference, if the node fits.
	Scores map[string]int64
	Total  int64
}

// A Blocker is one thing that keeps a pod off a node.
type Blocker struct {
	Rule   string
	Kind   BlockerKind
	Reason string // as kube-scheduler counts it
	// Detail has the names and numbers. For Cordoned, UntoleratedTaint, SpreadLabelMissing, VolumeLimit and
	// FeatureMissing it is a predicate whose subject is the node, such as "is cordoned".
	Detail string

	// The facts behind Detail; Kind says which are set.
	Index       int // of the term or constraint in the pod's list; -1 if the pod has none for it
	Requirement *corev1.NodeSelectorRequirement
	Taint       *corev1.Taint
	Resource    corev1.ResourceName
	Needs, Free resource.Quantity
	Port        int32
	TopologyKey string
	// Selector words the pods that a term or constraint selects, with their namespaces. Labels words its
	// label selector alone, and Namespaces are those that it selects by name.
	Selector, Labels string
	Namespaces       []string
	Skew             int
	// Domain is the node's. Emptiest has the fewest peers, and no Value where there are fewer than minDomains.
	Domain, Emptiest DomainCount
	Pods             []*Pod // that stand in the way; shared between blockers
	Claim            string
	Volume           string
	Unprovided       *UnprovidedClaim
}

// An UnprovidedClaim is a claim that can get no volume on a node.
type UnprovidedClaim struct {
	Cause UnprovidedCause
	Class string
	Size  resource.Quantity
	// SelectedNode is the node for which its volume is being provisioned, if any.
	SelectedNode string
}

// An UnprovidedCause says why a claim can get no volume on a node.
type UnprovidedCause int

const (
	// NoCapacity means that the driver reports too little room there.
	NoCapacity UnprovidedCause = iota
	// OtherNodeSelected means that its volume is being provisioned for another node.
	OtherNodeSelected
	// TopologyNotAllowed means that the class's allowedTopologies leave the node out.
	TopologyNotAllowed
	// NoProvisioner means that the class provisions nothing, and no volume that the node reaches is free.
	NoProvisioner
)

// A DomainCount is how many pods a spread constraint counts in one domain.
type DomainCount struct {
	Value string
	Pods  int
}

// A BlockerKind says what sort of obstacle a Blocker is.
type BlockerKind string

// The kinds of blocker, each with the facts that it sets.
const (
	NotSupported       BlockerKind = "NotSupported"
	SchedulingGate     BlockerKind = "SchedulingGate"
	OtherNodeNamed     BlockerKind = "OtherNodeNamed"
	Cordoned           BlockerKind = "Cordoned"
	UntoleratedTaint   BlockerKind = "UntoleratedTaint"   // Taint
	NodeSelectorLabel  BlockerKind = "NodeSelectorLabel"  // Requirement
	NodeAffinityLabel  BlockerKind = "NodeAffinityLabel"  // Requirement, Index: the term that is nearest to matching
	NodeAffinityName   BlockerKind = "NodeAffinityName"   // Requirement, Index
	NodeAffinityVoid   BlockerKind = "NodeAffinityVoid"   // no term can match any node
	EnforcedAffinity   BlockerKind = "EnforcedAffinity"   // Requirement, of the profile's addedAffinity
	PortInUse          BlockerKind = "PortInUse"          // Port, Pods
	TooLittleFree      BlockerKind = "TooLittleFree"      // Resource, Needs, Free
	NodeTooSmall       BlockerKind = "NodeTooSmall"       // the same, where even the empty node has too little
	SpreadLabelMissing BlockerKind = "SpreadLabelMissing" // Index, TopologyKey, Selector
	SpreadSkewed       BlockerKind = "SpreadSkewed"       // the same, and Skew, Domain, Emptiest
	AffinityUnmet      BlockerKind = "AffinityUnmet"      // Index, TopologyKey, Selector
	AntiAffinityOwn    BlockerKind = "AntiAffinityOwn"    // the same, and Labels, Namespaces, Pods
	AntiAffinityOthers BlockerKind = "AntiAffinityOthers" // TopologyKey, Selector, Labels, Namespaces, Pods: those whose term it is
	ClaimUnusable      BlockerKind = "ClaimUnusable"      // Claim: missing, lost, being deleted or waiting to be bound
	VolumeElsewhere    BlockerKind = "VolumeElsewhere"    // Claim, Volume
	VolumeUnavailable  BlockerKind = "VolumeUnavailable"  // Claim, Unprovided: no volume to bind and none to provision
	VolumeInUse        BlockerKind = "VolumeInUse"        // Pods, and Claim if it is one
	VolumeLimit        BlockerKind = "VolumeLimit"
	FeatureMissing     BlockerKind = "FeatureMissing"
)

// Explain runs every rule on every node, where Schedule stops at a node's first rejection.
// A placed pod is explained as if it were to be placed now, on any node.
func (e *Engine) Explain(p *Pod) Explanation {
	var x Explanation
	if d, stopped := e.precheck(p); stopped && d.Outcome == Gated {
		x.Blockers = append(x.Blockers, Blocker{Rule: "SchedulingGates", Kind: SchedulingGate, Reason: d.Message(), Detail: d.Message()})
	}
	unsupported := func(why string) Explanation {
		return Explanation{Blockers: append(x.Blockers, Blocker{Kind: NotSupported, Reason: why, Detail: why})}
	}
	if why := whyUnsupported(p); why != "" {
		return unsupported(why)
	}
	if p.node != nil {
		defer e.takeOff(p)()
	}
	a := e.prepare(p, "")
	if a.unsupported != "" {
		return unsupported(a.unsupported)
	}
	feasible := a.feasible()
	if a.refused != nil {
		x.Blockers = append(x.Blockers, a.refused.blocker())
		clear(feasible)
	}
	x.Nodes = make([]Verdict, len(a.layout.nodes))
	for i, n := range a.layout.nodes {
		x.Nodes[i] = Verdict{Node: n.name, Fits: feasible.Has(i), Blockers: a.blockersOn(n)}
	}
	a.explainScores(feasible, x.Nodes)
	return x
}

func (r *refusal) blocker() Blocker {
	b := Blocker{Rule: r.rule, Kind: NodeAffinityVoid, Reason: r.reason, Detail: r.reason, Claim: r.claim}
	if r.claim != "" {
		b.Kind = ClaimUnusable
		if !strings.Contains(r.reason, r.claim) {
			b.Detail += " (" + r.claim + ")"
		}
	}
	return b
}

func (a *attempt) blockersOn(n *node) []Blocker {
	var blockers []Blocker
	for _, f := range a.filters {
		found := a.blockersOf(f, n)
		if found == nil && a.adjustForNominees(n, 1) {
			found = a.blockersOf(f, n)
			a.adjustForNominees(n, -1)
			holders := slices.DeleteFunc(slices.Clone(n.nominees), func(p *Pod) bool { return !a.respects(p) })
			slices.SortFunc(holders, compareNames)
			for i := range found {
				found[i].Detail += ", with room held for " + listPods(holders)
			}
		}
		blockers = append(blockers, found...)
	}
	return blockers
}

func (a *attempt) blockersOf(f namedFilter, n *node) []Blocker {
	a.verdict.clear()
	if f.check(n, &a.verdict); a.verdict.passes() {
		return nil
	}
	blockers := f.explain(n)
	for i := range blockers {
		blockers[i].Rule = f.name
		if blockers[i].Reason == "" {
			blockers[i].Reason = a.verdict.reasons[0]
		}
	}
	return blockers
}

func (a *attempt) explainScores(feasible nodeset.Set, verdicts []Verdict) {
	nodes := slices.Collect(feasible.All())
	if len(nodes) == 0 {
		return
	}
	record := func(node int, rule string, score int64) {
		v := &verdicts[node]
		if v.Scores == nil {
			v.Scores = map[string]int64{}
		}
		v.Scores[rule] = score
		v.Total += score
	}
	scores := make([]int64, len(nodes))
	for _, s := range a.scorers {
		s.of.score(feasible, nodes, scores)
		for i, node := range nodes {
			record(node, s.name, s.weight*scores[i])
		}
	}
	for _, s := range a.table.scorers {
		for _, node := range nodes {
			scores[0] = 0
			s.of.addScores(node, s.weight, scores[:1])
			record(node, s.name, scores[0])
		}
	}
}

// Rounded words an amount of bytes to the nearest mebibyte, since a node's own are seldom round.
// Whatever is less than ceiling still reads as less.
func Rounded(name corev1.ResourceName, amount, ceiling resource.Quantity) string {
	const mebibyte = 1 << 20
	bytes := amount.Value()
	if name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage || bytes < mebibyte || bytes%1e6 == 0 && bytes%mebibyte != 0 {
		return amount.String()
	}
	rounded := (bytes + mebibyte/2) / mebibyte * mebibyte
	if limit := ceiling.Value(); bytes < limit && rounded >= limit {
		rounded = bytes / mebibyte * mebibyte
	}
	return resource.NewQuantity(rounded, resource.BinarySI).String()
}

// listPods names the first pod and counts the rest.
func listPods(pods []*Pod) string {
	switch len(pods) {
	case 0:
		return "a nominated pod"
	case 1:
		return keyOf(pods[0].obj).String()
	default:
		return fmt.Sprintf("%s and %d more", keyOf(pods[0].obj), len(pods)-1)
	}
}

// podsWhere returns the node's pods that pass the test, by name.
func (n *node) podsWhere(test func(*Pod) bool) []*Pod {
	pods := slices.DeleteFunc(slices.Clone(n.pods), func(p *Pod) bool { return !test(p) })
	slices.SortFunc(pods, compareNames)
	return pods
}
