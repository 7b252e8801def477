package daemonset

import (
	"cmp"
	"slices"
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

	slots map[string]*slot // by the node's name
	stale []*slot

	desired, disrupted int
	urgent             index.Ordered[string] // nodes with a missing or a surplus pod
	replaceable        index.Ordered[string] // nodes with an outdated one
}

// A slot is a DaemonSet's place on one node, which need not exist.
type slot struct {
	node  string
	pods  []*store.Pod // those that are on the node or pinned to it, oldest first
	stale bool
	nodeState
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
		slots:    map[string]*slot{},
		urgent:   index.NewOrdered(strings.Compare), replaceable: index.NewOrdered(strings.Compare),
	}
	if limits := obj.Spec.UpdateStrategy.RollingUpdate; ds.rolling && limits != nil {
		ds.surges = kube.Scaled(limits.MaxSurge, 1, kube.RoundUp) > 0
	}
	generation := cmp.Or(obj.Annotations[appsv1.DeprecatedTemplateGeneration], strconv.FormatInt(obj.Generation, 10))
	ds.template.Labels = store.With(ds.template.Labels, workload.RevisionLabel, latest, generationLabel, generation)
	ds.template.Spec.Tolerations = Tolerations(spec)
	return ds
}

// touch marks a node's slot as stale, and returns it.
func (ds *daemonSet) touch(node string) *slot {
	at := ds.slots[node]
	if at == nil {
		at = &slot{node: node}
		ds.slots[node] = at
	}
	if !at.stale {
		at.stale, ds.stale = true, append(ds.stale, at)
	}
	return at
}

func (ds *daemonSet) link(p *store.Pod, in bool) {
	at := ds.touch(TargetNode(p.Object))
	if in {
		i, _ := slices.BinarySearchFunc(at.pods, p, store.ByOrder)
		at.pods = slices.Insert(at.pods, i, p)
	} else {
		at.pods = slices.DeleteFunc(at.pods, func(other *store.Pod) bool { return other == p })
	}
}

// refresh brings the stale states up to date.
func (ds *daemonSet) refresh(s *store.Store) {
	for _, at := range ds.stale {
		old, now := at.nodeState, ds.stateOf(s.Node(at.node), at.pods)
		at.nodeState, at.stale = now, false
		ds.desired += index.One(now.desired) - index.One(old.desired)
		ds.disrupted += index.One(now.disrupted) - index.One(old.disrupted)
		if now.isUrgent() != old.isUrgent() {
			ds.urgent.Include(at.node, now.isUrgent())
		}
		if now.isReplaceable() != old.isReplaceable() {
			ds.replaceable.Include(at.node, now.isReplaceable())
		}
	}
	ds.stale = ds.stale[:0]
}

func (state *nodeState) isUrgent() bool      { return state.missing || len(state.surplus) > 0 }
func (state *nodeState) isReplaceable() bool { return state.outdated != nil }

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
		role := &current
		if p.Object.Labels[workload.RevisionLabel] != ds.latest {
			role = &outdated
		}
		switch {
		case p.Object.DeletionTimestamp != nil:
			leaving = leaving || p.Is(store.Terminating)
		case p.Node != nil && p.Node.Object == nil: // left to the pod garbage collector
		case !mayStay || p.Is(store.Finished) || *role != nil || !ds.surges && cmp.Or(current, outdated) != nil:
			state.surplus = append(state.surplus, p)
		default:
			*role = p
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
