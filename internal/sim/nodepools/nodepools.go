package nodepools

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/sim/daemonset"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/scheduling"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// Options are what the controller is given beside the store.
type Options struct {
	Types  nodetype.Catalog
	Groups []Group
	// Off makes it as if there were no pools.
	Off bool
	// MaxNodes is the most that a cluster may grow to.
	MaxNodes int

	Scheduler *scheduling.Scheduler
	Workloads *workload.Controllers
	// Launch creates a node, with storage drivers and devices like those of the node named model.
	Launch func(node *v1.Node, model string) error
}

// An AddedNode is one that a pool has added. Which nodes a real autoscaler buys may differ.
type AddedNode struct {
	Name string
	Pool Pool
	// Type names one that can be bought or, if LikeOwn is set, may name a node that stands for its like.
	Type, Zone string
	// LikeOwn means that the pool's types were taken from the nodes that it has.
	LikeOwn bool
	// Unlimited means that no limit bounds the number of such nodes.
	Unlimited bool
	Price     *nodetype.Price // nil if it is not known
	Step      int
}

// A Controller is the actor.
type Controller struct {
	Options
	store *store.Store

	// unlisted names a NodePool that only the nodes of a dump tell of, or is "".
	unlisted string

	// These are indexes.
	nodes, nodePools int
	used             usage

	// These change through the journal.
	seen        []*v1.Node // each node as it first came, but for those that a pool added
	added       []AddedNode
	perZone     map[string]int
	lastSerials map[string]int
	lost        []labels.Selector
	// abandoned has the workloads for which nodes were added in vain.
	abandoned map[store.Root]bool
	noted     map[store.Unjudged]bool

	catalog   *catalog
	launching bool
	// launched is the last batch, until its outcome is known. fresh has its nodes, until their DaemonSets' pods are bound.
	launched []*claim
	fresh    map[string]bool
	// answers hold for a settled cluster.
	answers map[*demand]*Answer
}

// New starts the controller.
func New(s *store.Store, opts Options) *Controller {
	c := &Controller{
		Options: opts, store: s, used: usage{},
		perZone: map[string]int{}, lastSerials: map[string]int{}, abandoned: map[store.Root]bool{}, noted: map[store.Unjudged]bool{},
	}
	if c.Off {
		c.Groups = nil
		return c
	}
	store.Index(s, func(node *v1.Node, in bool) {
		c.nodes += index.Sign(in)
		if pools := c.poolsOf(node); len(pools) > 0 {
			c.used.count(pools, capacityOf(node), in)
		}
	})
	s.WatchKind(kinds.Node, func(old, updated kinds.Object) {
		// A node that is labelled into a pool counts as new there.
		if node, ok := updated.(*v1.Node); ok && !c.launching && (old == nil || !slices.Equal(c.poolsOf(old.(*v1.Node)), c.poolsOf(node))) {
			store.Assign(s, &c.seen, append(c.seen, node))
		}
	})
	store.Index(s, func(_ *karpenter.NodePool, in bool) { c.nodePools += index.Sign(in) })
	store.Watch(s, c.noteDeletion)
	for _, kind := range []*kinds.Kind{kinds.NodePool, kinds.DaemonSet, kinds.LimitRange, kinds.RuntimeClass, kinds.StorageClass} {
		s.IndexChanges(kind, func(_, _ kinds.Object) { c.catalog = nil })
	}
	s.AfterRollback(func() {
		if c.launched, c.fresh, c.answers = nil, nil, nil; c.catalog != nil && c.catalog.seen > len(c.seen) {
			c.catalog = nil
		}
	})
	return c
}

// HasPools reports whether there is any autoscaler.
func (c *Controller) HasPools() bool { return c.nodePools+len(c.Groups) > 0 }

// Added returns the nodes that pools have added, in order. The caller must not change them.
func (c *Controller) Added() []AddedNode { return slices.Clip(c.added) }

// LoseDomain keeps every pool from adding nodes with these labels.
func (c *Controller) LoseDomain(domain labels.Selector) {
	store.Assign(c.store, &c.lost, append(c.lost, domain))
}

// Sync adds one batch of nodes, and reports whether it did. Every other actor must be quiet.
func (c *Controller) Sync() bool {
	c.answers = nil
	if c.noteUnlistedPool(); !c.HasPools() || c.store.Err() != nil {
		c.launched = nil
		return false
	}
	c.abandonIfFutile()
	if c.fillStaticPools() {
		return true
	}
	if waiting := c.waitingPods(); len(waiting) > 0 {
		c.launched = c.planBatch(waiting)
	}
	for _, n := range c.launched {
		c.launch(n.offering, n.object.Name)
		c.noteDoubts(n)
		for _, p := range n.pods {
			n.roots = append(n.roots, p.Root())
		}
	}
	return len(c.launched) > 0
}

// BindDaemons gives the DaemonSets' pods their room on the nodes that have just come. A real node is not
// ready for other pods until they are there.
func (c *Controller) BindDaemons() {
	if len(c.fresh) == 0 {
		return
	}
	c.Scheduler.BindFirst(func(p *store.Pod) bool { return isDaemon(p) && c.fresh[daemonset.TargetNode(p.Object)] })
	c.fresh = nil
}

func isDaemon(p *store.Pod) bool { return p.Owner != nil && p.Owner.Ref.Kind == kinds.DaemonSet.Name }

func (c *Controller) launch(o *offering, name string) {
	s := c.store
	if c.checkSize(1); s.Err() != nil {
		return
	}
	c.launching = true
	err := c.Launch(nodeFrom(o, name), c.modelOf(o))
	if c.launching = false; err != nil {
		s.Stop(fmt.Errorf("%s cannot add the node %s: %w", o.pool.Pool, name, err))
		return
	}
	if c.fresh == nil {
		c.fresh = map[string]bool{}
	}
	c.fresh[name] = true
	c.noteName(o.pool, name)
	store.AssignKey(s, c.perZone, o.zone, c.perZone[o.zone]+1)
	store.Assign(s, &c.added, append(c.added, AddedNode{
		Name: name, Pool: o.pool.Pool, Type: o.typeName, Zone: o.zone, LikeOwn: o.pool.ownTypes,
		Unlimited: !c.isLimited(o), Price: o.price, Step: s.Step(),
	}))
}

// checkSize stops the step if so many more nodes are too many.
func (c *Controller) checkSize(more int) {
	if c.nodes+more > c.MaxNodes {
		c.store.Stop(&store.LimitError{What: "nodes", Limit: c.MaxNodes})
	}
}

// abandonIfFutile ends the buying for pods if none of them went to the last batch, whose nodes then differ from their claims.
func (c *Controller) abandonIfFutile() {
	batch := c.launched
	c.launched = nil
	for _, n := range batch {
		if slices.ContainsFunc(c.store.Node(n.object.Name).Pods, func(p *store.Pod) bool { return !isDaemon(p) && p.Is(store.Active) }) {
			return
		}
	}
	for _, n := range batch {
		for _, root := range n.roots {
			store.AssignKey(c.store, c.abandoned, root, true)
		}
	}
}
