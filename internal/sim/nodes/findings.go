package nodes

import (
	"fmt"
	"iter"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// Stranded is the finding of a workload with pods on a node that is down, which are not replaced.
const Stranded store.FindingKind = "Stranded"

// Candidates yields the workloads with pods that are on a node that is down, or that a taint would evict for ever.
func (c *Controller) Candidates() iter.Seq[store.Root] {
	return store.RootsOf(c.unreachable, c.looping)
}

// Findings tells of those pods.
func (c *Controller) Findings(root store.Root) []store.Finding {
	if len(c.looping) == 0 && (len(c.unreachable) == 0 || !root.HasEndedPods()) {
		return nil
	}
	pods := root.Pods()
	return []store.Finding{c.loop(root, pods), c.stranded(root.Owner, pods)}
}

func (c *Controller) loop(root store.Root, pods []*store.Pod) store.Finding {
	looping := store.Filter(pods, func(p *store.Pod) bool { return p.Is(store.Active) && c.looping.Has(p) })
	if root.Owner == nil || len(looping) == 0 {
		return store.Finding{}
	}
	p := looping[0]
	return store.Finding{Kind: workload.Loop, Pod: p.Object, Count: len(looping), Message: fmt.Sprintf(
		"never settles: a NoExecute taint evicts its pod from node %s, and each replacement goes there again", p.Node.Name)}
}

func (c *Controller) stranded(o *store.Owner, pods []*store.Pod) store.Finding {
	// A daemon and a static pod belong to their node, and are not missed elsewhere.
	if o != nil && (c.workloads.Of(o).PerNode || o.Deleted()) || len(pods) > 0 && kube.IsMirror(pods[0].Object) {
		return store.Finding{}
	}
	blocksSuccessor := false
	if o != nil {
		awaits := c.workloads.Of(o).AwaitsTermination
		blocksSuccessor = awaits != nil && awaits(o)
	}
	stranded := store.Filter(pods, func(p *store.Pod) bool {
		return p.Unreachable && (p.Is(store.Active) && !p.Is(store.Unstarted) || p.Is(store.Terminating) && blocksSuccessor)
	})
	if len(stranded) == 0 {
		return store.Finding{}
	}
	p := stranded[0]
	z := c.zoneOf(p.Node.Object)
	var why string
	switch _, evicts := z.interval(); {
	case p.Is(store.Terminating):
		why = "stays Terminating, and is not replaced until it or the node is deleted"
	case c.allNodesDown():
		why = "is not evicted, because the node controller does nothing while every node is down"
	case !evicts && z.untainted.Has(p.Node):
		why = "is not evicted, because the node controller holds back when most nodes of a small zone are down"
	default:
		why = "tolerates that for ever, so it is not replaced"
	}
	return store.Finding{Kind: Stranded, Pod: p.Object, Count: len(stranded), Message: fmt.Sprintf("node %s is down; %s %s", p.Node.Name, p.Object.Name, why)}
}
