package daemonset

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// A daemonSet is how one stands on each node. The states of the stale nodes are out of date until
// the next refresh. The counts and the ordered sets sum up the states.
type daemonSet struct {
	template        *v1.PodTemplateSpec // with the tolerations that every daemon gets
	affinity        nodeaffinity.RequiredNodeAffinity
	latest          string
	rolling, surges bool

	pods   index.Sets[string, *store.Pod] // by the node that each is for
	states map[string]nodeState
	stale  index.Set[string]

	desired, disrupted int
	urgent             index.Ordered[string] // nodes with a missing or a surplus pod
	replaceable        index.Ordered[string] // nodes with an outdated one
}

// A nodeState is how a DaemonSet stands on one node.
type nodeState struct {
	desired   bool
	disrupted bool         // counts against maxUnavailable, or against maxSurge if the set surges
	missing   bool         // needs a pod, whatever those limits say
	surplus   []*store.Pod // must go, likewise
	outdated  *store.Pod   // may be replaced within the limits
}

func newDaemonSet(obj *appsv1.DaemonSet, latest string) *daemonSet {
	spec := &obj.Spec.Template.Spec
	ds := &daemonSet{
		template: store.Copy(&obj.Spec.Template),
		affinity: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity),
		latest:   latest,
		rolling:  obj.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType,
		pods:     index.Sets[string, *store.Pod]{}, states: map[string]nodeState{}, stale: index.Set[string]{},
		urgent: index.NewOrdered(strings.Compare), replaceable: index.NewOrdered(strings.Compare),
	}
	if limits := obj.Spec.UpdateStrategy.RollingUpdate; ds.rolling && limits != nil {
		ds.surges = kube.Scaled(limits.MaxSurge, 1, kube.RoundUp) > 0
	}
	generation := cmp.Or(obj.Annotations[appsv1.DeprecatedTemplateGeneration], strconv.FormatInt(obj.Generation, 10))
	ds.template.Labels = store.With(ds.template.Labels, workload.RevisionLabel, latest, generationLabel, generation)
	ds.template.Spec.Tolerations = daemonTolerations(spec)
	return ds
}

func (ds *daemonSet) link(p *store.Pod, in bool) {
	name := TargetNode(p.Object)
	ds.pods.Include(name, p, in)
	ds.stale.Include(name, true)
}

// refresh brings the stale states up to date.
func (ds *daemonSet) refresh(s *store.Store) {
	if len(ds.stale) == 0 {
		return
	}
	for name := range ds.stale {
		old, now := ds.states[name], ds.stateOf(s.Node(name), ds.pods[name].Sorted(store.ByOrder))
		ds.states[name] = now
		ds.desired += index.One(now.desired) - index.One(old.desired)
		ds.disrupted += index.One(now.disrupted) - index.One(old.disrupted)
		ds.urgent.Include(name, now.missing || len(now.surplus) > 0)
		ds.replaceable.Include(name, now.outdated != nil)
	}
	ds.stale = index.Set[string]{}
}

// stateOf decides what a node needs, given the set's pods for it, oldest first.
func (ds *daemonSet) stateOf(n *store.Node, pods []*store.Pod) nodeState {
	var state nodeState
	mayStay := false
	if n.Exists() {
		state.desired, mayStay = ShouldRun(&ds.template.Spec, ds.affinity, n.Object)
	}
	var current, outdated *store.Pod
	leaving := false
	for _, p := range pods {
		slot := &current
		if p.Object.Labels[workload.RevisionLabel] != ds.latest {
			slot = &outdated
		}
		switch {
		case p.Object.DeletionTimestamp != nil:
			leaving = leaving || p.Is(store.Terminating)
		case p.Node != nil && p.Node.Object == nil: // left to the pod garbage collector
		case !mayStay || p.Is(store.Finished) || *slot != nil || !ds.surges && cmp.Or(current, outdated) != nil:
			state.surplus = append(state.surplus, p)
		default:
			*slot = p
		}
	}
	if ds.surges {
		state.planSurge(current, outdated)
	} else {
		state.planReplacement(current, outdated, leaving, ds.rolling)
	}
	return state
}

// planReplacement is for a set that removes a node's old pod before it makes the new one.
func (state *nodeState) planReplacement(current, outdated *store.Pod, leaving, rolling bool) {
	switch p := cmp.Or(current, outdated); {
	case p == nil:
		state.missing, state.disrupted = state.desired && !leaving, state.desired || leaving
	case p == current || !rolling:
		state.disrupted = !p.Is(store.Available)
	case p.Is(store.Available):
		state.outdated = p
	default:
		state.surplus, state.disrupted = append(state.surplus, p), true
	}
}

// planSurge is for a set that starts a node's new pod beside the old one.
func (state *nodeState) planSurge(current, outdated *store.Pod) {
	switch {
	case outdated == nil:
		state.missing = state.desired && current == nil
	case current != nil && outdated.Is(store.Ready) && !current.Is(store.Available):
		state.disrupted = true
	case current != nil || !state.desired:
		state.surplus = append(state.surplus, outdated)
	case outdated.Is(store.Available):
		state.outdated = outdated
	default:
		state.missing = true
	}
}
