package engine

import "github.com/berth-sched/berth/internal/scheduler/engine/nodeset"

// A filter is a rule's test for one pod.
type filter interface {
	// check is the test for one node: it adds the node's rejections, if any, to the verdict.
	check(*node, *verdict)
	// narrow drops from the set exactly the nodes that check rejects, many at a time.
	narrow(nodeset.Set)
	// explain says what stands in the way on a node that check rejects.
	explain(*node) []Blocker
	// divide tells apart the nodes of which check might say different things.
	divide(*division)
	// obstacle returns the test by which a pod that waits can ignore the changes of a node, or nil if it has none.
	obstacle(evictable) obstacle
}

// A podSensitive filter depends on which pods run, so evictions and nominations can change its verdict.
type podSensitive interface {
	filter
	// begin starts a decision.
	begin()
	// adjust makes check on this node act as if the pod had come (+1) or gone (-1), until reset.
	adjust(n *node, p *Pod, by int)
	reset()
	// nodeLocal reports whether only a node's own pods bear on its verdict.
	nodeLocal() bool
}

// A verdict is a filter's answer for one node; with no reasons, the node passes.
type verdict struct {
	reasons []string
	// unresolvable means that no eviction could help.
	unresolvable bool
}

func (v *verdict) reject(reason string) { v.reasons = append(v.reasons, reason) }

func (v *verdict) rejectUnresolvable(reason string) {
	v.reject(reason)
	v.unresolvable = true
}

func (v *verdict) passes() bool { return len(v.reasons) == 0 }

func (v *verdict) clear() { v.reasons, v.unresolvable = v.reasons[:0], false }

// A nodeFilter rejects nodes by their objects alone, whichever pods run there.
type nodeFilter struct {
	reason   string
	rejects  obstacle
	blockers func(*node) []Blocker // on a node that it rejects
	// admitted is the nodes that it does not reject. It is nil if caches are off.
	admitted nodeset.Set
	layout   *layout
}

// nodeFilter returns a filter, or nil if every node passes. A rule that has an index of the nodes that
// it does not reject passes that as admitted, and others pass nil.
func (l *layout) nodeFilter(reason string, admitted nodeset.Set, rejects obstacle, blockers func(*node) []Blocker) filter {
	if l.noCaches {
		return &nodeFilter{reason, rejects, blockers, nil, l}
	}
	if admitted == nil {
		admitted = l.where(func(n *node) bool { return !rejects(n) })
	}
	if l.all.Within(admitted) {
		return nil
	}
	return &nodeFilter{reason, rejects, blockers, admitted, l}
}

func (f *nodeFilter) check(n *node, v *verdict) {
	if f.admitted == nil && f.rejects(n) || f.admitted != nil && !f.admitted.Has(n.index) {
		v.rejectUnresolvable(f.reason)
	}
}

func (f *nodeFilter) divide(d *division) { d.by(f.admitted) }

func (f *nodeFilter) obstacle(evictable) obstacle { return f.rejects }

func (f *nodeFilter) narrow(nodes nodeset.Set) {
	if f.admitted == nil {
		f.layout.narrowByCheck(f, nodes)
	} else {
		nodes.And(f.admitted)
	}
}

func (f *nodeFilter) explain(n *node) []Blocker { return f.blockers(n) }

// narrowByCheck is narrow for a filter that has no quicker way.
func (l *layout) narrowByCheck(f filter, nodes nodeset.Set) {
	var v verdict
	for i := range nodes.All() {
		if f.check(l.nodes[i], &v); !v.passes() {
			nodes.Remove(i)
			v.clear()
		}
	}
}
