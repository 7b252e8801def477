package nodepools

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A demand is what equivalent pods ask of a node by itself, whatever else runs in the cluster.
type demand struct {
	pod      *v1.Pod
	requests amounts
	// terms are the alternatives of the required node affinity, each with the node selector. There is at least one.
	terms      []requirements
	namesNodes bool
	preferred  requirements
	// required has the requirements of all terms, and asked also the preferred ones and the topology keys.
	required, asked requirements
	topologyKeys    []string
	// hasAffinityBeyondHost means that a required pod affinity or anti-affinity is about larger domains than nodes.
	hasAffinityBeyondHost bool

	*choices
}

// choices are shared by the demands that ask the same of a node, as those of many workloads do.
type choices struct {
	// candidates are the offerings that could hold such a pod, the first to try first.
	candidates []candidate
	// refusals say why the other pools have none.
	refusals map[*pool]Refusal
}

// A candidate is an offering for one demand.
type candidate struct {
	*offering
	// reluctance counts the reasons to take it only if no other will do.
	reluctance int
	// holds is how many such pods it has room for.
	holds float64
	// rank is the same for candidates that are equally good.
	rank int
}

func (c *Controller) demandOf(p *store.Pod) *demand {
	const mostDemands, mostChoices = 50_000, 2000
	pools, class := c.pools(), p.Handle.EquivalenceClass()
	if d := c.catalog.demands[class]; d != nil && (d.pod == p.Object || class != p.Handle.OwnClass()) {
		return d
	}
	if len(c.catalog.demands) >= mostDemands || len(c.catalog.choices) >= mostChoices {
		clear(c.catalog.demands)
		clear(c.catalog.choices)
	}
	d := newDemand(p.Object)
	key := d.fingerprint()
	if c.catalog.choices[key] == nil {
		c.catalog.choices[key] = c.choicesFor(d, pools)
	}
	d.choices, c.catalog.demands[class] = c.catalog.choices[key], d
	return d
}

// fingerprint has all that choicesFor reads.
func (d *demand) fingerprint() string {
	key := fmt.Sprintf("%v %q %q %q %t", d.requests, d.terms, d.preferred, d.asked, d.namesNodes)
	for _, t := range d.pod.Spec.Tolerations {
		key += fmt.Sprintf(" %q %q %q %q", t.Key, t.Operator, t.Value, t.Effect)
	}
	return key
}

func (c *Controller) choicesFor(d *demand, pools []*pool) *choices {
	var candidates []candidate
	refusals := map[*pool]Refusal{}
	for _, p := range pools {
		fitting, refusal := c.offeringsFor(d, p, p.offerings)
		if len(fitting) == 0 {
			refusals[p] = refusal
		}
		for _, o := range fitting {
			candidates = append(candidates, d.rate(o))
		}
	}
	slices.SortStableFunc(candidates, c.toOpenFirst)
	for i := 1; i < len(candidates); i++ {
		candidates[i].rank = candidates[i-1].rank + index.One(c.toOpenFirst(candidates[i-1], candidates[i]) != 0)
	}
	return &choices{candidates, refusals}
}

