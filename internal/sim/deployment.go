package sim

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// The annotations that a Deployment keeps on its ReplicaSets.
const (
	revisionAnnotation    = "deployment.kubernetes.io/revision"
	desiredAnnotation     = "deployment.kubernetes.io/desired-replicas"
	maxReplicasAnnotation = "deployment.kubernetes.io/max-replicas"
)

const templateHashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// A rollout is a Deployment with its ReplicaSets, for the length of one sync.
type rollout struct {
	c          *Cluster
	owner      *owner
	deployment *appsv1.Deployment
	current    *owner   // has the Deployment's template; nil if none does
	old        []*owner // oldest first

	replicas, maxSurge, maxUnavailable int
}

func (c *Cluster) rolloutOf(o *owner, d *appsv1.Deployment) *rollout {
	r := &rollout{c: c, owner: o, deployment: d, replicas: replicasOf(d)}
	for _, set := range slices.SortedFunc(slices.Values(o.children), bySetAge) {
		if set.cache.comparedWith != d {
			set.cache.comparedWith, set.cache.upToDate = d, sameTemplate(&d.Spec.Template, kinds.PodTemplate(set.obj))
		}
		if r.current == nil && set.cache.upToDate {
			r.current = set
		} else {
			r.old = append(r.old, set)
		}
	}
	if limits := d.Spec.Strategy.RollingUpdate; limits != nil && !r.recreates() {
		r.maxSurge = scaled(limits.MaxSurge, r.replicas, roundUp)
		r.maxUnavailable = scaled(limits.MaxUnavailable, r.replicas, roundDown)
		if r.maxSurge == 0 && r.maxUnavailable == 0 {
			r.maxUnavailable = 1
		}
		r.maxUnavailable = min(r.maxUnavailable, r.replicas)
	}
	return r
}

func (c *Cluster) syncDeployment(o *owner, d *appsv1.Deployment) {
	r := c.rolloutOf(o, d)
	r.promoteCurrent()
	// A change of size is carried out first, even if the template changed with it.
	if d.Spec.Paused || r.resized() {
		r.resize()
	}
	switch {
	case d.Spec.Paused:
	case r.recreates():
		r.recreate()
	default:
		r.roll()
	}
	if d.Spec.Paused || r.current != nil && r.current.available == r.replicas && sumOf(r.old, setSize) == 0 {
		r.trimHistory()
	}
}

func (r *rollout) recreates() bool {
	return r.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

// sets returns all the ReplicaSets, the current one last.
func (r *rollout) sets() []*owner {
	if r.current == nil {
		return r.old
	}
	return append(slices.Clip(r.old), r.current)
}

func (r *rollout) recreate() {
	for _, set := range r.old {
		if setSize(set) > 0 {
			r.scale(set, 0)
		}
	}
	if sumOf(r.old, func(set *owner) int { return set.active + set.terminating }) == 0 {
		r.scaleCurrent(r.replicas)
	}
}

func (r *rollout) roll() {
	size := 0
	if r.current != nil {
		size = setSize(r.current)
	}
	room := r.replicas + r.maxSurge - sumOf(r.sets(), setSize)
	if r.scaleCurrent(min(size+max(room, 0), r.replicas)); r.current == nil {
		return
	}

	// New pods that are not available yet may never be, so they do not pay for removing old ones.
	floor := r.replicas - r.maxUnavailable
	allowance := sumOf(r.old, setSize) + r.current.available - floor
	if allowance <= 0 {
		return
	}
	for _, set := range r.old {
		allowance -= r.shrink(set, min(allowance, setSize(set)-set.available))
	}
	surplus := sumOf(r.sets(), func(set *owner) int { return set.available }) - floor
	for _, set := range r.old {
		surplus -= r.shrink(set, min(surplus, setSize(set)))
	}
}

func (r *rollout) shrink(set *owner, by int) int {
	if by <= 0 {
		return 0
	}
	r.scale(set, setSize(set)-by)
	return by
}

// scale sets the size of a ReplicaSet, and lets its controller act at once.
func (r *rollout) scale(set *owner, size int) {
	desired, _ := numberAnnotation(set, desiredAnnotation)
	most, _ := numberAnnotation(set, maxReplicasAnnotation)
	noted := desired == r.replicas && most == r.replicas+r.maxSurge
	if size == setSize(set) && (noted || size == 0) {
		return
	}
	obj := shallowCopy(set.obj.(*appsv1.ReplicaSet))
	obj.Spec.Replicas = ptr.To(int32(size))
	obj.Generation++
	if !noted {
		obj.Annotations = r.withSizes(obj.Annotations)
	}
	cache := set.cache // Nothing in it depends on the size.
	r.c.put(obj)
	set.cache = cache
	r.c.syncOwner(set)
}

func (r *rollout) withSizes(annotations map[string]string) map[string]string {
	return with(annotations, desiredAnnotation, strconv.Itoa(r.replicas), maxReplicasAnnotation, strconv.Itoa(r.replicas+r.maxSurge))
}

const roundUp, roundDown = true, false

// scaled resolves a count or a percentage of total. Validation has refused malformed ones.
func scaled(value *intstr.IntOrString, total int, up bool) int {
	if value == nil {
		return 0
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, total, up)
	return max(n, 0)
}
