package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/devices"
)

// Devices counts the devices of the nodes that are not down, by driver. It is nil if they have none.
func (c *Cluster) Devices() []devices.Count {
	var up []*v1.Node
	for obj := range c.store.All(kinds.Node, "") {
		if node := obj.(*v1.Node); !kube.IsDown(node) {
			up = append(up, node)
		}
	}
	return c.store.Engine.CountDevices(devices.Reached, up...)
}
