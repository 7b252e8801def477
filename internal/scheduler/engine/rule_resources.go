package engine

import (
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// NodeResourcesFit keeps a pod off the nodes that lack room for its requests, and scores how full it would leave the others.
const NodeResourcesFit = "NodeResourcesFit"

// Its blockers set Resource, Needs, Free and Allocatable.
const (
	TooLittleFree BlockerKind = "TooLittleFree"
	NodeTooSmall  BlockerKind = "NodeTooSmall" // even the empty node has too little
)

var resourcesRule = rule{
	name:        NodeResourcesFit,
	points:      PreFilter | Filter | PreScore | Score | PlacementScore,
	filterNeeds: PreFilter,
	weight:      1,
	defaults: func(p *Profile) {
		p.Fit = FitSettings{Strategy: LeastAllocated, Resources: []Weight{{string(corev1.ResourceCPU), 1}, {string(corev1.ResourceMemory), 1}}}
	},
	podFields:  []*podField{&requestsField},
	nodeFields: []*nodeField{&allocatableField},
	needs:      needsOf,
	filter:     filterResources,
	usageScore: scoreResources,
}

// A Strategy is how NodeResourcesFit scores a node's use.
type Strategy string

// The strategies, by their names in a KubeSchedulerConfiguration.
const (
	LeastAllocated           Strategy = "LeastAllocated"
	MostAllocated            Strategy = "MostAllocated"
	RequestedToCapacityRatio Strategy = "RequestedToCapacityRatio"
)

// FitSettings are the arguments of NodeResourcesFit.
type FitSettings struct {
	Strategy  Strategy
	Resources []Weight
	Curve     Curve // for RequestedToCapacityRatio

	IgnoredResources, IgnoredResourceGroups []string
}

func needsOf(a *attempt) (needs []need) {
	for i, amount := range a.shape.requests.asked {
		id, name := resourceID(i), a.engine.resources.names[i]
		if amount <= 0 || id == assumedCPU || id == assumedMemory || a.profile.Fit.ignores(name) {
			continue
		}
		reason := "Too many pods"
		if id != podSlots {
			reason = "Insufficient " + string(name)
		}
		needs = append(needs, need{a.layout.column(id), id, amount, reason})
	}
	// The ids of the other resources follow the order in which objects came, which is not to show in the blockers.
	if at := slices.IndexFunc(needs, func(n need) bool { return n.id >= firstScalar }); at >= 0 {
		slices.SortFunc(needs[at:], func(a, b need) int { return strings.Compare(a.reason, b.reason) })
	}
	return needs
}

func (s *FitSettings) ignores(name corev1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	return isExtended(name) && (slices.Contains(s.IgnoredResources, string(name)) || slices.Contains(s.IgnoredResourceGroups, group))
}

type resourcesFilter struct {
	attempt *attempt
	needs   []need
	delta   []int64 // by need
}

func filterResources(a *attempt) filter {
	return &resourcesFilter{attempt: a, needs: a.table.needs, delta: make([]int64, len(a.table.needs))}
}

func (f *resourcesFilter) free(i int, n *node) int64 { return f.needs[i].free(n.index) - f.delta[i] }

func (f *resourcesFilter) check(n *node, v *verdict) {
	for i := range f.needs {
		switch need := &f.needs[i]; {
		case need.amount <= f.free(i, n):
		case need.exceeds(n) && f.attempt.engine.release.Has(release.TooLargeIsUnresolvable):
			v.rejectUnresolvable(need.reason)
		default:
			v.reject(need.reason)
		}
	}
}

func (n *need) exceeds(node *node) bool {
	return n.id != podSlots && n.amount > n.allocatable[node.index]
}

func (f *resourcesFilter) narrow(nodes nodeset.Set) {
	f.attempt.table.refresh(f.attempt.layout)
	nodes.And(f.attempt.table.withRoom)
}

func (f *resourcesFilter) divide(d *division) {
	for i := range f.needs {
		s := d.layout.shortage(&f.needs[i], d.evicted)
		d.by(s.short, s.tooSmall)
	}
}

func (f *resourcesFilter) obstacle(victims evictable) obstacle {
	type request struct {
		id     resourceID
		amount int64
	}
	requests := make([]request, len(f.needs))
	for i, need := range f.needs {
		requests[i] = request{need.id, need.amount}
	}
	return func(n *node) bool {
		for _, r := range requests {
			allocatable := n.allocatable.of(r.id)
			if lacking := r.amount - (allocatable - n.used.of(r.id)); r.amount > allocatable || lacking > 0 && lacking > n.freeable(r.id, victims) {
				return true
			}
		}
		return false
	}
}

func (f *resourcesFilter) writeObstacle(a *attempt, key *fingerprinter) {
	key.number(int64(a.evictable()))
	key.text(a.shape.requests.key)
}

func (f *resourcesFilter) fingerprint(n *node, key *fingerprinter) {
	for i := range f.needs {
		if free := f.free(i, n); key.flag(f.needs[i].amount > free) {
			key.number(free)
			key.number(f.needs[i].allocatable[n.index])
			key.flag(f.needs[i].id == podSlots && listsPods(n.obj))
		}
	}
}

func (f *resourcesFilter) explain(n *node) (blockers []Blocker) {
	names := &f.attempt.engine.resources
	for i, need := range f.needs {
		free, allocatable := f.free(i, n), need.allocatable[n.index]
		if need.amount <= free {
			continue
		}
		b := Blocker{
			Kind: TooLittleFree, Reason: need.reason, Resource: names.names[need.id],
			Needs: names.quantity(need.id, need.amount), Free: names.quantity(need.id, max(free, 0)), Allocatable: names.quantity(need.id, allocatable),
		}
		b.Detail = fmt.Sprintf("needs %s %s, has %s free", b.Resource, &b.Needs, Rounded(b.Resource, b.Free, b.Needs))
		switch {
		case need.id == podSlots && !listsPods(n.obj):
			b.Kind, b.Detail = NodeTooSmall, "has no pods figure in its allocatable, which counts as 0"
		case need.id == podSlots:
			b.Detail = fmt.Sprintf("has no free pod slot, of %d", allocatable)
		case allocatable == 0:
			b.Kind, b.Detail = NodeTooSmall, fmt.Sprintf("needs %s %s, has none", b.Resource, &b.Needs)
		case need.exceeds(n):
			b.Kind, b.Detail = NodeTooSmall, fmt.Sprintf("%s and only %s in all", b.Detail, Rounded(b.Resource, b.Allocatable, b.Needs))
		}
		blockers = append(blockers, b)
	}
	return blockers
}

func listsPods(node *corev1.Node) bool {
	_, listed := node.Status.Allocatable[corev1.ResourcePods]
	return listed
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

func (f *resourcesFilter) adjust(_ *node, p *Pod, by int) {
	for i := range f.needs {
		f.delta[i] += int64(by) * p.shape.requests.held.of(f.needs[i].id)
	}
}

func (f *resourcesFilter) begin()          {}
func (f *resourcesFilter) reset()          { clear(f.delta) }
func (f *resourcesFilter) nodeLocal() bool { return true }

// A scoredResource is a resource that a usage score reads, with what the pod would add to it.
type scoredResource struct {
	*resourceColumn
	id              resourceID
	request, weight int64
}

// scoredResource returns false for a resource that takes no part: an extended one counts only if the pod asks for it.
func (a *attempt) scoredResource(name corev1.ResourceName, requests amounts) (scoredResource, bool) {
	id, known := a.engine.resources.ids[name]
	request := requests.of(id)
	if !known || id == podSlots || id >= firstScalar && request == 0 {
		return scoredResource{}, false
	}
	return scoredResource{resourceColumn: a.scoredColumn(id), id: id, request: request}, true
}

type resourcesScorer struct {
	settings  *FitSettings
	resources []scoredResource
	quick     bool
}

func scoreResources(a *attempt) usageScorer {
	s := &resourcesScorer{settings: &a.profile.Fit, quick: !a.engine.noCaches}
	for _, w := range s.settings.Resources {
		if r, ok := a.scoredResource(corev1.ResourceName(w.Name), a.shape.requests.scored); ok {
			switch r.id {
			case cpu:
				r.resourceColumn = a.layout.column(assumedCPU)
			case memory:
				r.resourceColumn = a.layout.column(assumedMemory)
			}
			r.weight = w.Weight
			s.resources = append(s.resources, r)
		}
	}
	return s
}

func (s *resourcesScorer) addScores(first int, weight int64, totals []int64) {
	switch strategy := s.settings.Strategy; {
	case strategy == LeastAllocated && s.quick && regularPair(s.resources):
		s.addFreeSharesOfPair(first, weight, totals)
	case strategy == RequestedToCapacityRatio:
		for i := range totals {
			totals[i] += weight * s.alongCurve(first+i)
		}
	default:
		for i := range totals {
			totals[i] += weight * s.share(first+i, strategy == MostAllocated)
		}
	}
}

// regularPair reports whether there are two resources of equal weight, as by default, that every node has.
func regularPair(r []scoredResource) bool {
	return len(r) == 2 && r[0].weight == r[1].weight && r[0].irregular+r[1].irregular == 0
}

// addFreeSharesOfPair is share for a regular pair, without a division.
func (s *resourcesScorer) addFreeSharesOfPair(first int, weight int64, totals []int64) {
	x, y, n := &s.resources[0], &s.resources[1], len(totals)
	xAllocatable, xUsed, xPercent := x.allocatable[first:][:n], x.used[first:][:n], x.percentPerUnit[first:][:n]
	yAllocatable, yUsed, yPercent := y.allocatable[first:][:n], y.used[first:][:n], y.percentPerUnit[first:][:n]
	for i := range totals {
		xFree := int64(float64(max(xAllocatable[i]-xUsed[i]-x.request, 0))*xPercent[i] + roundingSlack)
		yFree := int64(float64(max(yAllocatable[i]-yUsed[i]-y.request, 0))*yPercent[i] + roundingSlack)
		totals[i] += weight * ((xFree + yFree) >> 1)
	}
}

// share returns the weighted mean percentage that the pod would leave free, or in use.
func (s *resourcesScorer) share(node int, inUse bool) int64 {
	var sum, weights uint64
	for i := range s.resources {
		r := &s.resources[i]
		allocatable := r.allocatable[node]
		if allocatable <= 0 {
			continue
		}
		part := min(r.used[node]+r.request, allocatable)
		if !inUse {
			part = allocatable - part
		}
		sum += min(uint64(part)*maxScore/uint64(allocatable), maxScore) * uint64(r.weight)
		weights += uint64(r.weight)
	}
	return int64(sum / max(weights, 1))
}

func (s *resourcesScorer) alongCurve(node int) int64 {
	var sum, weights int64
	for _, r := range s.resources {
		if r.allocatable[node] == 0 {
			continue
		}
		// Upstream leaves a resource that scores zero out of the mean.
		if score := s.settings.Curve.score(r.used[node]+r.request, r.allocatable[node]); score > 0 {
			sum, weights = sum+score*r.weight, weights+r.weight
		}
	}
	return int64(math.Round(float64(sum) / float64(max(weights, 1))))
}
