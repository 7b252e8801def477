package size

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Gap is one thing that calls for nodes.
type Gap struct {
	Cause     Cause  `json:"cause"`
	Workload  string `json:"workload,omitempty"` // Kind/name
	Namespace string `json:"namespace,omitempty"`
	Message   string `json:"message"`
}

const gapsShown = 3

// bound returns the least that a set can cost, given the nodes that must stay, and the constraints that account for most of it.
func (s *sizer) bound(x set) (float64, []Gap) {
	p := s.problem
	p.Costs, p.Min, p.Max = slices.Clone(p.Costs), slices.Clone(p.Min), slices.Clone(p.Max)
	for i, g := range s.groups {
		if s.priced && g.price == nil {
			p.Costs[i], p.Min[i], p.Max[i] = 0, x[i], x[i]
		}
	}
	solution, total := p.Solve(), s.totalOf(x)
	var order []int
	for i, share := range solution.Shares {
		if share > solution.Cost/100 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(solution.Shares[b], solution.Shares[a]) })
	causes := []Gap{}
	for _, i := range order {
		c := s.constraints[i]
		if gap := (Gap{c.kind, c.workload.String(), c.workload.Namespace, c.describe()}); !slices.Contains(causes, gap) {
			causes = append(causes, gap)
		}
	}
	if !s.priced {
		return min(math.Ceil(solution.Cost-1e-6), float64(total.Nodes)), causes
	}
	// It is rounded down to a hundredth of a cent.
	return min(nodetype.Price(solution.Cost+1e-3)/100*100, *total.Price).Float(), causes
}

func (c constraint) describe() string {
	var text string
	switch c.kind {
	case Headroom:
		text = fmt.Sprintf("the headroom for %s", c.resource)
	case LargePod:
		text = fmt.Sprintf("the large %s requests of %s", c.resource, phrase.Object(c.workload))
	case AntiAffinity:
		text = "the anti-affinity of " + phrase.Object(c.workload)
	case Spread:
		text = "the spread of " + phrase.Object(c.workload)
	case HostPort:
		text = "the host port of " + phrase.Object(c.workload)
	case DaemonSet:
		text = "a node for " + phrase.Object(c.workload)
	default:
		if text = "the requests for " + string(c.resource); c.resource == v1.ResourcePods {
			text = "the limit on pods for each node"
		}
	}
	if c.afterLoss {
		return text + " after a loss"
	}
	return text
}

// gap plays again the cheaper set that came nearest to holding, and tells what failed.
func (s *sizer) gap(ctx context.Context, x set) ([]Gap, error) {
	cost := s.rankOf(x).cost
	if bound, _ := s.bound(x); s.priced && s.totalOf(x).Price.Float()-bound < 1e-4 || !s.priced && float64(cost) == bound {
		return []Gap{}, nil
	}
	f, err := s.nearestFailure(ctx, cost)
	if f == nil || err != nil {
		return []Gap{{Cause: WholeNodes, Message: "nodes come whole, and no cheaper set was found that has the room"}}, err
	}
	switch {
	case f.refusal != nil:
		f.gap = []Gap{{Cause: Refusal, Message: "a step is refused: " + f.refusal.Error()}}
	case f.crowded != nil:
		f.gap = []Gap{{Cause: Headroom, Message: "there is too little headroom"}}
	case len(f.gap) == 0:
		f.gap = []Gap{{Cause: Placement, Message: "some pod found no node under some seeds"}}
	}
	for i := range f.gap {
		f.gap[i].Message = s.describeFailure(f) + ", " + f.gap[i].Message
	}
	return f.gap, nil
}

// nearestFailure plans the cheaper set that came nearest to holding until it fails, or returns nil.
func (s *sizer) nearestFailure(ctx context.Context, cost int64) (*failure, error) {
	const mostSets = 6
	cheaper := lists.Filter(slices.Collect(maps.Values(s.records)), func(r *record) bool { return r.failed && s.rankOf(r.set).cost < cost })
	if len(cheaper) == 0 {
		return nil, nil
	}
	// One that has failed at once is likely to show its reason in one plan.
	slices.SortFunc(cheaper, func(a, b *record) int {
		return cmp.Or(cmp.Compare(a.samples, b.samples), s.rankOf(b.set).compare(s.rankOf(a.set)), slices.Compare(a.set, b.set))
	})
	for _, r := range cheaper[:min(len(cheaper), mostSets)] {
		if f, err := s.prove(ctx, r.set, allSeeds()[:2], toExplain, nil); f != nil || err != nil {
			return f, err
		}
	}
	return &failure{set: cheaper[0].set}, nil
}

func (s *sizer) describeFailure(f *failure) string {
	total := s.totalOf(f.set)
	text := "on " + phrase.Count(total.Nodes, "node")
	if total.Price != nil {
		text += " for " + total.Price.String()
	}
	if f.seed != 0 {
		text += fmt.Sprintf(" with seed %d", s.Cluster.Engine.Seed+f.seed)
	}
	switch {
	case f.stage.loss:
		text += ", after the loss of " + f.domain
	case f.stage.step > 0:
		text += fmt.Sprintf(", after %q", s.Steps[f.stage.step-1])
	}
	return text
}

func (p *play) gapOf(f *failure) (gaps []Gap) {
	finder := problem.NewFinder(p.cluster)
	for _, w := range f.short[:min(len(f.short), gapsShown)] {
		gap := Gap{Cause: Placement, Workload: w.String(), Namespace: w.Namespace, Message: fmt.Sprintf("%s lacks %s", phrase.Object(w.Ref), phrase.Count(w.by, "pod"))}
		if w.Waiting > 0 {
			stuck := finder.OfWorkload(w.Workload)
			why := cause.Of(stuck)
			gap.Cause, gap.Message = causeOf(why), gap.Message+": "+why.Clause
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

// causeOf names a rule if one is in the way, since then more room elsewhere would not help.
func causeOf(why cause.Cause) Cause {
	has := func(kinds ...engine.BlockerKind) bool {
		return slices.ContainsFunc(why.Blockers, func(kind engine.BlockerKind) bool { return slices.Contains(kinds, kind) })
	}
	switch {
	case has(engine.SpreadSkewed):
		return Spread
	case has(engine.AntiAffinityOwn, engine.AntiAffinityOthers):
		return AntiAffinity
	case has(engine.PortInUse):
		return HostPort
	case has(engine.TooLittleFree, engine.NodeTooSmall):
		return LargePod
	}
	return Placement
}
