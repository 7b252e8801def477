package engine

import (
	"cmp"
	"math"
	"slices"
)

// A cost is what evicting a node's victims would do, by upstream's criteria in their order.
type cost struct {
	budgetsBroken int32
	topPriority   int32
	prioritySum   int64 // each priority is made positive first, so that more victims never cost less
	victims       int32
	// started is the earliest start among the victims of top priority; later is cheaper.
	started int64
}

func costOf(victims []*Pod, budgetsBroken int) cost {
	c := cost{budgetsBroken: int32(budgetsBroken), topPriority: victims[0].shape.priority, victims: int32(len(victims)), started: victims[0].started}
	for _, p := range victims {
		c.prioritySum += positive(p.shape.priority)
	}
	return c
}

func positive(priority int32) int64 { return int64(priority) - math.MinInt32 }

func (c *cost) compare(other *cost) int {
	switch {
	case c.budgetsBroken != other.budgetsBroken:
		return cmp.Compare(c.budgetsBroken, other.budgetsBroken)
	case c.topPriority != other.topPriority:
		return cmp.Compare(c.topPriority, other.topPriority)
	case c.prioritySum != other.prioritySum:
		return cmp.Compare(c.prioritySum, other.prioritySum)
	case c.victims != other.victims:
		return cmp.Compare(c.victims, other.victims)
	default:
		return cmp.Compare(other.started, c.started)
	}
}

// evictAll adjusts the filters as if every pod of lower priority had left a node that has some, until they are reset.
func (a *attempt) evictAll(n *node) (evicted []*Pod, fits bool) {
	pods := n.byImportance()
	pods = pods[slices.IndexFunc(pods, func(p *Pod) bool { return p.shape.priority < a.shape.priority }):]
	for _, p := range pods {
		a.adjust(n, p, -1)
	}
	return pods, a.fits(n)
}

// victimsOn removes every pod of lower priority, then puts back as many as still leave room: first those
// that a budget protects, and the more important before the less. If even removing all does not
// help, there are no victims and a.verdict says why.
func (a *attempt) victimsOn(n *node, victims []*Pod) (_ []*Pod, budgetsBroken int) {
	defer a.reset()
	pods, fits := a.evictAll(n)
	if !fits {
		return victims, 0
	}
	reprieve := func(p *Pod) {
		if a.adjust(n, p, 1); !a.fits(n) {
			a.adjust(n, p, -1)
			victims = append(victims, p)
		}
	}
	protected, others := a.engine.budgets.splitByBudget(pods)
	for _, p := range protected {
		reprieve(p)
	}
	budgetsBroken = len(victims)
	for _, p := range others {
		reprieve(p)
	}
	slices.SortFunc(victims, compareImportance)
	return victims, budgetsBroken
}
