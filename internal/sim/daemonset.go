package sim

import (
	"cmp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

const generationLabel = "pod-template-generation"

// coverage is how a DaemonSet stands on each node. The entries of nodes that are not stale are
// current, and the counts and sets are the sums of all entries.
type coverage struct {
	template        *v1.PodTemplateSpec // with the tolerations that every daemon gets
	affinity        nodeaffinity.RequiredNodeAffinity
	latest          string
	rolling, surges bool

	posts map[string]post
	stale set[string]

	desired, disturbed int
	urgent             orderedSet[string]
	replaceable        orderedSet[string]
}

// A post is how a DaemonSet stands on one node.
type post struct {
	desired   bool
	disturbed bool   // counts against maxUnavailable, or against maxSurge if the set surges
	vacant    bool   // needs a pod, whatever those limits say
	surplus   []*pod // must go, likewise
	outdated  *pod   // may be replaced within the limits
}

func (c *Cluster) syncDaemonSet(o *owner, ds *appsv1.DaemonSet) {
	v := c.coverageOf(o, ds)
	for _, name := range v.urgent.members() {
		if !c.tendPost(o, name, v.posts[name]) {
			break
		}
	}
	if !v.rolling {
		return
	}
	limits := cmp.Or(ds.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
	limit := limits.MaxUnavailable
	if v.surges {
		limit = limits.MaxSurge
	}
	for c.survey(o, v); v.disturbed < max(scaled(limit, v.desired, roundUp), 1); c.survey(o, v) {
		name, ok := v.replaceable.Min()
		switch {
		case !ok || c.err != nil:
			return
		case !v.surges:
			c.deletePod(v.posts[name].outdated, nil)
		case !c.addDaemon(o, name, nil):
			return
		}
	}
}

func (c *Cluster) tendPost(o *owner, nodeName string, at post) bool {
	if at.vacant {
		return c.addDaemon(o, nodeName, at.surplus)
	}
	for _, p := range at.surplus {
		c.deletePod(p, nil)
	}
	return true
}

// addDaemon makes the pod for a node, and then deletes those that it takes the place of.
func (c *Cluster) addDaemon(o *owner, nodeName string, replaced []*pod) bool {
	v := o.cache.coverage
	m := c.mouldFor(o, v.latest, func() *v1.PodTemplateSpec { return v.template })
	obj := c.cast(o, m, m.meta)
	if obj == nil {
		return false
	}
	obj.Spec.Affinity = pinTo(nodeName, obj.Spec.Affinity)
	for _, p := range replaced {
		c.deletePod(p, nil)
	}
	c.addPod(obj)
	return true
}

func (c *Cluster) coverageOf(o *owner, ds *appsv1.DaemonSet) *coverage {
	if o.cache.coverage == nil {
		v := &coverage{
			template: shallowCopy(&ds.Spec.Template),
			affinity: nodeaffinity.NewRequiredNodeAffinity(ds.Spec.Template.Spec.NodeSelector, ds.Spec.Template.Spec.Affinity),
			latest:   c.revisionsOf(o).latest,
			rolling:  ds.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType,
			posts:    map[string]post{}, stale: set[string]{},
			urgent: newOrderedSet(strings.Compare), replaceable: newOrderedSet(strings.Compare),
		}
		if limits := ds.Spec.UpdateStrategy.RollingUpdate; v.rolling && limits != nil {
			v.surges = scaled(limits.MaxSurge, 1, roundUp) > 0
		}
		generation := cmp.Or(ds.Annotations[appsv1.DeprecatedTemplateGeneration], strconv.FormatInt(ds.Generation, 10))
		v.template.Labels = with(v.template.Labels, revisionLabel, v.latest, generationLabel, generation)
		v.template.Spec.Tolerations = daemonTolerations(&ds.Spec.Template.Spec)
		for name := range c.nodes {
			v.touch(name)
		}
		for name := range o.onNode {
			v.touch(name)
		}
		o.cache.coverage = v
	}
	c.survey(o, o.cache.coverage)
	return o.cache.coverage
}

func (v *coverage) touch(nodeName string) {
	if v != nil {
		v.stale.include(nodeName, true)
	}
}

// survey brings the stale entries up to date.
func (c *Cluster) survey(o *owner, v *coverage) {
	if len(v.stale) == 0 {
		return
	}
	for name := range v.stale {
		old, now := v.posts[name], v.assess(c.nodes[name], o.onNode[name].sorted(byBirth))
		v.posts[name] = now
		v.desired += one(now.desired) - one(old.desired)
		v.disturbed += one(now.disturbed) - one(old.disturbed)
		v.urgent.include(name, now.vacant || len(now.surplus) > 0)
		v.replaceable.include(name, now.outdated != nil)
	}
	v.stale = set[string]{}
}

// assess decides what a node needs, given the set's pods for it, oldest first.
func (v *coverage) assess(n *node, pods []*pod) post {
	var at post
	mayStay := false
	if n != nil && n.obj != nil {
		at.desired, mayStay = v.suits(n.obj)
	}
	var current, outdated *pod
	leaving := false
	for _, p := range pods {
		slot := &current
		if p.obj.Labels[revisionLabel] != v.latest {
			slot = &outdated
		}
		switch {
		case p.obj.DeletionTimestamp != nil:
			leaving = leaving || p.is(terminating)
		case p.node != nil && p.node.obj == nil: // left to the pod garbage collector
		case !mayStay || p.is(finished) || *slot != nil || !v.surges && cmp.Or(current, outdated) != nil:
			at.surplus = append(at.surplus, p)
		default:
			*slot = p
		}
	}
	if v.surges {
		at.planSurge(current, outdated)
	} else {
		at.planReplacement(current, outdated, leaving, v.rolling)
	}
	return at
}

// planReplacement is for a set that removes a node's old pod before it makes the new one.
func (at *post) planReplacement(current, outdated *pod, leaving, rolling bool) {
	switch p := cmp.Or(current, outdated); {
	case p == nil:
		at.vacant, at.disturbed = at.desired && !leaving, at.desired || leaving
	case p == current || !rolling:
		at.disturbed = !p.is(available)
	case p.is(available):
		at.outdated = p
	default:
		at.surplus, at.disturbed = append(at.surplus, p), true
	}
}

// planSurge is for a set that starts a node's new pod beside the old one.
func (at *post) planSurge(current, outdated *pod) {
	switch {
	case outdated == nil:
		at.vacant = at.desired && current == nil
	case current != nil && outdated.is(ready) && !current.is(available):
		at.disturbed = true
	case current != nil || !at.desired:
		at.surplus = append(at.surplus, outdated)
	case outdated.is(available):
		at.outdated = outdated
	default:
		at.vacant = true
	}
}
