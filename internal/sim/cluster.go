package sim

import (
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/sim/scheduling"
	"github.com/berth-sched/berth/internal/sim/store"
)

// The limits of a simulation.
const (
	// MaxPods is the most pods that a cluster may hold, and that its workloads may ask for together.
	MaxPods = store.MaxPods
	// MaxEvents is the most changes to objects that the inputs, or one step, may cause.
	MaxEvents = 50_000_000
)

// Options configure a Cluster.
type Options struct {
	Engine engine.Options
	// NodeTypes are the nodes that can be bought.
	NodeTypes nodetype.Catalog
	// Groups are the nodes that cluster-autoscaler grows.
	Groups []nodepools.Group
	// HasAllNodes means that a node which the inputs lack has been deleted. Otherwise they may merely leave it out.
	HasAllNodes bool
	// FixedNodes keeps every autoscaler from adding nodes.
	FixedNodes bool
	// Progress, if set, is called now and then with the number of decisions made so far.
	Progress func(decisions int)
	// BeforeBind, if set, is told of each node that the scheduler chooses.
	BeforeBind scheduling.BeforeBind
}

// A Cluster is a simulated cluster. It is not safe for concurrent use.
type Cluster struct {
	stored
	actors
	// act lets the actors take turns until none has anything to do at this instant.
	act     func()
	changes *changeTracker
	// These never change.
	nodeTypes   nodetype.Catalog
	hasAllNodes bool
	// listedAutoscalers are set by Load.
	listedAutoscalers []*kinds.Kind

	// Changed through the journal.
	refusedSteps     []Finding
	refusedPods      map[store.Key]*refusedPod
	droppedResources map[kube.Ref]*v1.ResourceRequirements
}

// New returns an empty cluster.
func New(opts Options) *Cluster {
	c := &Cluster{
		stored:      stored{store.New(engine.New(opts.Engine), store.Limits{MaxEvents: MaxEvents, Progress: opts.Progress})},
		changes:     &changeTracker{},
		nodeTypes:   opts.NodeTypes,
		hasAllNodes: opts.HasAllNodes,
		refusedPods: map[store.Key]*refusedPod{},

		droppedResources: map[kube.Ref]*v1.ResourceRequirements{},
	}
	c.act = c.withAutoscalers(c.untilQuiet(c.startActors(opts)...))
	c.store.WatchPods(c.changes.podChanged)
	c.budgets.Broken = c.changes.budgetBroken
	return c
}

// Kubernetes returns the release that the cluster plays.
func (c *Cluster) Kubernetes() release.Release { return c.store.Engine.Kubernetes() }

// NodeTypes returns the nodes that can be bought.
func (c *Cluster) NodeTypes() nodetype.Catalog { return c.nodeTypes }

// Admission returns the cluster's admission chain, on the same terms as Engine.
func (c *Cluster) Admission() *admission.Chain { return c.store.Admission }

// Elapsed returns the virtual time since the inputs were applied.
func (c *Cluster) Elapsed() time.Duration { return c.store.Elapsed() }

// Checkpoint marks the present state, which must be settled: the last step returned no error.
// It costs nothing. Checkpoints nest.
func (c *Cluster) Checkpoint() Checkpoint { return c.store.Checkpoint() }

// Rollback undoes everything since the checkpoint, in time proportional to what changed, even if
// a step was cut short. The same steps then have the same results as they would have had at first.
// The checkpoint stays valid, and later ones do not. Engine handles of pods that were deleted
// in between are stale, and slices that Decisions returned in between will be overwritten.
func (c *Cluster) Rollback(to Checkpoint) { c.store.Rollback(to) }

// Objects yields the cluster as an API server would list it, by kind, namespace and name. The
// controllers keep counts and not statuses, so those are written here.
func (c *Cluster) Objects() iter.Seq[kinds.Object] {
	return func(yield func(kinds.Object) bool) {
		for _, kind := range kinds.All {
			for _, obj := range c.List(kind, "") {
				if !yield(c.WithStatus(obj)) {
					return
				}
			}
		}
	}
}

// Listed returns the recent kinds and autoscalers of which Objects has every object. Of the others, the input may have left some out.
func (c *Cluster) Listed() []*kinds.Kind {
	return slices.Concat(c.resourceClaims.Listed(), c.listedAutoscalers)
}

// WithStatus returns a stored object, or a copy of it, with the status that its controller would write.
func (c *Cluster) WithStatus(obj kinds.Object) kinds.Object {
	if obj.GetDeletionTimestamp() != nil {
		return obj
	}
	switch obj := obj.(type) {
	case *v1.Pod:
		return c.scheduler.WithStatus(c.store.PodOf(obj))
	case *v1.ResourceQuota:
		obj = store.Copy(obj)
		obj.Status = c.store.Admission.QuotaStatus(obj)
		return obj
	}
	if kinds.Of(obj).IsWorkload() {
		o := c.store.OwnerOf(obj)
		return c.workloads.Of(o).WithStatus(o)
	}
	return obj
}
