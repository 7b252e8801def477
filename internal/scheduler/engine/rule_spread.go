package engine

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// PodTopologySpread spreads a pod and its peers over the domains of a topology.
const PodTopologySpread = "PodTopologySpread"

// Its blockers set Index, TopologyKey and Selector.
const (
	SpreadLabelMissing BlockerKind = "SpreadLabelMissing" // the Detail has the node as its subject
	SpreadSkewed       BlockerKind = "SpreadSkewed"       // also Skew, Domain and Emptiest
)

// A DomainCount is how many pods a spread constraint counts in one domain.
type DomainCount struct {
	Value string
	Pods  int
}

var spreadRule = rule{
	name:        PodTopologySpread,
	points:      PreFilter | Filter | PreScore | Score,
	filterNeeds: PreFilter,
	scoreNeeds:  PreScore,
	weight:      2,
	defaults: func(p *Profile) {
		p.SystemSpread = true
		p.DefaultSpread = []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: corev1.ScheduleAnyway},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: corev1.ScheduleAnyway},
		}
	},
	// A constraint's policies can leave out the nodes that the pod's affinity or tolerations do.
	podFields:  []*podField{{fingerprint: writeSpread, compile: compileSpread}, &ownerField, &nodeAffinityField, &pinField, &tolerationsField},
	nodeFields: []*nodeField{&taintsField},
	watches:    ownerWatches,
	filter:     filterSpread,
	score:      scoreSpread,
	awaits:     awaitPeers,
}

const (
	reasonSkewed        = "node(s) didn't match pod topology spread constraints"
	reasonNoSpreadLabel = reasonSkewed + " (missing required label)"
)

type spreadConstraint struct {
	*corev1.TopologySpreadConstraint
	index  int // in the pod's list; -1 for a default
	labels labels.Selector
	// known is shared by the copies of one of the pod's own constraints, and nil for a default.
	known *knownPeers
}

// knownPeers are what spreadPeers last found, for the pods of one label set.
type knownPeers struct {
	of                *labelSet
	selected, counted *selector
}

func writeSpread(f *fingerprinter, p *podInfo) {
	constraints := p.obj.Spec.TopologySpreadConstraints
	f.length(len(constraints))
	for i := range constraints {
		c := &constraints[i]
		f.text(c.TopologyKey)
		f.text(string(c.WhenUnsatisfiable))
		f.number(int64(c.MaxSkew))
		f.number(int64(ptr.Deref(c.MinDomains, 1)))
		f.text(string(ptr.Deref(c.NodeAffinityPolicy, "")))
		f.text(string(ptr.Deref(c.NodeTaintsPolicy, "")))
		f.selector(c.LabelSelector)
		f.texts(c.MatchLabelKeys)
	}
}

func compileSpread(_ *Engine, s *shape, p *podInfo) error {
	var parser selectorParser
	for i := range p.obj.Spec.TopologySpreadConstraints {
		c := &p.obj.Spec.TopologySpreadConstraints[i]
		s.spread = append(s.spread, spreadConstraint{c, i, parser.parse(c.LabelSelector), &knownPeers{}})
	}
	return parser.err
}

// spreadConstraints returns the pod's own constraints of one kind, or the defaults if it has none of any.
func (a *attempt) spreadConstraints(action corev1.UnsatisfiableConstraintAction) (constraints []spreadConstraint) {
	for _, c := range a.shape.spread {
		if c.WhenUnsatisfiable != action {
			continue
		}
		for _, key := range c.MatchLabelKeys {
			if value, ok := a.labelSet.labels[key]; ok {
				same, _ := labels.SelectorFromValidatedSet(labels.Set{key: value}).Requirements()
				c.labels = c.labels.Add(same...)
			}
		}
		constraints = append(constraints, c)
	}
	if len(a.shape.spread) > 0 {
		return constraints
	}
	var peers labels.Selector
	for i := range a.profile.DefaultSpread {
		c := &a.profile.DefaultSpread[i]
		if c.WhenUnsatisfiable != action {
			continue
		}
		if peers == nil {
			peers = a.engine.owners.defaultSelector(a.labelSet, spreadOwnerOf(a.pod.obj))
		}
		if !peers.Empty() {
			constraints = append(constraints, spreadConstraint{c, -1, peers, nil})
		}
	}
	return constraints
}

// spreadPeers returns the pods that the constraint selects, and those that it counts:
// upstream counts none for an empty selector, although that selects all.
func (a *attempt) spreadPeers(c *spreadConstraint) (selected, counted *selector) {
	if c.known != nil && c.known.of == a.labelSet {
		return c.known.selected, c.known.counted
	}
	selected = a.engine.catalog.selector(clause{labels: c.labels, namespaces: []string{a.labelSet.namespace.name}})
	if counted = selected; c.labels.Empty() {
		counted = a.engine.catalog.selector(clause{labels: labels.Nothing()})
	}
	if c.known != nil {
		*c.known = knownPeers{a.labelSet, selected, counted}
	}
	return selected, counted
}

