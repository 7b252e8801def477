package sim

import (
	"cmp"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// A scaleDownOrder ranks an owner's active pods by how readily a scale-down removes them. It holds
// every pod that has no node, and of the others the first on each node; the entry of a node that
// is not stale is current.
type scaleDownOrder struct {
	ranked orderedSet[candidate]
	first  map[*node]candidate
	stale  set[*node]
}

// A candidate is a pod with what a scale-down compares, in the order in which it does.
type candidate struct {
	standing   int   // unscheduled, pending, unknown, running, ready
	cost       int64 // the pod's own deletion cost
	neighbours int   // pods of the same Deployment on its node
	readySince int64
	restarts   int32
	created    int64
	pod        *pod
}

func compareCandidates(a, b candidate) int {
	return cmp.Or(
		cmp.Compare(a.standing, b.standing),
		cmp.Compare(a.cost, b.cost),
		cmp.Compare(b.neighbours, a.neighbours),
		cmp.Compare(b.readySince, a.readySince),
		cmp.Compare(b.restarts, a.restarts),
		cmp.Compare(b.created, a.created),
		byBirth(b.pod, a.pod),
	)
}

func newCandidate(p *pod, neighbours int) candidate {
	k := candidate{pod: p, neighbours: neighbours, created: p.obj.CreationTimestamp.Unix()}
	switch {
	case p.node == nil:
	case p.is(unstarted):
		k.standing = 1
	case p.obj.Status.Phase == v1.PodUnknown:
		k.standing = 2
	case !p.is(ready):
		k.standing = 3
	default:
		k.standing = 4
		if condition := kube.PodCondition(p.obj, v1.PodReady); condition != nil {
			k.readySince = condition.LastTransitionTime.Unix()
		}
	}
	if cost, ok := p.obj.Annotations[v1.PodDeletionCost]; ok {
		k.cost, _ = strconv.ParseInt(cost, 10, 32) // A cost that is no number counts as 0.
	}
	for i := range p.obj.Status.ContainerStatuses {
		k.restarts = max(k.restarts, p.obj.Status.ContainerStatuses[i].RestartCount)
	}
	return k
}

func (s *scaleDownOrder) link(p *pod, in bool) {
	switch {
	case s == nil:
	case p.node != nil:
		s.touch(p.node)
	case p.is(active):
		s.ranked.include(newCandidate(p, 0), in)
	}
}

func (s *scaleDownOrder) touch(n *node) {
	if s != nil {
		s.stale.include(n, true)
	}
}

// leastWanted returns the pods that a scale-down by count removes. The caller must delete them.
// As upstream, it weighs how crowded their nodes are now, not how crowded they become meanwhile.
func (o *owner) leastWanted(count int) []*pod {
	s := o.cache.scaleDown
	if s == nil {
		s = &scaleDownOrder{ranked: newOrderedSet(compareCandidates), first: map[*node]candidate{}, stale: set[*node]{}}
		o.cache.scaleDown = s
		for _, p := range o.pods {
			s.link(p, true)
		}
	}
	for n := range s.stale {
		s.rank(o, n, nil)
	}
	s.stale = set[*node]{}

	pods := make([]*pod, count)
	for i := range pods {
		k, _ := s.ranked.DeleteMin()
		pods[i] = k.pod
		if n := k.pod.node; n != nil {
			s.rank(o, n, &k)
		}
	}
	return pods
}

// rank enters the owner's first pod on a node, or its first after one that has been chosen.
func (s *scaleDownOrder) rank(o *owner, n *node, after *candidate) {
	if old, ok := s.first[n]; ok {
		s.ranked.include(old, false)
		delete(s.first, n)
	}
	// Upstream finds a ReplicaSet's relatives through its controller, so one without has none.
	neighbours := 0
	for _, p := range n.pods {
		neighbours += one(o.parent != nil && p.owner != nil && p.owner.parent == o.parent && p.is(active))
	}
	var first candidate
	for _, p := range n.pods {
		if p.owner != o || !p.is(active) {
			continue
		}
		k := newCandidate(p, neighbours)
		if (after == nil || compareCandidates(k, *after) > 0) && (first.pod == nil || compareCandidates(k, first) < 0) {
			first = k
		}
	}
	if first.pod != nil {
		s.first[n] = first
		s.ranked.include(first, true)
	}
}
