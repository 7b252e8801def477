package size

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/nodetype"
)

// A Result is the cheapest set of nodes that was found to hold. Its prices are nil where they are not known.
type Result struct {
	Verdict     trial.Verdict   `json:"verdict"`
	HourlyPrice *nodetype.Price `json:"hourlyPrice"`
	// LowerBound is a price, or without prices a number of nodes, below which no set holds.
	LowerBound         float64         `json:"lowerBound"`
	CurrentHourlyPrice *nodetype.Price `json:"currentHourlyPrice"`
	NodeCount          int             `json:"nodeCount"`
	CurrentNodeCount   int             `json:"currentNodeCount"`
	// Nodes is the whole cluster in the end.
	Nodes []Share `json:"nodes"`
	// Steps lead there from the given cluster, and evict this many pods.
	Steps []string `json:"steps"`
	Moves int      `json:"moves"`
	Stays []Stay   `json:"stays"`
	// Bound is what makes the lower bound, and Gap what kept the search from coming nearer to it.
	Bound []Gap `json:"bound"`
	Gap   []Gap `json:"gap"`
	// Stuck is what does not run whatever the nodes.
	Stuck    []Stuck          `json:"stuck"`
	Survive  string           `json:"survive,omitempty"`
	Headroom float64          `json:"headroomPercent,omitempty"`
	Seeds    int              `json:"seeds"`
	Plans    int              `json:"plans"`
	Unjudged []trial.Unjudged `json:"unjudged"`
	Warnings []string         `json:"warnings,omitempty"`
	// GaveUp means that no set was found that holds even for the rest, so that there is none in the result.
	GaveUp bool `json:"-"`
}

// A Share is the nodes of one type.
type Share struct {
	// Type names a type, or one of the given nodes that stands for its like.
	Type    string `json:"type"`
	Count   int    `json:"count"`
	Current int    `json:"current"`
	Zone    string `json:"zone,omitempty"`
	Pool    string `json:"pool,omitempty"` // Karpenter's
	// Allocatable and HourlyPrice are those of one node.
	Allocatable v1.ResourceList `json:"allocatable"`
	HourlyPrice *nodetype.Price `json:"hourlyPrice,omitempty"`
}

// A Stuck is a workload, or a step, that no nodes would help.
type Stuck struct {
	Workload  string `json:"workload"` // Kind/name
	Namespace string `json:"namespace"`
	// Lost is the domain after whose loss it is short, if it runs until then.
	Lost    string `json:"lost,omitempty"`
	Message string `json:"message"`
}

// A Total is what a set comes to.
type Total struct {
	Nodes int
	// Price leaves out the Unpriced nodes. It is nil if no type has one.
	Price    *nodetype.Price
	Unpriced int
}

func (s *sizer) totalOf(x set) (t Total) {
	if s.priced {
		t.Price = new(nodetype.Price)
	}
	for i, g := range s.groups {
		if t.Nodes += x[i]; g.price != nil {
			*t.Price += nodetype.Price(x[i]) * *g.price
		} else if s.priced {
			t.Unpriced += x[i]
		}
	}
	return t
}

// add joins what one more play has shown. The steps are those of the given seed, which comes first.
func (e *evidence) add(p *play) error {
	if e.steps == nil && p.steps != nil {
		e.steps, e.moves = p.steps, p.moves
	}
	if e.warnings == nil {
		e.warnings, e.confined = append([]string{}, p.cluster.Warnings()...), p.confinedSpreads()
		e.daemons = countDaemons(p.cluster)
	}
	e.excused, e.shaken = append(e.excused, p.excused...), append(e.shaken, p.shaken...)
	e.unjudged = trial.Distinct(e.unjudged, p.unjudged, trial.UnjudgedIn(p.cluster, p.Skipped))
	return nil
}

// confinedSpreads returns the workloads that ask to be spread over zones, and have fewer zones than they could use.
func (p *play) confinedSpreads() (confined []kube.Ref) {
	offered, used := map[string]bool{}, map[string]bool{}
	for i, g := range p.groups {
		if zone := kube.ZoneOf(g.model); zone != "" && (g.buyable || p.set[i] > 0) {
			if offered[zone] = true; p.set[i] > 0 {
				used[zone] = true
			}
		}
	}
	if len(used) == len(offered) {
		return nil
	}
	for _, w := range p.cluster.Workloads() {
		byZone := func(c v1.TopologySpreadConstraint) bool { return kube.TopologyLevel(c.TopologyKey) == "zone" }
		if w.Running > len(used) && slices.ContainsFunc(w.NewestPod().Spec.TopologySpreadConstraints, byZone) {
			confined = append(confined, w.Ref)
		}
	}
	return confined
}

