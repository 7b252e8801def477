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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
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

// otherKindOfNode proposes nodes for a pod that no copy of an existing one would take. They go to each of the domains that it must spread over in turn.
func otherKindOfNode(p *problem.Problem) []fix.Candidate {
	key := ""
	for _, c := range p.Pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.DoNotSchedule && c.TopologyKey != v1.LabelHostname {
			key = cmp.Or(key, c.TopologyKey)
		}
	}
	var models []nodeKind
	for _, domain := range lists.GroupBy(withSameDevices(p, p.Fit.Eligible()), func(m *problem.Miss) string { return m.Labels[key] }) {
		var possible []nodeKind
		for _, m := range problem.OnePerClass(slices.Collect(problem.WorkersFirst(domain))) {
			if kind, ok := kindLike(p, m); ok {
				possible = append(possible, kind)
			}
		}
		if len(possible) > 0 {
			models = append(models, slices.MinFunc(possible, func(a, b nodeKind) int { return cmp.Compare(a.cost, b.cost) }))
		}
	}
	if len(models) == 0 {
		return nil
	}
	id := AddOtherNodes.On(kube.ZoneOf(p.Nodes.Get(models[0].model)))
	return []fix.Candidate{moreNodes(p, id, models[0].cost, len(models), func(i, n int) (string, fix.Command) { return models[i].add(p, n) })}
}

// kindLike fails if the node has a blocker that no choice of node ends.
func kindLike(p *problem.Problem, m *problem.Miss) (nodeKind, bool) {
	const perDifference, forOtherOS = 2, 4
	kind := nodeKind{model: m.Node, labels: labels.Set{}, allocatable: v1.ResourceList{}, cost: fix.CostNodes - 1}
	if p.Nodes.Get(m.Node) == nil {
		return kind, false
	}
	for _, b := range lastingBlockers(p, m) {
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
			if key == v1.LabelOSStable {
				kind.cost += forOtherOS
			}
		case engine.NodeTooSmall, engine.TooLittleFree:
			size, has := sizeFor(p, m, &b), podspec.Amount(b.Resource, b.Allocatable)
			if !isLikelySold(b.Resource, size, has) {
				return kind, false
			}
			kind.allocatable[b.Resource] = *podspec.Quantity(b.Resource, size)
			kind.cost += costPerDoubling.ByDoubling(size, cmp.Or(has, size))
		default:
			return kind, false
		}
	}
	return kind, true
}

// commonSizes are those up to which every large cloud sells machines.
var commonSizes = v1.ResourceList{v1.ResourceCPU: resource.MustParse("64"), v1.ResourceMemory: resource.MustParse("512Gi")}

// isLikelySold reports whether a node can be had with so much of a resource, given what its model has.
func isLikelySold(name v1.ResourceName, size, has int64) bool {
	const mostTimesLarger = 8
	if has == 0 {
		return kube.IsExtended(name) || kube.IsHugePages(name)
	}
	return size/mostTimesLarger <= has || size <= podspec.Amount(name, commonSizes[name])
}

// withSameDevices keeps the nodes with devices of the vendors that the pod asks for, if there are any: a GPU is not added to just any machine.
func withSameDevices(p *problem.Problem, misses []*problem.Miss) []*problem.Miss {
	for _, name := range slices.Sorted(maps.Keys(podspec.Requests(&p.Pod.Spec))) {
		if !kube.IsExtended(name) {
			continue
		}
		if same := lists.Filter(misses, func(m *problem.Miss) bool { return sameVendorOn(p.Nodes.Get(m.Node), name) }); len(same) > 0 {
			misses = same
		}
	}
	return misses
}

func sameVendorOn(node *v1.Node, device v1.ResourceName) bool {
	if node == nil {
		return false
	}
	vendor, _, _ := strings.Cut(string(device), "/")
	for name, amount := range node.Status.Allocatable {
		if amount.Sign() > 0 && strings.HasPrefix(string(name), vendor+"/") {
			return true
		}
	}
	return false
}

// lastingBlockers returns those of a node's blockers that a new copy of it would have too, with its DaemonSets' pods.
func lastingBlockers(p *problem.Problem, m *problem.Miss) []engine.Blocker {
	return lists.Filter(m.Blockers, func(b engine.Blocker) bool {
		return problem.NewNodeHasToo(b) ||
			b.Kind == engine.TooLittleFree && b.Resource != v1.ResourcePods && withDaemons(p, m, &b) > podspec.Amount(b.Resource, b.Allocatable)
	})
}

// withDaemons adds to what the pod needs of a resource what the node's DaemonSets take.
func withDaemons(p *problem.Problem, m *problem.Miss, b *engine.Blocker) int64 {
	needs := podspec.Amount(b.Resource, b.Needs)
	for _, pod := range p.Cluster.PodsOn(m.Node) {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == kinds.DaemonSet.Name && kube.IsActive(pod) {
			needs += podspec.Amount(b.Resource, podspec.Requests(&pod.Spec)[b.Resource])
		}
	}
	return needs
}

// sizeFor returns the power of two, as machines come in, that holds the pod beside the node's DaemonSets.
func sizeFor(p *problem.Problem, m *problem.Miss, b *engine.Blocker) int64 {
	needs, size := withDaemons(p, m, b), podspec.Amount(b.Resource, resource.MustParse("1"))
	for size < needs && size < math.MaxInt64/2 {
		size *= 2
	}
	return size
}

// add words some nodes of the kind, and gives the step that adds them.
func (k nodeKind) add(p *problem.Problem, n int) (string, fix.Command) {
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
	nodes, model, command := phrase.Count(n, noun), p.Nodes.Short(k.model), fix.AddNodes(n, k.model, flags...)
	if len(with) == 0 {
		return nodes + " the size of " + model, command
	}
	return fmt.Sprintf("%s with %s (otherwise like %s)", nodes, phrase.Series(with, "and"), model), command
}
