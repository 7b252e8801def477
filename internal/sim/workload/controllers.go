// Package workload is what the controllers of all kinds of workload share: their queue, adoption,
// making pods from a template, choosing pods to scale down, and ControllerRevisions.
//
// A kind's own package gives it a [Controller].
package workload

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Controller plays one or more kinds of workload. Its functions are given only owners whose objects
// the cluster holds, unless they say otherwise.
type Controller struct {
	Kinds []*kinds.Kind
	// Sync takes a workload as far towards its spec as it can go at this instant.
	Sync func(*store.Owner)
	// WithStatus returns a copy of the workload with the status that its controller would write.
	WithStatus func(*store.Owner) kinds.Object

	// The rest may be left out.

	// Stalled says what a settled workload still waits for, if it is not where its spec would have it.
	Stalled func(*store.Owner) store.Finding
	// Replicas is for a kind whose spec asks for pods in another way than spec.replicas.
	Replicas func(kinds.Object) int
	// Wanted is for a kind whose spec alone does not say how many pods it should have.
	Wanted func(*store.Owner) int
	// Revisions is for a kind that keeps its templates in ControllerRevisions.
	Revisions *RevisionNaming
	// Adopts is for a kind that controls only the pods of certain names.
	Adopts func(o *store.Owner, podName string) bool
	// AwaitsTermination reports whether a pod must be gone before it is replaced. The object may be nil.
	AwaitsTermination func(*store.Owner) bool
	// Prepare may start work in the background for the owners, of any kind, that are about to be synced.
	Prepare func([]*store.Owner) (wait func())
	// OwnsReplicaSets means that the workload controls ReplicaSets and not pods.
	OwnsReplicaSets bool
	// PerNode means that each pod belongs to its node, and is not missed elsewhere.
	PerNode bool
}

// A StandIn acts for the owners that are absent from the input.
type StandIn interface {
	// Sync replaces the pods that an absent owner has lost.
	Sync(*store.Owner)
	// Replicas returns the size that an absent owner is taken to have.
	Replicas(*store.Owner) int
}

// Webhooks stand for whatever changes or refuses new pods in the real cluster, and is not played.
type Webhooks interface {
	// Mutate returns the spec with which the pods of one of an owner's templates reach admission.
	Mutate(o *store.Owner, template *v1.PodTemplateSpec) *v1.PodSpec
	// Validate is asked about each pod of an owner that admission has let through.
	Validate(o *store.Owner) error
}

// Controllers is the actor that syncs workloads. They share one queue, so that they act in the
// order in which they were given, whatever their kinds.
type Controllers struct {
	Store    *store.Store
	StandIn  StandIn
	Webhooks Webhooks

	all    []*Controller
	byKind map[string]*Controller
	queue  *store.Queue[*store.Owner]
	asked  int // replicas that all workloads ask for

	adoption
	creation
	revisions store.OwnerCache[*Revisions]
	scaleDown store.OwnerCache[*scaleDownOrder]
}

// New starts the controllers that these functions make.
func New(s *store.Store, makers ...func(*Controllers) Controller) *Controllers {
	c := &Controllers{
		Store: s, byKind: map[string]*Controller{}, queue: store.NewQueue(s, store.OwnersByOrder),
		revisions: store.NewOwnerCache[*Revisions](s), scaleDown: store.NewOwnerCache[*scaleDownOrder](s),
	}
	c.startAdoption()
	c.startCreation()
	s.IndexPods(c.rankPod)
	s.WatchPods(c.podChanged)
	s.AddFinder(c)
	for _, newController := range makers {
		controller := new(newController(c))
		c.all = append(c.all, controller)
		for _, kind := range controller.Kinds {
			c.byKind[kind.Name] = controller
			s.IndexKind(kind, c.linkWorkload)
			s.WatchKind(kind, c.workloadChanged)
		}
	}
	return c
}

var noController Controller

