package rules

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

var resources = rule{
	kinds: []engine.BlockerKind{engine.NodeTooSmall, engine.TooLittleFree}, place: placeResources,
	clause: resourceClause, details: resourceDetails, leaves: "that could hold the pod", candidates: resourceCandidates,
}

// ReorderSidecars is the action that starts the sidecars after the other init containers.
const ReorderSidecars fix.Action = "ReorderSidecars"

func shortageOn(m *problem.Miss) *engine.Blocker {
	return m.First(engine.NodeTooSmall, engine.TooLittleFree)
}

// extremes returns the node with the most of the resource free, and the one with the most in all.
func extremes(o Obstacle) (roomiest, largest *problem.Miss) {
	roomiest = slices.MaxFunc(o.samples, func(a, b *problem.Miss) int { return shortageOn(a).Free.Cmp(shortageOn(b).Free) })
	largest = slices.MaxFunc(o.samples, func(a, b *problem.Miss) int { return shortageOn(a).Allocatable.Cmp(shortageOn(b).Allocatable) })
	return roomiest, largest
}

func resourceClause(p *problem.Problem, o Obstacle) string {
	name := o.Resource
	if name == v1.ResourcePods {
		return slotsClause(p, o)
	}
	roomiest, largest := extremes(o)
	most, size := shortageOn(roomiest).Free, shortageOn(largest).Allocatable
	free, total := engine.Rounded(name, most, o.Needs), engine.Rounded(name, size, o.Needs)
	needs, atMost := needsClause(p, name, o.Needs.String())+", but ", phrase.Agree(len(o.Nodes), " only ", " at most ")
	switch tooSmall := shortageOn(largest).Kind == engine.NodeTooSmall; {
	case size.IsZero() && o.Everywhere || size.IsZero() && len(p.Fit.Verdicts) == 1:
		if related := relatedResources(p, name); len(related) > 0 {
			return needs + "the nodes offer only " + phrase.Some(related)
		}
		return needs + "no node has any"
	case size.IsZero():
		return needs + o.who("has", "have") + " none"
	case tooSmall && o.Everywhere:
		return needs + "no node has more than " + total + " in all"
	case tooSmall:
		return needs + o.who("has", "have") + atMost + total + " in all"
	case most.Sign() <= 0 && o.Everywhere:
		return needs + "no node has any free"
	case most.Sign() <= 0:
		return needs + o.who("has", "have") + " none free"
	case o.Everywhere:
		return needs + "no node has more than " + free + " free"
	}
	return needs + o.who("has", "have") + atMost + free + " free"
}

// resourceDetails tells how the request came about, and who has the room on the node that has most left.
func resourceDetails(p *problem.Problem, o Obstacle) (details []string) {
	name := o.Resource
	if name == v1.ResourcePods {
		return nil
	}
	if sidecars, init := sidecarsBeforeInit(&p.Pod.Spec, name); init != nil {
		var parts []string
		for _, c := range sidecars {
			parts = append(parts, fmt.Sprintf("%s (%s)", c.Name, c.Resources.Requests.Name(name, "")))
		}
		details = append(details, fmt.Sprintf("sidecar %s %s before init container %s (%s), so their requests add up",
			phrase.Some(parts), phrase.Agree(len(parts), "starts", "start"), init.Name, init.Resources.Requests.Name(name, "")))
	}
	if origin, ok := requestOrigin(p, name); ok && origin.From == admission.SourceLimit {
		details = append(details, overriddenDefault(p, name)...)
	}
	roomiest, largest := extremes(o)
	if shortageOn(largest).Allocatable.IsZero() {
		return append(details, idleDevices(p, name)...)
	}
	if held := holdersOf(p, name, roomiest.Node); held != "" && shortageOn(largest).Kind != engine.NodeTooSmall {
		b := shortageOn(roomiest)
		details = append(details, fmt.Sprintf("on %s, which has %s %s in all, most of what is taken goes to %s",
			p.Nodes.Short(roomiest.Node), engine.Rounded(name, b.Allocatable, o.Needs), name, held))
	}
	return details
}

// needsClause gives the pod's request, and in a few words how it came about if the manifest does not show that.
func needsClause(p *problem.Problem, name v1.ResourceName, amount string) string {
	needs := fmt.Sprintf("the pod needs %s %s", amount, name)
	if _, init := sidecarsBeforeInit(&p.Pod.Spec, name); init != nil {
		return needs + " while init container " + init.Name + " runs beside a sidecar"
	}
	if origin, ok := requestOrigin(p, name); ok {
		switch origin.From {
		case admission.SourceLimit:
			return needs + " (a limit became its request)"
		case admission.SourceRuntimeClass:
			return needs + " (with the overhead of RuntimeClass " + origin.Name + ")"
		}
		if origin.Name == "" {
			return needs + " (from a LimitRange as it once stood)"
		}
		return needs + " (from LimitRange " + origin.Name + ")"
	}
	for _, c := range p.Pod.Spec.InitContainers {
		if request := c.Resources.Requests[name]; !kube.IsSidecar(&c) && request.Equal(podspec.Requests(&p.Pod.Spec)[name]) {
			return fmt.Sprintf("%s for its init container %s", needs, c.Name)
		}
	}
	return needs
}

func requestOrigin(p *problem.Problem, name v1.ResourceName) (admission.Origin, bool) {
	for _, origin := range p.AdmissionOrigins() {
		if origin.Resource == name && origin.Field != admission.FieldLimit {
			return origin, true
		}
	}
	return admission.Origin{}, false
}

// overriddenDefault names the default request that a container with only a limit does not get.
func overriddenDefault(p *problem.Problem, name v1.ResourceName) []string {
	for _, bounds := range lookup.List[*v1.LimitRange](p.Cluster, p.Pod.Namespace) {
		for _, item := range bounds.Spec.Limits {
			if amount, has := item.DefaultRequest[name]; has && amount.Cmp(podspec.Requests(&p.Pod.Spec)[name]) < 0 {
				return []string{fmt.Sprintf("a container that states only a limit does not get the default request of LimitRange %s, which is %s", bounds.Name, &amount)}
			}
		}
	}
	return nil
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
			return fmt.Sprintf("the old revision's pods of %s each", each)
		case len(group) > 1:
			return fmt.Sprintf("%s of %s each", phrase.Count(len(group), w.Name+" pod"), each)
		}
		return fmt.Sprintf("%s (%s %s)", namePods(p, group), each, name)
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
	return fmt.Sprintf("all %d pod slots of %s are taken", slots, o.whereWithin())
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
	if largest == 0 {
		candidates = append(candidates, useRelatedResources(p, b.Resource)...)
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
