package sim

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/sim/nodepools"
	"github.com/berth-sched/berth/internal/sim/store"
)

// What the autoscalers tell of their pools, named here as in vocabulary.go.
type (
	// A Pool is a NodePool or a NodeGroup.
	Pool = nodepools.Pool
	// A PoolKind says which of those it is.
	PoolKind = nodepools.Kind
	// A NodeGroup is nodes that cluster-autoscaler grows.
	NodeGroup = nodepools.Group
	// An AddedNode is one that a pool has added.
	AddedNode = nodepools.AddedNode
	// A PoolRefusal is why one pool adds no node for a pod.
	PoolRefusal = nodepools.Refusal
	// A PoolCause is the kind of a refusal.
	PoolCause = nodepools.Cause
	// A PoolLimit is a limit that a new node would pass.
	PoolLimit = nodepools.Limit
)

// KarpenterPool is the kind of a NodePool.
const KarpenterPool = nodepools.NodePool

// The causes that explanations and fixes act on.
const (
	PoolStatic       = nodepools.Static
	PoolTaint        = nodepools.Taint
	PoolTooSmall     = nodepools.TooSmall
	PoolBlocked      = nodepools.Blocked
	PoolLimitReached = nodepools.LimitReached
)

// ParseNodeGroup reads SELECTOR:min=N,max=N, where min may be left out.
func ParseNodeGroup(text string) (NodeGroup, error) { return nodepools.ParseGroup(text) }

// HasPools reports whether an autoscaler may add nodes.
func (c *Cluster) HasPools() bool { return c.pools.HasPools() }

// PoolTypes returns what the NodePools can launch of the types that can be bought.
func (c *Cluster) PoolTypes(matters func(labelKey string) bool) []nodepools.PoolType {
	return c.pools.PoolTypes(matters)
}

// Groups returns those of cluster-autoscaler.
func (c *Cluster) Groups() []NodeGroup { return c.pools.Groups }

// PoolSize returns how many nodes a pool has.
func (c *Cluster) PoolSize(p Pool) int { return c.pools.Size(p) }

// AddedNodes returns those that pools have added, in order. The caller must not change them.
func (c *Cluster) AddedNodes() []AddedNode { return c.pools.Added() }

// LoseDomain keeps every pool from adding nodes with these labels, until a rollback.
func (c *Cluster) LoseDomain(domain labels.Selector) { c.pools.LoseDomain(domain) }

// WhyNoNewNode returns why each pool adds no node for one of the cluster's pods, or nothing if no autoscaler looks at it.
func (c *Cluster) WhyNoNewNode(obj *v1.Pod) []PoolRefusal {
	if p := c.store.PodOf(obj); p != nil {
		return c.pools.WhyNot(p).Refusals
	}
	return nil
}

func (c *Cluster) whyWaiting(p *store.Pod) Decision {
	d := c.scheduler.WhyWaiting(p)
	d.Doubt = cmp.Or(c.pools.WhyNot(p).Doubt, c.pools.UnlistedDoubt(p))
	return d
}
