package nodepools

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Kind tells the autoscalers apart.
type Kind string

// The kinds of pool.
const (
	NodePool  Kind = "NodePool"  // Karpenter's
	NodeGroup Kind = "NodeGroup" // cluster-autoscaler's
)

// A Pool names a NodePool, or a group by its selector.
type Pool struct {
	Kind Kind
	Name string
}

func (p Pool) String() string {
	if p.Kind == NodeGroup {
		return "the group " + p.Name
	}
	return "NodePool " + p.Name
}

// A pool is what one can add. It is derived from the cluster's objects, and knows nothing of the pods that wait.
type pool struct {
	Pool
	stem   string
	limits v1.ResourceList
	// idle is why it adds no node for any pod, or "".
	idle      Cause
	offerings []*offering
	// ownTypes means that the offerings are like the nodes that it has had.
	ownTypes bool

	// The rest is a NodePool's.
	object       *karpenter.NodePool
	weight       int32
	requirements requirements
	domains      map[string][]string
}

// A catalog is the pools, and what has been worked out from them. It only changes speed.
type catalog struct {
	pools   []*pool // in the order in which they are tried
	daemons []daemon
	// seen is how many of the controller's nodes it knows of.
	seen         int
	typeMachines []machine
	usualDrivers *storagev1.CSINode
	labelCopies  map[string]string
	demands      map[engine.EquivalenceClass]*demand
	choices      map[string]*choices // by fingerprint
}

func (c *Controller) pools() []*pool {
	if c.catalog != nil && c.catalog.seen == len(c.seen) {
		return c.catalog.pools
	}
	c.catalog = &catalog{seen: len(c.seen), daemons: c.readDaemons(), demands: map[engine.EquivalenceClass]*demand{}, choices: map[string]*choices{}}
	c.catalog.usualDrivers = nodetype.UsualDrivers(c.store.All(kinds.CSINode, ""))
	var pools []*pool
	for _, obj := range c.store.List(kinds.NodePool, "") {
		pools = append(pools, c.newNodePool(obj.(*karpenter.NodePool)))
	}
	// Among equal weights Karpenter takes the later name first.
	slices.SortFunc(pools, func(a, b *pool) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.Name, a.Name)) })
	for _, g := range c.Groups {
		pools = append(pools, c.newGroup(g))
	}
	c.catalog.pools = pools
	return pools
}

// poolsOf returns those whose limits a node counts against.
func (c *Controller) poolsOf(node *v1.Node) (pools []Pool) {
	if name := node.Labels[karpenter.NodePoolLabel]; name != "" {
		pools = append(pools, Pool{NodePool, name})
	}
	for _, g := range c.Groups {
		if g.Has(node) {
			pools = append(pools, g.Pool())
		}
	}
	return pools
}

// capacityOf is what a node counts for against limits.
func capacityOf(node *v1.Node) v1.ResourceList {
	capacity := v1.ResourceList{}
	maps.Copy(capacity, node.Status.Allocatable)
	maps.Copy(capacity, node.Status.Capacity)
	capacity[karpenter.ResourceNodes] = *resource.NewQuantity(1, resource.DecimalSI)
	return capacity
}

// usage sums the capacities of each pool's nodes, whatever state they are in.
type usage map[Pool]v1.ResourceList

func (u usage) count(pools []Pool, capacity v1.ResourceList, in bool) {
	for _, p := range pools {
		if u[p] == nil {
			u[p] = v1.ResourceList{}
		}
		for name, amount := range capacity {
			sum := u[p][name].DeepCopy()
			if in {
				sum.Add(amount)
			} else {
				sum.Sub(amount)
			}
			u[p][name] = sum
		}
	}
}

// A Limit is one that another node would pass.
type Limit struct {
	Pool     Pool
	Resource v1.ResourceName
	// Needs is what the node would add to Used.
	Max, Used, Needs resource.Quantity
}

// limitPassedBy returns the first limit that a node of an offering would pass, or nil.
func (c *Controller) limitPassedBy(o *offering) (passed *Limit) {
	for _, p := range c.catalog.pools {
		if len(p.limits) == 0 || !slices.Contains(o.countsIn, p.Pool) {
			continue
		}
		for name, limit := range p.limits {
			sum := c.used[p.Pool][name].DeepCopy()
			if sum.Add(o.capacity[name]); sum.Cmp(limit) > 0 && (passed == nil || name < passed.Resource) {
				passed = &Limit{p.Pool, name, limit, *resource.NewQuantity(0, limit.Format), o.capacity[name]}
				// The format is the limit's, since that of a sum depends on the order in which nodes came and went.
				passed.Used.Add(c.used[p.Pool][name])
				passed.Used.Format = limit.Format
			}
		}
		if passed != nil {
			break
		}
	}
	return passed
}

func (c *Controller) isLimited(o *offering) bool {
	for _, p := range c.catalog.pools {
		for name := range p.limits {
			if amount := o.capacity[name]; amount.Sign() > 0 && slices.Contains(o.countsIn, p.Pool) {
				return true
			}
		}
	}
	return false
}

// Size returns how many nodes a pool has.
func (c *Controller) Size(p Pool) int {
	nodes := c.used[p][karpenter.ResourceNodes]
	return int(nodes.Value())
}
