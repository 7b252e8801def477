package candidates

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// AddOtherNodes is the action that adds nodes of a kind that the cluster does not have.
const AddOtherNodes fix.Action = "AddOtherNodes"

// A nodeKind is a node of the cluster, and how new ones must differ from it to take the pod.
type nodeKind struct {
	model       string
	worker      bool
	labels      labels.Set
	allocatable v1.ResourceList
	cost        fix.Cost
}

// otherKindOfNode proposes nodes for a pod that no copy of an existing one would take.
func otherKindOfNode(p *problem.Problem) []fix.Candidate {
	var best *nodeKind
	for _, m := range problem.OnePerClass(p.Fit.Eligible()) {
		if kind, ok := kindLike(p, m); ok && (best == nil || kind.cost < best.cost) {
			best = &kind
		}
	}
	if best == nil {
		return nil
	}
	most := min(max(trial.Shortfall(p.Workload), 1)+p.Peers+1, mostNewNodes)
	return []fix.Candidate{{ID: AddOtherNodes.On(), Cost: best.cost, Strongest: most - 1, At: func(strength int) fix.Change { return best.add(p, strength+1) }}}
}

// kindLike fails if the node has a blocker that no choice of node ends.
func kindLike(p *problem.Problem, m *problem.Miss) (nodeKind, bool) {
	const perDifference, mostTimesLarger = 2, 8
	kind := nodeKind{model: m.Node, labels: labels.Set{}, allocatable: v1.ResourceList{}, cost: fix.CostNodes}
	for _, b := range lists.Filter(m.Blockers, problem.NewNodeHasToo) {
		kind.cost += perDifference
		switch b.Kind {
		case engine.UntoleratedTaint:
			if kind.worker = true; !kube.IsSystemTaint(b.Taint) {
				return kind, false
			}
			kind.cost += perDifference
		case engine.NodeSelectorLabel, engine.NodeAffinityLabel:
			key := b.Requirement.Key
			value, needsLabel := rules.SatisfyingValue(b.Requirement)
			_, misspelt := p.Nodes.Labels().CorrectRequirement(b.Requirement)
			if kind.labels[key] = value; !needsLabel || misspelt || key == v1.LabelHostname || slices.Contains(kube.ControlPlaneRoles, key) {
				return kind, false
			}
		case engine.NodeTooSmall:
			size, has := sizeFor(p, m, &b), podspec.Amount(b.Resource, b.Allocatable)
			if has == 0 && !kube.IsExtended(b.Resource) && !kube.IsHugePages(b.Resource) || has > 0 && size/mostTimesLarger > has {
				return kind, false
			}
			kind.allocatable[b.Resource] = *podspec.Quantity(b.Resource, size)
			kind.cost += costPerDoubling.ByDoubling(size, cmp.Or(has, size))
		default:
			return kind, false
		}
	}
	return kind, p.Nodes.Get(m.Node) != nil
}

// sizeFor returns the power of two, as machines come in, that holds the pod beside the node's DaemonSets.
func sizeFor(p *problem.Problem, m *problem.Miss, b *engine.Blocker) int64 {
	needs := podspec.Amount(b.Resource, b.Needs)
	for _, pod := range p.Cluster.PodsOn(m.Node) {
		if p.Cluster.WorkloadRef(pod).Kind == kinds.DaemonSet.Name {
			needs += podspec.Amount(b.Resource, podspec.Requests(&pod.Spec)[b.Resource])
		}
	}
	size := podspec.Amount(b.Resource, resource.MustParse("1"))
	for size < needs && size < math.MaxInt64/2 {
		size *= 2
	}
	return size
}

func (k nodeKind) add(p *problem.Problem, n int) fix.Change {
	noun, with := "node", []string{}
	var flags, amounts []string
	if k.worker {
		noun, flags = "worker node", []string{"--worker"}
	}
	if len(k.labels) > 0 {
		flags, with = append(flags, "--labels", k.labels.String()), strings.Split(k.labels.String(), ",")
	}
	for _, name := range slices.Sorted(maps.Keys(k.allocatable)) {
		amount := k.allocatable[name]
		amounts, with = append(amounts, fmt.Sprintf("%s=%s", name, &amount)), append(with, fmt.Sprintf("%s %s", &amount, name))
	}
	if len(amounts) > 0 {
		flags = append(flags, "--allocatable", strings.Join(amounts, ","))
	}
	c := moreNodes(n)
	c.Does, c.Prepare = fmt.Sprintf("add %s the size of %s", phrase.Count(n, noun), p.Nodes.Short(k.model)), []fix.Command{fix.AddNodes(n, k.model, flags...)}
	if len(with) > 0 {
		c.Does = fmt.Sprintf("add %s with %s, otherwise like %s", phrase.Count(n, noun), phrase.Series(with, "and"), p.Nodes.Short(k.model))
	}
	return c
}