func (l *layout) labelledForAll(constraints []spreadConstraint) nodeset.Set {
	nodes := l.all.Clone()
	for _, c := range constraints {
		nodes.And(l.topology(c.TopologyKey).labelled)
	}
	return nodes
}

// spreadEligible returns those of the nodes whose pods count, by the constraint's two policies.
func (a *attempt) spreadEligible(c *spreadConstraint, among nodeset.Set) nodeset.Set {
	nodes := among.Clone()
	if ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
		nodes.And(a.selectedNodes())
		// If the pin leaves one node to score, the score does not matter, and the attempt can still serve replicas.
		if a.pod.pin != "" && (c.WhenUnsatisfiable == corev1.DoNotSchedule || !slices.Contains(a.profile.Filters, NodeAffinity)) {
			a.keepPin(nodes)
			a.singleUse = true
		}
	}
	if ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
		nodes.And(a.taintVerdict().admitted)
	}
	return nodes
}

// A skewLimit is one DoNotSchedule constraint.
type skewLimit struct {
	spreadConstraint
	peers        *selector
	domainCounts *domainCounts
	eligible     nodeset.Set
	self         int // 1 if the pod is its own peer
	domains      int // that have an eligible node

	lowest int // the least count of any such domain, when the decision began
	delta  int
	// lowestElsewhere leaves out the domain of adjustedNode.
	lowestElsewhere int
	adjustedNode    *node
	emptiest        *DomainCount // for explain
}

type spreadFilter struct {
	attempt *attempt
	limits  []skewLimit
}

func filterSpread(a *attempt) filter {
	constraints := a.spreadConstraints(corev1.DoNotSchedule)
	if len(constraints) == 0 {
		return nil
	}
	l := a.layout
	f, labelled := &spreadFilter{attempt: a}, l.labelledForAll(constraints)
	for _, c := range constraints {
		peers, counted := a.spreadPeers(&c)
		limit := skewLimit{spreadConstraint: c, peers: peers, eligible: a.spreadEligible(&c, labelled)}
		limit.domainCounts = l.domainCounts(&counted.podSet, scope{topology: l.topology(c.TopologyKey), eligible: limit.eligible, skipTerminating: true})
		limit.domains = limit.domainCounts.topology.domainsAmong(limit.eligible)
		if peers.selects(a.labelSet) {
			limit.self = 1
		}
		f.limits = append(f.limits, limit)
	}
	return f
}

// tooFewDomains makes the lowest count zero, as if the missing domains were there and empty.
func (s *skewLimit) tooFewDomains() bool { return s.domains < int(ptr.Deref(s.MinDomains, 1)) }

func (f *spreadFilter) begin() {
	scratch := f.attempt.layout.scratch
	for i := range f.limits {
		s := &f.limits[i]
		if s.lowest, s.adjustedNode, s.emptiest = 0, nil, nil; !s.tooFewDomains() {
			copy(scratch, s.eligible)
			s.lowest = s.domainCounts.lowest(scratch)
		}
	}
}

// counts returns the peers in the labelled node's domain, and the fewest in any.
func (s *skewLimit) counts(l *layout, n *node) (here, lowest int) {
	before := s.domainCounts.at(n.index)
	here = before + s.delta
	if s.delta == 0 || s.tooFewDomains() {
		return here, s.lowest
	}
	if before > s.lowest || s.delta < 0 {
		return here, min(here, s.lowest)
	}
	if s.adjustedNode != n {
		t := s.domainCounts.topology
		copy(l.scratch, s.eligible)
		for _, i := range t.domains[t.domainOf[n.index]].members {
			l.scratch.Remove(int(i))
		}
		s.lowestElsewhere, s.adjustedNode = s.domainCounts.lowest(l.scratch), n
	}
	return here, min(here, s.lowestElsewhere)
}

func (s *skewLimit) skew(l *layout, n *node) int {
	here, lowest := s.counts(l, n)
	return here + s.self - lowest
}

func (f *spreadFilter) check(n *node, v *verdict) {
	for i := range f.limits {
		switch s := &f.limits[i]; {
		case !s.domainCounts.topology.labelled.Has(n.index):
			v.rejectUnresolvable(reasonNoSpreadLabel)
			return
		case s.skew(f.attempt.layout, n) > int(s.MaxSkew):
			v.reject(reasonSkewed)
			return
		}
	}
}

func (f *spreadFilter) narrow(nodes nodeset.Set) {
	for i := range f.limits {
		s := &f.limits[i]
		if t := s.domainCounts.topology; !t.complete {
			nodes.And(t.labelled)
		}
		if limit := s.lowest + int(s.MaxSkew) - s.self; limit >= 0 {
			s.domainCounts.keepAtMost(nodes, limit)
		} else {
			clear(nodes)
		}
	}
}

