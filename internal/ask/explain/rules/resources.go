package rules

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lists"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var resources = rule{
	kinds: []engine.BlockerKind{engine.NodeTooSmall, engine.TooLittleFree}, place: placeResources,
	clause: resourceClause, candidates: resourceCandidates,
}

// ReorderSidecars is the action that starts the sidecars after the other init containers.
const ReorderSidecars fix.Action = "ReorderSidecars"

func resourceClause(p *problem.Problem, o Obstacle) string {
	name := o.Resource
	if name == v1.ResourcePods {
		return slotsClause(p, o)
	}
	shortage := func(m *problem.Miss) *engine.Blocker { return m.First(engine.NodeTooSmall, engine.TooLittleFree) }
	size := func(m *problem.Miss) int64 { return podspec.Amount(name, shortage(m).Allocatable) }
	roomiest, largest, alike := o.Nodes[0], o.Nodes[0], true
	for _, m := range o.samples {
		if shortage(m).Free.Cmp(shortage(roomiest).Free) > 0 {
			roomiest = m
		}
		if size(m) > size(largest) {
			largest = m
		}
		alike = alike && engine.Rounded(name, shortage(m).Free, o.Needs) == engine.Rounded(name, o.Free, o.Needs)
	}
	needs := needsClause(p, name, o.Needs.String())
	free := engine.Rounded(name, shortage(roomiest).Free, o.Needs)
	onlyFree := "only " + free
	if shortage(roomiest).Free.IsZero() {
		onlyFree = "none"
	}
	total := func(m *problem.Miss) string { return engine.Rounded(name, *podspec.Quantity(name, size(m)), o.Needs) }
	switch held := holdersOf(p, name, roomiest.Node); {
	case size(largest) == 0 && o.Everywhere:
		return needs + " and no node has any"
	case size(largest) == 0:
		return fmt.Sprintf("%s and %s none", needs, o.who("has", "have"))
	case shortage(largest).Kind == engine.NodeTooSmall && o.Everywhere:
		return fmt.Sprintf("%s and no node has more than %s", needs, total(largest))
	case shortage(largest).Kind == engine.NodeTooSmall:
		return fmt.Sprintf("%s and %s at most %s in all", needs, o.who("has", "have"), total(largest))
	case len(o.Nodes) == 1:
		return fmt.Sprintf("%s but %s has %s of its %s free%s", needs, roomiest.Node, onlyFree, total(roomiest), held)
	case alike:
		return fmt.Sprintf("%s but %s %s free%s", needs, o.who("has", "each have"), onlyFree, held)
	case o.Everywhere:
		return fmt.Sprintf("%s but no node has more than %s free (%s, of its %s%s)", needs, free, roomiest.Node, total(roomiest), held)
	default:
		return fmt.Sprintf("%s but %s at most %s free (%s, of its %s%s)", needs, o.who("has", "have"), free, roomiest.Node, total(roomiest), held)
	}
}

// needsClause gives the pod's request, and how it came about if the manifest does not show that.
func needsClause(p *problem.Problem, name v1.ResourceName, amount string) string {
	needs := fmt.Sprintf("the pod needs %s %s", amount, name)
	if sidecars, init := sidecarsBeforeInit(&p.Pod.Spec, name); init != nil {
		var parts []string
		for _, c := range sidecars {
			parts = append(parts, fmt.Sprintf("%s (%s %s)", c.Name, c.Resources.Requests.Name(name, ""), name))
		}
		return fmt.Sprintf("sidecar %s %s before init container %s (%s), so %s",
			phrase.Some(parts), phrase.Agree(len(parts), "starts", "start"), init.Name, init.Resources.Requests.Name(name, ""), needs)
	}
	for _, origin := range p.AdmissionOrigins() {
		if origin.Resource != name || origin.Field == admission.FieldLimit {
			continue
		}
		if origin.From == admission.SourceLimit {
			return origin.Detail + overriddenDefault(p, name) + ", so " + needs
		}
		return origin.Detail + ", so " + needs
	}
	for _, c := range p.Pod.Spec.InitContainers {
		if request := c.Resources.Requests[name]; !kube.IsSidecar(&c) && request.Equal(podspec.Requests(&p.Pod.Spec)[name]) {
			return fmt.Sprintf("%s for its init container %s", needs, c.Name)
		}
	}
	return needs
}

// overriddenDefault names the default request that a container with only a limit does not get.
func overriddenDefault(p *problem.Problem, name v1.ResourceName) string {
	for _, bounds := range lookup.List[*v1.LimitRange](p.Cluster, p.Pod.Namespace) {
		for _, item := range bounds.Spec.Limits {
			if amount, has := item.DefaultRequest[name]; has && amount.Cmp(podspec.Requests(&p.Pod.Spec)[name]) < 0 {
				return fmt.Sprintf(" in place of the %s of LimitRange %s", &amount, bounds.Name)
			}
		}
	}
	return ""
}

