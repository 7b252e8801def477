package devices

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A Count is how many devices of one driver there are.
type Count struct {
	Driver string `json:"driver"`
	Total  int    `json:"total"`
	// Used are those that a claim has, wholly or in part. Free are those that a request without tolerations could get
	// next. The rest are tainted, are in a pool that cannot be used, or are partitions that overlap one in use.
	Used int `json:"used"`
	Free int `json:"free"`
}

// IsEmpty reports whether no driver has published anything.
func (inv *Inventory) IsEmpty() bool { return len(inv.slices) == 0 }

// A Scope says which of a node's devices to count.
type Scope bool

// The scopes.
const (
	Reached Scope = false // all that it can use
	Own     Scope = true  // those that no other node can
)

// Count counts the devices of the nodes, each once, in order of driver.
func (inv *Inventory) Count(scope Scope, nodes []*corev1.Node) (counts []Count) {
	counted, reaches := map[*resourcev1.Device]bool{}, map[*reach]bool{}
	for _, node := range nodes {
		for _, r := range inv.reachOf(node) {
			if reaches[r] || len(r.offered) == 0 || scope == Own && len(r.nodeNames) != 1 {
				continue
			}
			reaches[r] = true
			at, known := slices.BinarySearchFunc(counts, r.driver, func(c Count, driver string) int { return cmp.Compare(c.Driver, driver) })
			if !known {
				counts = slices.Insert(counts, at, Count{Driver: r.driver})
			}
			r.count(&counts[at], counted)
		}
	}
	return counts
}

func (r *reach) count(c *Count, counted map[*resourcev1.Device]bool) {
	usable, left := r.isUsable(), r.countersLeft()
	for _, d := range r.offered {
		if counted[d.Device] {
			continue
		}
		counted[d.Device] = true
		if c.Total++; len(r.uses[d.Name]) > 0 {
			c.Used++
		} else if usable && new(choice).untolerated(d) == nil && left.cover(d) {
			c.Free++
		}
	}
}

func (r *reach) isUsable() bool { return !r.incomplete && r.repeatedDevice() == "" }

type counterID struct{ set, name string }

// counters are what the partitions of a pool draw on.
type counters map[counterID]resource.Quantity

func (r *reach) countersLeft() counters {
	left := counters{}
	for _, s := range r.slices {
		if s.Spec.Pool.Generation != r.generation {
			continue
		}
		for _, set := range s.Spec.SharedCounters {
			for name, counter := range set.Counters {
				left[counterID{set.Name, name}] = counter.Value.DeepCopy()
			}
		}
	}
	for _, d := range r.devices {
		if len(r.uses[d.Name]) == 0 || r.slices[d.slice].Spec.Pool.Generation != r.generation {
			continue
		}
		for id, amount := range countersOf(d) {
			rest := left[id]
			rest.Sub(amount)
			left[id] = rest
		}
	}
	return left
}

func countersOf(d device) counters {
	var drawn counters
	for _, c := range d.ConsumesCounters {
		for name, counter := range c.Counters {
			if drawn == nil {
				drawn = counters{}
			}
			drawn[counterID{c.CounterSet, name}] = counter.Value
		}
	}
	return drawn
}

func (left counters) cover(d device) bool {
	for id, amount := range countersOf(d) {
		if amount.Cmp(left[id]) > 0 {
			return false
		}
	}
	return true
}