func (f *spreadFilter) divide(d *division) {
	for i := range f.limits {
		d.byCounts(f.limits[i].domainCounts, &f.limits[i].peers.podSet)
	}
}

func (f *spreadFilter) obstacle(victims evictable) obstacle {
	type ceiling struct {
		tally
		most int
	}
	ceilings := make([]ceiling, len(f.limits))
	for i := range f.limits {
		s := &f.limits[i]
		ceilings[i] = ceiling{s.domainCounts.tally(&s.peers.podSet, victims), s.lowest + int(s.MaxSkew) - s.self}
	}
	return func(n *node) bool {
		for i := range ceilings {
			if peers, labelled := ceilings[i].least(n); !labelled || peers > ceilings[i].most {
				return true
			}
		}
		return false
	}
}

func (f *spreadFilter) fingerprint(n *node, key *fingerprinter) {
	for i := range f.limits {
		s := &f.limits[i]
		if d := s.domainCounts.topology.domainOf[n.index]; key.flag(d == noDomain || s.skew(f.attempt.layout, n) > int(s.MaxSkew)) {
			key.number(int64(d))
		}
	}
}

func (f *spreadFilter) explain(n *node) (blockers []Blocker) {
	l := f.attempt.layout
	for i := range f.limits {
		s := &f.limits[i]
		b := Blocker{Index: s.index, TopologyKey: s.TopologyKey, Selector: s.peers.text}
		if t := s.domainCounts.topology; !t.labelled.Has(n.index) {
			b.Kind, b.Reason, b.Detail = SpreadLabelMissing, reasonNoSpreadLabel, "has no label "+t.key+", by which the pod spreads"
		} else if b.Skew = s.skew(l, n); b.Skew > int(s.MaxSkew) {
			here, _ := s.counts(l, n)
			b.Kind, b.Reason = SpreadSkewed, reasonSkewed
			b.Domain, b.Emptiest = DomainCount{n.obj.Labels[t.key], here}, s.findEmptiest(l)
			b.Detail = fmt.Sprintf("%s has %d of %s and %s, so the skew would be %d, over maxSkew %d",
				t.label(n), here, s.labels, s.describeLowest(l), b.Skew, s.MaxSkew)
		} else {
			continue
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// findEmptiest searches once for each decision. Among equals it takes the domain with the first node by name.
func (s *skewLimit) findEmptiest(l *layout) DomainCount {
	if s.emptiest == nil {
		s.emptiest = &DomainCount{Pods: s.lowest}
		first := ""
		for d := range s.domainCounts.topology.domains {
			if domain := &s.domainCounts.topology.domains[d]; !s.tooFewDomains() && domain.meets(s.eligible) && s.domainCounts.in(int32(d)) == s.lowest {
				if name := domain.firstName(l); first == "" || name < first {
					first, s.emptiest.Value = name, domain.value
				}
			}
		}
	}
	return *s.emptiest
}

func (s *skewLimit) describeLowest(l *layout) string {
	if s.tooFewDomains() {
		return fmt.Sprintf("only %d of minDomains %d exist", s.domains, ptr.Deref(s.MinDomains, 1))
	}
	return fmt.Sprintf("%s has %d", cmp.Or(s.findEmptiest(l).Value, "another"), s.lowest)
}

// adjust takes off a terminating victim although it was never counted, because upstream does.
func (f *spreadFilter) adjust(n *node, p *Pod, by int) {
	for i := range f.limits {
		if s := &f.limits[i]; s.eligible.Has(n.index) && s.peers.selects(p.labelSet) {
			s.delta += by
		}
	}
}

func (f *spreadFilter) reset() {
	for i := range f.limits {
		f.limits[i].delta = 0
	}
}

func (f *spreadFilter) nodeLocal() bool { return false }

// awaitPeers covers all that could lower a domain's count, or raise the lowest by taking a domain away.
func awaitPeers(a *attempt) []*Trigger {
	f, e := filterOf[*spreadFilter](a), a.engine
	triggers := []*Trigger{&e.triggers.nodeWent}
	for _, term := range a.shape.nodeAffinity.terms() {
		for i := range term.labels {
			triggers = append(triggers, a.awaitLabel(term.labels[i].Key))
		}
	}
	for i := range f.limits {
		s := &f.limits[i]
		triggers = append(triggers, &s.peers.changed, a.awaitLabel(s.TopologyKey))
		if ptr.Deref(s.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor {
			triggers = append(triggers, &e.taintsChanged)
		}
		if s.tooFewDomains() {
			triggers = append(triggers, &e.triggers.nodeCame)
		}
	}
	if f.limits[0].index < 0 {
		triggers = append(triggers, &e.owners.changed)
	}
	return triggers
}
