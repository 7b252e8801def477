package nodepools

import (
	"fmt"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

// NoteUnlisted says that the facts so far come from a dump that may leave NodePools out, as older snapshots do.
// Only its nodes then show that the cluster has Karpenter.
func (c *Controller) NoteUnlisted() {
	for _, node := range c.seen {
		if name := node.Labels[karpenter.NodePoolLabel]; name != "" && (c.unlisted == "" || name < c.unlisted) {
			c.unlisted = name
		}
	}
}

func (c *Controller) lacksPool() bool {
	return c.unlisted != "" && c.store.Get(kinds.NodePool, "", c.unlisted) == nil
}

// UnlistedDoubt says that a NodePool which the input lacks may add a node for a pod, or is "".
func (c *Controller) UnlistedDoubt(p *store.Pod) string {
	if !c.lacksPool() || !isProvisionable(p) || !c.isUnschedulable(p) {
		return ""
	}
	return fmt.Sprintf("a pod of it waits, and NodePool %s, which the input lacks, may add a node", c.unlisted)
}

func (c *Controller) noteUnlistedPool() {
	if !c.lacksPool() {
		return
	}
	for _, p := range c.store.Unstarted() {
		if c.UnlistedDoubt(p) != "" {
			c.noteOnce(kube.Ref{Kind: kinds.NodePool.Name, Name: c.unlisted},
				"nodes carry its name, but the input has no NodePools, so the nodes that Karpenter would add for waiting pods are not played; take a new snapshot, or add the NodePools")
			return
		}
	}
}
