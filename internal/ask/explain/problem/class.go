package problem

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A Class is the blockers that some nodes have, to the last name and number. Most clusters have far fewer classes than nodes.
type Class struct {
	Blockers []engine.Blocker
	// Ineligible means that the pod is meant for another node, as a DaemonSet's is.
	Ineligible bool
	distance   float64
	// signature is equal for classes whose blockers have the same identities.
	signature string

	number int // its place among the Fit's classes
}

func newClass(blockers []engine.Blocker, daemon bool) *Class {
	c := &Class{Blockers: blockers}
	if c.Has(engine.Cordoned) {
		// A cordon and the taint that it brings are one obstacle.
		c.Blockers = lists.Filter(c.Blockers, func(b engine.Blocker) bool { return b.Taint == nil || b.Taint.Key != v1.TaintNodeUnschedulable })
	}
	if pin := c.First(engine.OtherNodeNamed, engine.NodeAffinityName); pin != nil && (daemon || pin.Kind == engine.OtherNodeNamed) {
		c.Blockers, c.Ineligible, c.distance = []engine.Blocker{*pin}, true, 100
	}
	// A lack of GPUs says more than one of the cpus that go with them.
	if i := slices.IndexFunc(c.Blockers, func(b engine.Blocker) bool { return b.Resource != "" && kube.IsExtended(b.Resource) }); i > 0 {
		c.Blockers = slices.Concat(c.Blockers[i:i+1], c.Blockers[:i], c.Blockers[i+1:])
	}
	for i := range c.Blockers {
		c.distance += distanceOf(&c.Blockers[i])
		c.signature += Identity(&c.Blockers[i]) + "\n"
	}
	return c
}

// First returns the first blocker of one of the kinds, or nil.
func (c *Class) First(wanted ...engine.BlockerKind) *engine.Blocker {
	for i := range c.Blockers {
		if slices.Contains(wanted, c.Blockers[i].Kind) {
			return &c.Blockers[i]
		}
	}
	return nil
}

// Has reports whether there is a blocker of one of the kinds.
func (c *Class) Has(wanted ...engine.BlockerKind) bool { return c.First(wanted...) != nil }

// Like returns the blocker with the identity of b, or nil.
func (c *Class) Like(b *engine.Blocker) *engine.Blocker {
	for i := range c.Blockers {
		if own := &c.Blockers[i]; own.Kind == b.Kind && Identity(own) == Identity(b) {
			return own
		}
	}
	return nil
}

// once remembers what a function says of each class of one Fit.
func once[T any](of func(*Class) T) func(*Miss) T {
	type answer struct {
		value T
		known bool
	}
	var answers []answer
	return func(m *Miss) T {
		if missing := m.number + 1 - len(answers); missing > 0 {
			answers = append(answers, make([]answer, missing)...)
		}
		a := &answers[m.number]
		if !a.known {
			*a = answer{of(m.Class), true}
		}
		return a.value
	}
}

// Where returns the misses whose class passes the test. It may be the very slice that it was given.
func Where(misses []*Miss, test func(*Class) bool) []*Miss {
	passes := once(test)
	if !slices.ContainsFunc(misses, func(m *Miss) bool { return !passes(m) }) {
		return slices.Clip(misses)
	}
	return lists.Filter(misses, passes)
}

// GroupBy gathers the misses whose classes have the same key, in the order in which they come.
func GroupBy(misses []*Miss, key func(*Class) string) (groups [][]*Miss) {
	places := map[string]int{}
	placeOf := once(func(c *Class) int {
		k := key(c)
		if _, known := places[k]; !known {
			places[k], groups = len(groups), append(groups, nil)
		}
		return places[k]
	})
	for _, m := range misses {
		place := placeOf(m)
		groups[place] = append(groups[place], m)
	}
	return groups
}

// OnePerClass returns the first of the misses of each class.
func OnePerClass(misses []*Miss) (first []*Miss) {
	var seen []bool
	for _, m := range misses {
		if missing := m.number + 1 - len(seen); missing > 0 {
			seen = append(seen, make([]bool, missing)...)
		}
		if !seen[m.number] {
			first, seen[m.number] = append(first, m), true
		}
	}
	return first
}