// Of returns the controller of an owner's kind, or an empty one for a kind that is not played.
func (c *Controllers) Of(o *store.Owner) *Controller {
	return cmp.Or(c.byKind[o.Ref.Kind], &noController)
}

func (c *Controllers) linkWorkload(obj kinds.Object, in bool) {
	o := c.Store.OwnerOf(obj)
	isRoot := store.ParentRef(obj) == nil
	if isRoot {
		c.asked += index.Sign(in) * c.replicas(o, obj)
	}
	if isRoot && kinds.Of(obj) == kinds.ReplicaSet {
		c.orphanSets.Include(o.Ref.Namespace, o, in)
	}
	c.adopters.Include(o.Ref.Namespace, kinds.SpecOf(obj).Selector, o, in)
}

func (c *Controllers) workloadChanged(old, updated kinds.Object) {
	c.Enqueue(c.Store.OwnerOf(cmp.Or(updated, old)))
	if ref := store.ParentRef(old); ref != nil {
		c.Enqueue(c.Store.Owner(ref.UID))
	}
	if c.asked > store.MaxPods {
		c.Store.Stop(&store.LimitError{What: "replicas in all", Limit: store.MaxPods})
	}
}

func (c *Controllers) podChanged(p, was *store.Pod) {
	if p.Owner != nil {
		c.Enqueue(p.Owner)
	}
	if was.Owner != nil && was.Owner != p.Owner {
		c.Enqueue(was.Owner)
	}
}

// Enqueue has an owner synced in this actor's next turn.
func (c *Controllers) Enqueue(o *store.Owner) { c.queue.Add(o) }

// Busy reports whether any owner is queued.
func (c *Controllers) Busy() bool { return c.queue.Len() > 0 }

// Sync syncs each queued owner once.
func (c *Controllers) Sync() {
	for _, p := range c.mismatched.Take() {
		c.reconsiderOwner(p)
	}
	c.retryCreation()
	owners := c.queue.Take()
	if len(owners) == 0 {
		return
	}
	var waits []func()
	for _, controller := range c.all {
		if controller.Prepare != nil {
			waits = append(waits, controller.Prepare(owners))
		}
	}
	for _, o := range owners {
		if c.Store.Err() == nil {
			c.SyncOwner(o)
		}
	}
	for _, wait := range waits {
		wait()
	}
}

// SyncOwner syncs one owner at once.
func (c *Controllers) SyncOwner(o *store.Owner) {
	store.DeleteKey(c.Store, c.refused, o)
	store.DeleteKey(c.Store, c.halted, o)
	switch {
	case !o.Seen:
		c.StandIn.Sync(o)
	case o.Object != nil && o.Object.GetDeletionTimestamp() == nil:
		c.adoptOrphans(o)
		c.Of(o).Sync(o)
		if parent := o.Parent; parent != nil && parent.Object != nil && c.Of(parent).OwnsReplicaSets {
			c.Enqueue(parent)
		}
	}
}

// replicas returns how many pods one version of an owner's spec asks for.
func (c *Controllers) replicas(o *store.Owner, obj kinds.Object) int {
	if count := c.Of(o).Replicas; count != nil && obj != nil {
		return count(obj)
	}
	return store.Replicas(obj)
}

// Scale returns the size that an owner's scale subresource shows.
func (c *Controllers) Scale(o *store.Owner) int {
	if o.Seen {
		return o.Replicas()
	}
	return c.StandIn.Replicas(o) + store.Sum(o.Children, (*store.Owner).Replicas)
}

// Wanted returns how many pods an owner should have.
func (c *Controllers) Wanted(o *store.Owner) int {
	switch controller := c.Of(o); {
	case o.Object == nil && controller.PerNode:
		return o.Running + o.Unstarted
	case o.Object != nil && controller.Wanted != nil:
		return controller.Wanted(o)
	}
	return c.Scale(o)
}