// holdersOf names the workload that holds more than half of what is requested of a resource on a node, if one does.
func holdersOf(p *problem.Problem, name v1.ResourceName, node string) string {
	holds := func(pods []*v1.Pod) (sum int64) {
		for _, pod := range pods {
			sum += podspec.Amount(name, podspec.Held(pod)[name])
		}
		return sum
	}
	pods := lists.Filter(p.Cluster.PodsOn(node), func(other *v1.Pod) bool { return !kube.IsFinished(other) && other != p.Pod })
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return kube.RefOf(a).Compare(kube.RefOf(b)) })
	for _, group := range lists.GroupBy(pods, func(other *v1.Pod) string { return fmt.Sprint(p.WorkloadOf(other).Ref, podspec.Revision(other)) }) {
		if 2*holds(group) <= holds(pods) {
			continue
		}
		each := podspec.Quantity(name, holds(group[:1]))
		switch w := p.WorkloadOf(group[0]); {
		case p.IsOldPod(group[0]):
			return fmt.Sprintf(" beside the old revision's %s pods", each)
		case len(group) > 1:
			return fmt.Sprintf(" beside %s of %s each", phrase.Count(len(group), w.Name+" pod"), each)
		}
		return fmt.Sprintf(" beside %s (%s)", namePods(p, group), each)
	}
	return ""
}

func slotsClause(p *problem.Problem, o Obstacle) string {
	var slots int64
	var unstated, full []string
	for _, m := range o.Nodes {
		if b := m.First(engine.NodeTooSmall, engine.TooLittleFree); b.Kind == engine.NodeTooSmall {
			unstated = append(unstated, m.Node)
		} else {
			slots, full = slots+b.Allocatable.Value(), append(full, m.Node)
		}
	}
	if n := len(unstated); n > 0 {
		clause := fmt.Sprintf("%s no pods figure in status.allocatable, which counts as room for 0 pods", phrase.Nodes(unstated)+phrase.Agree(n, " has", " have"))
		if len(full) > 0 {
			clause += fmt.Sprintf(", and all %d pod slots of %s are taken", slots, phrase.Nodes(full))
		}
		return clause
	}
	if o.Everywhere {
		counts := p.Cluster.Counts()
		return fmt.Sprintf("the nodes have %d pod slots for %d pods", slots, counts.Running+counts.Waiting+counts.Terminating+counts.Unreachable)
	}
	return fmt.Sprintf("all %d pod slots of %s are taken", slots, o.where())
}

func resourceCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	if b.Resource == v1.ResourcePods {
		return makeRoom(p, b, group[0])
	}
	if sidecars, init := sidecarsBeforeInit(&p.Pod.Spec, b.Resource); init != nil {
		var names []string
		for _, c := range sidecars {
			names = append(names, c.Name)
		}
		candidates = append(candidates, fix.EditPod(p, ReorderSidecars.On(append(names, init.Name)...), fix.CostRefine,
			fmt.Sprintf("list init container %s before %s", init.Name, phrase.Some(names)), fix.Loses("%s runs before the sidecars have started", init.Name), sidecarsLast))
	}
	var free, largest int64
	for _, m := range problem.OnePerClass(p.Fit.Misses) {
		for _, own := range m.Blockers {
			if own.Resource == b.Resource {
				free = max(free, podspec.Amount(b.Resource, own.Free))
				largest = max(largest, podspec.Amount(b.Resource, own.Allocatable))
			}
		}
	}
	return slices.Concat(candidates, fix.LowerRequests(p, &p.Pod.Spec, b.Resource, largest, free), makeRoom(p, b, group[0]))
}

// sidecarsBeforeInit returns the init container that sets the pod's request because sidecars
// already run beside it, and those sidecars.
func sidecarsBeforeInit(spec *v1.PodSpec, name v1.ResourceName) (sidecars []v1.Container, init *v1.Container) {
	reordered := *spec
	reordered.InitContainers = slices.Clone(spec.InitContainers)
	sidecarsLast(&reordered)
	if podspec.Amount(name, podspec.Requests(&reordered)[name]) >= podspec.Amount(name, podspec.Requests(spec)[name]) {
		return nil, nil
	}
	var started []v1.Container
	var beside, peak int64
	for i, c := range spec.InitContainers {
		switch amount := podspec.Amount(name, c.Resources.Requests[name]); {
		case kube.IsSidecar(&c) && amount > 0:
			started, beside = append(started, c), beside+amount
		case !kube.IsSidecar(&c) && beside+amount > peak:
			sidecars, init, peak = started, &spec.InitContainers[i], beside+amount
		}
	}
	return sidecars, init
}

func sidecarsLast(spec *v1.PodSpec) {
	sidecars := lists.Filter(spec.InitContainers, func(c v1.Container) bool { return kube.IsSidecar(&c) })
	spec.InitContainers = append(lists.Filter(spec.InitContainers, func(c v1.Container) bool { return !kube.IsSidecar(&c) }), sidecars...)
}
