package sim

import (
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// syncReplicas plays the controller of a ReplicaSet or a ReplicationController.
func (c *Cluster) syncReplicas(o *owner) {
	// The real controller ranks its pods afresh after this many deletions.
	const burst = 500
	wanted := replicasOf(o.obj)
	for o.active < wanted && kinds.PodTemplate(o.obj) != nil {
		m := c.plainMould(o)
		obj := c.cast(o, m, m.meta)
		if obj == nil {
			return
		}
		c.addPod(obj)
	}
	if c.history.step == 0 {
		o.cache.moulds = nil // Most sets make no more pods, and a mould is as large as three of them.
	}
	for o.active > wanted && c.err == nil {
		for _, p := range o.leastWanted(min(o.active-wanted, burst)) {
			c.deletePod(p, nil)
		}
	}
}