func newDemand(pod *v1.Pod) *demand {
	d := &demand{pod: pod, requests: requestsOf(pod), required: requirements{}, asked: requirements{}}
	affinity := cmp.Or(pod.Spec.Affinity, &v1.Affinity{})
	nodeAffinity := cmp.Or(affinity.NodeAffinity, &v1.NodeAffinity{})
	terms := []v1.NodeSelectorTerm{{}}
	if required := nodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && len(required.NodeSelectorTerms) > 0 {
		terms = required.NodeSelectorTerms
	}
	for _, term := range terms {
		all := requirementsIn(term, d.required, d.asked)
		for key, value := range pod.Spec.NodeSelector {
			for _, rs := range []requirements{all, d.required, d.asked} {
				rs.add(key, v1.NodeSelectorOpIn, value)
			}
		}
		d.terms, d.namesNodes = append(d.terms, all), d.namesNodes || len(term.MatchFields) > 0
	}
	if preferred := nodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution; len(preferred) > 0 {
		heaviest := slices.MaxFunc(preferred, func(a, b v1.PreferredSchedulingTerm) int { return cmp.Compare(a.Weight, b.Weight) })
		d.preferred = requirementsIn(heaviest.Preference, d.asked)
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
			d.topologyKeys = append(d.topologyKeys, constraint.TopologyKey)
		}
	}
	for _, term := range slices.Concat(
		cmp.Or(affinity.PodAffinity, &v1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		cmp.Or(affinity.PodAntiAffinity, &v1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
	) {
		d.topologyKeys = append(d.topologyKeys, term.TopologyKey)
		d.hasAffinityBeyondHost = d.hasAffinityBeyondHost || term.TopologyKey != v1.LabelHostname
	}
	// The zone is asked about by volumes, and by the rules of other pods.
	for _, key := range append([]string{v1.LabelTopologyZone}, d.topologyKeys...) {
		d.asked.add(key, v1.NodeSelectorOpExists)
	}
	return d
}

// requirementsIn returns those of a term, and adds them to others.
func requirementsIn(term v1.NodeSelectorTerm, others ...requirements) requirements {
	own := requirements{}
	for _, r := range term.MatchExpressions {
		for _, rs := range append(others, own) {
			rs.add(r.Key, r.Operator, r.Values...)
		}
	}
	return own
}

// unmetBy returns the requirement with the first key that a node does not meet, or nil.
func (rs requirements) unmetBy(node *v1.Node) (first *v1.NodeSelectorRequirement) {
	for key := range rs {
		value, has := node.Labels[key]
		if r := rs.unmet(key, value, has); r != nil && (first == nil || key < first.Key) {
			first = r
		}
	}
	return first
}

// termFor returns the first term that a node matches, or nil.
func (d *demand) termFor(node *v1.Node) requirements {
	for _, term := range d.terms {
		if term.unmetBy(node) == nil {
			return term
		}
	}
	return nil
}

// check says why an offering cannot hold the pod even when it is new. The cause is "" if it can.
func (d *demand) check(o *offering) Refusal {
	if taint := untolerated(d.pod, o.node.Spec.Taints, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute); taint != nil {
		return Refusal{Cause: Taint, Taint: taint}
	}
	if d.termFor(o.node) == nil {
		return Refusal{Cause: Requirement, Requirement: d.terms[0].unmetBy(o.node)}
	}
	if name := o.free.lacks(d.requests); name != "" {
		return Refusal{Cause: TooSmall, Resource: name, needs: d.requests[name], free: max(o.free[name], 0)}
	}
	// Karpenter drops each term but the last before it drops a preference, and never goes back to one.
	if last := len(d.terms) - 1; last > 0 && o.pool.Kind == NodePool && d.reluctanceFor(o) > 0 && d.terms[last].unmetBy(o.node) != nil {
		return Refusal{Cause: TermDropped}
	}
	return Refusal{}
}

// offeringsFor returns those of a pool's offerings that could hold a pod, or else why the nearest cannot.
func (c *Controller) offeringsFor(d *demand, p *pool, offerings []*offering) (fitting []*offering, nearest Refusal) {
	if p.idle != "" {
		return nil, Refusal{Cause: p.idle}
	}
	if p.Kind == NodePool && isIgnored(d) {
		return nil, Refusal{Cause: PodIgnored}
	}
	nearest.Cause = NoTypes
	for _, base := range offerings {
		for _, o := range c.variantsFor(base, d) {
			if refusal := d.check(o); refusal.Cause == "" {
				fitting = append(fitting, o)
			} else if refusal.isNearerThan(nearest) {
				nearest = refusal
			}
		}
	}
	// A pool's own nodes show that its types have reached its minValues, but not which those types are.
	if len(fitting) > 0 && p.Kind == NodePool && !p.ownTypes {
		if r := p.tooFewValues(fitting); r != nil {
			return nil, Refusal{Cause: MinValues, Requirement: &v1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values}, MinValues: *r.MinValues}
		}
	}
	return fitting, nearest
}

func (d *demand) rate(o *offering) candidate {
	rated := candidate{offering: o, reluctance: d.reluctanceFor(o), holds: math.Inf(1)}
	for name, amount := range d.requests {
		rated.holds = min(rated.holds, math.Floor(o.free[name]/amount))
	}
	return rated
}

func (d *demand) reluctanceFor(o *offering) int {
	return index.One(d.preferred.unmetBy(o.node) != nil) + 2*index.One(untolerated(d.pod, o.node.Spec.Taints, v1.TaintEffectPreferNoSchedule) != nil)
}

// toOpenFirst puts first the largest offering of the first pool. The node shrinks once its pods are known.
func (c *Controller) toOpenFirst(a, b candidate) int {
	if order := cmp.Compare(a.reluctance, b.reluctance); order != 0 {
		return order
	}
	if a.pool != b.pool && (a.pool.Kind == NodePool || b.pool.Kind == NodePool) {
		return cmp.Compare(slices.Index(c.catalog.pools, a.pool), slices.Index(c.catalog.pools, b.pool))
	}
	return cmp.Or(cmp.Compare(a.accelerators, b.accelerators), cmp.Compare(b.holds, a.holds), smallerFirst(b.offering, a.offering), cheaperFirst(a.offering, b.offering))
}
