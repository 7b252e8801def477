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
	// fingerprint writes all that explain takes from such a node. Nodes with the same fingerprints share their blockers.
	fingerprint(*node, *fingerprinter)
	// divide tells apart the nodes of which check might say different things.
	divide(*division)
	// obstacle returns the test by which a pod that waits can ignore the changes of a node, or nil if it has none.
	obstacle(evictable) obstacle
}

// A sharedFilter has the same obstacle for the pods of many shapes, so that it can be tested once for all that wait.
type sharedFilter interface {
	// writeObstacle writes all that its obstacle takes from the attempt's pod.
	writeObstacle(*attempt, *fingerprinter)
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
	// These are for a fallibleFilter: it has met an error, or has ended a search without an answer.
	failed, gaveUp bool
}

func (v *verdict) reject(reason string) { v.reasons = append(v.reasons, reason) }

func (v *verdict) rejectUnresolvable(reason string) {
	v.reject(reason)
	v.unresolvable = true
}

func (v *verdict) passes() bool { return len(v.reasons) == 0 }

func (v *verdict) clear() { *v = verdict{reasons: v.reasons[:0]} }

// A nodeFilter rejects nodes by their objects alone, whichever pods run there.
type nodeFilter struct {
	reason  string
	rejects obstacle
	// admitted, if the rule has an index of them, is the nodes that it does not reject.
	admitted nodeset.Set
	// blockers is for a node that it rejects. reads writes all that they take from the node, and may be nil for nothing.
	blockers func(*node) []Blocker
	reads    func(*node, *fingerprinter)

	layout *layout
}

// filterBy returns the filter, or nil if every node passes.
func (l *layout) filterBy(f nodeFilter) filter {
	switch {
	case l.noCaches:
		f.admitted = nil
	case f.admitted == nil:
		f.admitted = l.where(func(n *node) bool { return !f.rejects(n) })
	}
	if f.layout = l; f.admitted != nil && l.all.Within(f.admitted) {
		return nil
	}
	return new(f)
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

func (f *nodeFilter) fingerprint(n *node, key *fingerprinter) {
	if f.reads != nil {
		f.reads(n, key)
	}
}

func (f *nodeFilter) explain(n *node) []Blocker { return f.blockers(n) }

func writeNodeName(n *node, key *fingerprinter) { key.text(n.name) }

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
