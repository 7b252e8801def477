package diagnose

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

func (t *trouble) resourceClause(o obstacle) string {
	name := o.Resource
	if name == v1.ResourcePods {
		return t.slotsClause(o)
	}
	shortage := func(m *miss) *engine.Blocker { return m.first(engine.NodeTooSmall, engine.TooLittleFree) }
	size := func(m *miss) int64 {
		return amountOf(name, get[*v1.Node](t.cluster, "", m.node).Status.Allocatable[name])
	}
	roomiest, largest, alike := o.nodes[0], o.nodes[0], true
	for _, m := range o.nodes {
		if shortage(m).Free.Cmp(shortage(roomiest).Free) > 0 {
			roomiest = m
		}
		if size(m) > size(largest) {
			largest = m
		}
		alike = alike && engine.Rounded(name, shortage(m).Free, o.Needs) == engine.Rounded(name, o.Free, o.Needs)
	}
	needs := t.needsClause(name, o.Needs.String())
	free := engine.Rounded(name, shortage(roomiest).Free, o.Needs)
	total := func(m *miss) string { return engine.Rounded(name, *quantityOf(name, size(m)), o.Needs) }
	switch held := t.holdersOf(name, roomiest.node); {
	case size(largest) == 0 && o.everywhere:
		return needs + " and no node has any"
	case size(largest) == 0:
		return fmt.Sprintf("%s and %s none", needs, o.who("has", "have"))
	case shortage(largest).Kind == engine.NodeTooSmall && o.everywhere:
		return fmt.Sprintf("%s and no node has more than %s", needs, total(largest))
	case shortage(largest).Kind == engine.NodeTooSmall:
		return fmt.Sprintf("%s and %s at most %s in all", needs, o.who("has", "have"), total(largest))
	case len(o.nodes) == 1:
		return fmt.Sprintf("%s but %s has %s of its %s free%s", needs, roomiest.node, only(free), total(roomiest), held)
	case alike:
		return fmt.Sprintf("%s but %s %s free%s", needs, o.who("has", "each have"), only(free), held)
	case o.everywhere:
		return fmt.Sprintf("%s but no node has more than %s free (%s, of its %s%s)", needs, free, roomiest.node, total(roomiest), held)
	default:
		return fmt.Sprintf("%s but %s at most %s free (%s, of its %s%s)", needs, o.who("has", "have"), free, roomiest.node, total(roomiest), held)
	}
}

func only(amount string) string {
	if amount == "0" {
		return "none"
	}
	return "only " + amount
}

// needsClause gives the pod's request, and how it came about if the manifest does not show that.
func (t *trouble) needsClause(name v1.ResourceName, amount string) string {
	needs := fmt.Sprintf("the pod needs %s %s", amount, name)
	if sidecars, init := sidecarsBeforeInit(&t.pod.Spec, name); init != nil {
		var parts []string
		for _, c := range sidecars {
			parts = append(parts, fmt.Sprintf("%s (%s %s)", c.Name, c.Resources.Requests.Name(name, ""), name))
		}
		return fmt.Sprintf("sidecar %s %s before init container %s (%s), so %s",
			some(parts), agree(len(parts), "starts", "start"), init.Name, init.Resources.Requests.Name(name, ""), needs)
	}
	for _, origin := range t.admissionOrigins() {
		if origin.Resource != name || origin.Field == admission.FieldLimit {
			continue
		}
		if origin.Source == admission.FromLimit {
			return origin.Detail + t.overriddenDefault(name) + ", so " + needs
		}
		return origin.Detail + ", so " + needs
	}
	for _, c := range t.pod.Spec.InitContainers {
		if request := c.Resources.Requests[name]; !isSidecar(c) && request.Equal(requestsOf(&t.pod.Spec)[name]) {
			return fmt.Sprintf("%s for its init container %s", needs, c.Name)
		}
	}
	return needs
}

// overriddenDefault names the default request that a container with only a limit does not get.
func (t *trouble) overriddenDefault(name v1.ResourceName) string {
	for _, bounds := range list[*v1.LimitRange](t.cluster, t.pod.Namespace) {
		for _, item := range bounds.Spec.Limits {
			if amount, has := item.DefaultRequest[name]; has && amount.Cmp(requestsOf(&t.pod.Spec)[name]) < 0 {
				return fmt.Sprintf(" in place of the %s of LimitRange %s", &amount, bounds.Name)
			}
		}
	}
	return ""
}

// holdersOf names the workload that holds most of a resource on a node, if one does.
func (t *trouble) holdersOf(name v1.ResourceName, node string) string {
	holds := func(pods []*v1.Pod) (sum int64) {
		for _, pod := range pods {
			sum += amountOf(name, requestsOf(&pod.Spec)[name])
		}
		return sum
	}
	pods := filter(t.cluster.PodsOn(node), func(p *v1.Pod) bool { return !kube.IsFinished(p) && p != t.pod })
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return kube.RefOf(a).Compare(kube.RefOf(b)) })
	for _, group := range groupBy(pods, func(p *v1.Pod) string { return fmt.Sprint(t.workloadOf(p).Ref, revisionOf(p)) }) {
		if 2*holds(group) <= holds(pods) {
			continue
		}
		each := quantityOf(name, holds(group[:1]))
		who := strings.TrimPrefix(t.namePods(group), "a ")
		switch w := t.workloadOf(group[0]); {
		case t.isPredecessor(group[0]):
			return fmt.Sprintf(" beside the old revision's %s pods", each)
		case len(group) > 1:
			return fmt.Sprintf(" beside %s of %s each", count(len(group), w.Name+" pod"), each)
		case strings.HasPrefix(who, "pod ") || strings.HasPrefix(who, "another "):
			return fmt.Sprintf(" beside %s (%s)", who, each)
		}
		return fmt.Sprintf(" beside a %s (%s)", who, each)
	}
	return ""
}

func (t *trouble) slotsClause(o obstacle) string {
	var slots int64
	for _, m := range o.nodes {
		slots += get[*v1.Node](t.cluster, "", m.node).Status.Allocatable.Pods().Value()
	}
	if o.everywhere {
		counts := t.cluster.Counts()
		return fmt.Sprintf("the nodes have %d pod slots for %d pods", slots, counts.Running+counts.Waiting+counts.Terminating+counts.Unreachable)
	}
	return fmt.Sprintf("all %d pod slots of %s are taken", slots, o.where())
}