func (s *sizer) emptyResult() Result {
	current := s.totalOf(s.givenSet())
	r := Result{
		CurrentNodeCount: current.Nodes, Survive: s.Survive, Headroom: math.Round(s.Headroom*1e6) / 1e4, Seeds: Seeds, Plans: s.plans,
		Nodes: []Share{}, Steps: []string{}, Stays: []Stay{}, Bound: []Gap{}, Gap: []Gap{}, Stuck: []Stuck{}, Unjudged: []trial.Unjudged{},
	}
	if !slices.ContainsFunc(s.groups, func(g *group) bool {
		return g.price == nil && len(g.existing) > 0 && !kube.IsControlPlane(g.model.Labels)
	}) {
		r.CurrentHourlyPrice = current.Price
	}
	return r
}

func (s *sizer) result(x set, shown evidence) Result {
	r, total := s.emptyResult(), s.totalOf(x)
	r.HourlyPrice, r.NodeCount, r.Moves = total.Price, total.Nodes, shown.moves
	r.Steps, r.Warnings = append(r.Steps, shown.steps...), slices.Concat(s.notes(x, shown), shown.warnings)
	r.LowerBound, r.Bound = s.bound(x)
	for i, g := range s.groups {
		if x[i] > 0 {
			r.Nodes = append(r.Nodes, Share{
				Type: g.model.Name, Count: x[i], Current: len(g.existing), Zone: g.zone, Pool: g.model.Labels[karpenter.NodePoolLabel],
				Allocatable: g.model.Status.Allocatable, HourlyPrice: g.price,
			})
		}
		for _, node := range g.existing[:min(x[i], len(g.existing))] {
			r.Stays = append(r.Stays, cmp.Or(s.stays[node.Name], s.whyItStays(x, g, node)))
		}
	}
	slices.SortStableFunc(r.Nodes, func(a, b Share) int { return cmp.Compare(a.Type, b.Type) })
	slices.SortFunc(r.Stays, func(a, b Stay) int { return cmp.Compare(a.Node, b.Node) })

	// What a later step mends is no failure, as in a plan. A refused step stays one.
	excused := map[kube.Ref]excuse{}
	for _, e := range shown.excused {
		if _, known := excused[e.ref]; !known && (e.stage.step == len(s.Steps) || e.ref.Kind == trial.StepKind) {
			excused[e.ref] = e
		}
	}
	r.Unjudged = slices.Concat(shown.unjudged, s.poolDoubts(x))
	for _, ref := range slices.SortedFunc(maps.Keys(excused), kube.Ref.Compare) {
		switch e := excused[ref]; {
		case e.sure || ref.Kind == trial.StepKind:
			r.Stuck = append(r.Stuck, Stuck{Workload: ref.String(), Namespace: ref.Namespace, Lost: e.domain, Message: e.reason})
		case !slices.ContainsFunc(r.Unjudged, func(u trial.Unjudged) bool { return u.IsAbout(ref) }):
			r.Unjudged = append(r.Unjudged, trial.Unjudged{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Reason: "it does not run, and no node would change that: " + e.reason})
		}
	}
	r.Unjudged = trial.Distinct(r.Unjudged)
	return r
}

func (s *sizer) noAnswer(err *noSetError) Result {
	r, f := s.emptyResult(), err.last
	r.Verdict, r.GaveUp = trial.No, true
	tried := fmt.Sprintf("even on %s", phrase.Count(s.totalOf(f.set).Nodes, "node"))
	for _, w := range f.short {
		r.Stuck = append(r.Stuck, Stuck{Workload: w.String(), Namespace: w.Namespace, Lost: f.domain, Message: "it is short " + tried})
	}
	if f.refusal != nil {
		r.Stuck = append(r.Stuck, Stuck{Workload: trial.StepKind, Message: f.refusal.Error()})
	} else if f.crowded != nil {
		r.Stuck = append(r.Stuck, Stuck{Workload: string(Headroom), Message: "there is too little " + tried + ", since each brings its DaemonSets' pods"})
	}
	return r
}

// LowerPrice is the lower bound of a result that has prices.
func (r Result) LowerPrice() nodetype.Price { return nodetype.PriceFrom(r.LowerBound) }
