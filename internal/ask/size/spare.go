package size

import (
	"cmp"
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/survive"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/step"
)

var cpuAndMemory = []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}

// checkHeadroom looks at the nodes with the same taints together, since room behind a taint is of no use to other pods.
func (p *play) checkHeadroom(at stage) *failure {
	if p.Headroom == 0 {
		return nil
	}
	open := lists.Filter(lookup.List[*v1.Node](p.cluster, ""), func(node *v1.Node) bool { return !node.Spec.Unschedulable && !kube.IsDown(node) })
	for _, nodes := range lists.GroupBy(open, taintsOf) {
		taints := taintsOf(nodes[0])
		if !slices.ContainsFunc(p.groups, func(g *group) bool { return g.buyable && taintsOf(g.model) == taints }) {
			continue
		}
		for _, name := range cpuAndMemory {
			requested, allocatable := 0.0, 0.0
			for _, node := range nodes {
				requested += kube.Thousandths(p.cluster.Engine().RequestedOn(node.Name)[name])
				allocatable += kube.Thousandths(node.Status.Allocatable[name])
			}
			if requested > allocatable*(1-p.Headroom)*(1+1e-12) {
				return &failure{stage: at, crowded: &taints}
			}
		}
	}
	return nil
}

// loseEachDomain starts with the largest, which is the likeliest to fail.
func (p *play) loseEachDomain(ctx context.Context) (*failure, error) {
	if p.Survive == "" {
		return nil, nil
	}
	nodes := lists.Filter(lookup.List[*v1.Node](p.cluster, ""), func(node *v1.Node) bool { return labelled(node, p.Survive) })
	domains := lists.GroupBy(nodes, func(node *v1.Node) string { return node.Labels[p.Survive] })
	cores := func(nodes []*v1.Node) (sum int64) {
		for _, node := range nodes {
			sum += node.Status.Allocatable.Cpu().MilliValue()
		}
		return sum
	}
	slices.SortStableFunc(domains, func(a, b []*v1.Node) int { return cmp.Compare(cores(b), cores(a)) })
	for _, domain := range domains {
		if f, err := p.lose(ctx, domain); f != nil || err != nil {
			return f, err
		}
	}
	return nil, nil
}

func (p *play) lose(ctx context.Context, nodes []*v1.Node) (*failure, error) {
	// Daemons and static pods belong to their nodes, so it is no harm that they go with them.
	static := map[kube.Ref]bool{}
	for _, node := range nodes {
		for _, pod := range lists.Filter(p.cluster.PodsOn(node.Name), kube.IsMirror) {
			static[kube.RefOf(pod)] = true
		}
	}
	t := trial.Begin(p.cluster)
	defer t.Rollback()
	p.lost = nodes[0].Labels[p.Survive]
	result, err := t.Do(ctx, "lose nodes "+strings.Join(namesOf(nodes), " "), func(c step.Cluster) error {
		c.LoseNodes(namesOf(nodes))
		return nil
	})
	if err != nil {
		return nil, err
	}
	var short []shortfall
	for _, change := range result.Changes {
		switch impact := survive.ImpactOf(change); {
		case change.Kind == kinds.DaemonSet.Name || static[change.Ref]:
		case impact.EndsShort:
			short = append(short, shortfall{change.Workload, impact.Wanted - impact.Final})
		case impact.Interrupted || impact.BudgetBroken:
			p.shaken = append(p.shaken, change.Ref)
		}
	}
	_, unjudged := t.Notes()
	p.unjudged = append(p.unjudged, unjudged...)
	return p.check(ctx, stage{len(p.Steps), true}, short)
}
