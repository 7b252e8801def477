// Package deployment plays the Deployment controller, which rolls pods from one ReplicaSet to the next.
package deployment

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// The annotations in which a ReplicaSet keeps the sizes that its Deployment had when it was last scaled.
const (
	desiredAnnotation     = "deployment.kubernetes.io/desired-replicas"
	maxReplicasAnnotation = "deployment.kubernetes.io/max-replicas"
)

type controller struct {
	store     *store.Store
	workloads *workload.Controllers

	hashes      store.OwnerCache[func() string] // of a new Deployment's template
	comparisons store.OwnerCache[comparison]    // by ReplicaSet
}

// A comparison says whether a ReplicaSet has the template of one version of its Deployment.
type comparison struct {
	with     *appsv1.Deployment
	upToDate bool
}

// New returns the controller.
func New(workloads *workload.Controllers) workload.Controller {
	s := workloads.Store
	c := &controller{s, workloads, store.NewOwnerCache[func() string](s), store.NewOwnerCache[comparison](s)}
	return workload.Controller{
		Kinds: []*kinds.Kind{kinds.Deployment}, OwnsReplicaSets: true,
		Sync: c.sync, WithStatus: c.withStatus, Stalled: c.stalled, Prepare: c.hashAhead,
	}
}

// A rollout is a Deployment with its ReplicaSets, for the length of one sync.
type rollout struct {
	*controller
	owner      *store.Owner
	deployment *appsv1.Deployment
	current    *store.Owner   // has the Deployment's template; nil if none does
	old        []*store.Owner // oldest first

	replicas, maxSurge, maxUnavailable int
}

func (c *controller) rolloutOf(o *store.Owner) *rollout {
	d := o.Object.(*appsv1.Deployment)
	r := &rollout{controller: c, owner: o, deployment: d, replicas: o.Replicas()}
	for _, set := range slices.SortedFunc(slices.Values(o.Children), workload.ReplicaSetsByAge) {
		known := c.comparisons[set]
		if known.with != d {
			known = comparison{d, workload.SameTemplate(&d.Spec.Template, set.Spec().Template)}
			c.comparisons[set] = known
		}
		if r.current == nil && known.upToDate {
			r.current = set
		} else {
			r.old = append(r.old, set)
		}
	}
	if limits := d.Spec.Strategy.RollingUpdate; limits != nil && !r.recreates() {
		r.maxSurge = kube.Scaled(limits.MaxSurge, r.replicas, kube.RoundUp)
		r.maxUnavailable = kube.Scaled(limits.MaxUnavailable, r.replicas, kube.RoundDown)
		if r.maxSurge == 0 && r.maxUnavailable == 0 {
			r.maxUnavailable = 1
		}
		r.maxUnavailable = min(r.maxUnavailable, r.replicas)
	}
	return r
}

func (c *controller) sync(o *store.Owner) {
	r := c.rolloutOf(o)
	d := r.deployment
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
	if d.Spec.Paused || r.current != nil && r.current.Available == r.replicas && store.Sum(r.old, setSize) == 0 {
		r.trimHistory()
	}
}

func (r *rollout) recreates() bool {
	return r.deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

// sets returns all the ReplicaSets, the current one last.
func (r *rollout) sets() []*store.Owner {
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
	if store.Sum(r.old, func(set *store.Owner) int { return set.Active + set.Terminating }) == 0 {
		r.scaleCurrent(r.replicas)
	}
}

func (r *rollout) roll() {
	size := 0
	if r.current != nil {
		size = setSize(r.current)
	}
	room := r.replicas + r.maxSurge - store.Sum(r.sets(), setSize)
	if r.scaleCurrent(min(size+max(room, 0), r.replicas)); r.current == nil {
		return
	}

	// Old pods go only as far as available new ones make up for them: the other new ones may never start.
	floor := r.replicas - r.maxUnavailable
	allowance := store.Sum(r.old, setSize) + r.current.Available - floor
	if allowance <= 0 {
		return
	}
	for _, set := range r.old {
		allowance -= r.shrink(set, min(allowance, setSize(set)-set.Available))
	}
	surplus := store.Sum(r.sets(), func(set *store.Owner) int { return set.Available }) - floor
	for _, set := range r.old {
		surplus -= r.shrink(set, min(surplus, setSize(set)))
	}
}

func (r *rollout) shrink(set *store.Owner, by int) int {
	if by <= 0 {
		return 0
	}
	r.scale(set, setSize(set)-by)
	return by
}

// scale sets the size of a ReplicaSet, and lets its controller act at once.
func (r *rollout) scale(set *store.Owner, size int) {
	desired, _ := workload.NumberAnnotation(set, desiredAnnotation)
	most, _ := workload.NumberAnnotation(set, maxReplicasAnnotation)
	noted := desired == r.replicas && most == r.replicas+r.maxSurge
	if size == setSize(set) && (noted || size == 0) {
		return
	}
	obj := store.Copy(set.Object.(*appsv1.ReplicaSet))
	obj.Spec.Replicas = ptr.To(int32(size))
	obj.Generation++
	if !noted {
		obj.Annotations = r.withSizes(obj.Annotations)
	}
	r.store.PutScaled(obj)
	r.workloads.SyncOwner(set)
}

func (r *rollout) withSizes(annotations map[string]string) map[string]string {
	return store.With(annotations, desiredAnnotation, strconv.Itoa(r.replicas), maxReplicasAnnotation, strconv.Itoa(r.replicas+r.maxSurge))
}
