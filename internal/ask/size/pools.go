package size

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

func (s *sizer) hasNodePools() bool { return len(s.given.List(kinds.NodePool, "")) > 0 }

// typeGroups returns a group for each type or, where there are NodePools, for each type that each of them can launch.
func (s *sizer) typeGroups(ctx context.Context, matters func(labelKey string) bool) (groups []*group, err error) {
	catalog, nodes := s.Cluster.NodeTypes, lookup.List[*v1.Node](s.given, "")
	if !s.hasNodePools() || len(catalog) == 0 {
		for _, t := range catalog {
			groups = append(groups, &group{model: t.Among(nodes), price: t.Price, buyable: true})
		}
		return groups, nil
	}
	options := s.Cluster
	options.FixedNodes = false
	c := sim.New(options)
	if _, err := c.Load(ctx, lists.Filter(s.Objects, func(o *manifest.Object) bool {
		return o.Kind == kinds.NodePool || o.Kind == kinds.Node || o.Kind == kinds.StorageClass
	})); err != nil {
		return nil, err
	}
	for _, launched := range c.PoolTypes(matters) {
		t, _ := catalog.Named(launched.Type)
		g := &group{model: t.Among(nodes), price: t.Price, buyable: true, guessedLabel: launched.GuessedLabel}
		var labels, taints []string
		for _, key := range slices.Sorted(maps.Keys(launched.Node.Labels)) {
			if value, has := g.model.Labels[key]; key != v1.LabelHostname && matters(key) && (!has || value != launched.Node.Labels[key]) {
				g.model.Labels[key], labels = launched.Node.Labels[key], append(labels, key+"="+launched.Node.Labels[key])
			}
		}
		for _, taint := range t.Node.Spec.Taints {
			if !slices.ContainsFunc(launched.Node.Spec.Taints, func(kept v1.Taint) bool { return kept.MatchTaint(&taint) }) {
				taints = append(taints, taint.Key+":"+string(taint.Effect)+"-")
			}
		}
		for _, taint := range launched.Node.Spec.Taints {
			taints = append(taints, taint.ToString())
		}
		g.model.Spec.Taints, g.flags = launched.Node.Spec.Taints, []string{"--labels", strings.Join(labels, ",")}
		if len(labels) == 0 {
			g.flags = nil
		}
		if len(taints) > 0 {
			g.flags = append(g.flags, "--taints", strings.Join(taints, ","))
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// poolDoubts name the NodePools that might not launch a type of a set.
func (s *sizer) poolDoubts(x set) (doubts []trial.Unjudged) {
	for i, g := range s.groups {
		if x[i] > len(g.existing) && g.guessedLabel != "" {
			doubts = append(doubts, trial.Unjudged{
				Kind: kinds.NodePool.Name, Name: g.model.Labels[karpenter.NodePoolLabel],
				Reason: fmt.Sprintf("it has a requirement on %s, and the answer has nodes of a type that does not state that label", g.guessedLabel),
			})
		}
	}
	return doubts
}

func (s *sizer) countWhere(x set, test func(*v1.Node) bool) (nodes int) {
	for i, g := range s.groups {
		if test(g.model) {
			nodes += x[i]
		}
	}
	return nodes
}

// poolNotes say what the pools have had to do with a set, and which of their bounds it passes.
func (s *sizer) poolNotes(x set) (notes []string) {
	if s.hasNodePools() && len(s.Cluster.NodeTypes) > 0 {
		notes = append(notes, "the types are those that the NodePools can launch; Karpenter itself may choose other nodes")
	}
	for _, g := range s.Cluster.Groups {
		if nodes := s.countWhere(x, g.Has); nodes < g.Min || nodes > g.Max {
			notes = append(notes, fmt.Sprintf("the group %s would have %s, which its min=%d,max=%d does not allow", g.Selector, phrase.Count(nodes, "node"), g.Min, g.Max))
		}
	}
	for _, pool := range lookup.List[*karpenter.NodePool](s.given, "") {
		nodes := s.countWhere(x, func(node *v1.Node) bool { return node.Labels[karpenter.NodePoolLabel] == pool.Name })
		if replicas := pool.Spec.Replicas; replicas != nil && *replicas != int64(nodes) {
			notes = append(notes, fmt.Sprintf("NodePool %s would have %s, and Karpenter keeps it at its replicas of %d", pool.Name, phrase.Count(nodes, "node"), *replicas))
		}
		for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
			limit, used := pool.Spec.Limits[name], 0.0
			for i, g := range s.groups {
				each := g.model.Status.Capacity[name]
				if name == karpenter.ResourceNodes {
					each = resource.MustParse("1")
				}
				if g.model.Labels[karpenter.NodePoolLabel] == pool.Name {
					used += float64(x[i]) * kube.Thousandths(each)
				}
			}
			if used > kube.Thousandths(limit) {
				notes = append(notes, fmt.Sprintf("these nodes pass the limit of %s %s of NodePool %s", &limit, name, pool.Name))
			}
		}
	}
	return notes
}
