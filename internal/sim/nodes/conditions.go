package nodes

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/sim/store"
)

// conditionTaints returns the keys of the NoSchedule taints that a node's state calls for.
func conditionTaints(obj *v1.Node) []string {
	var keys []string
	add := func(k string, due bool) {
		if due {
			keys = append(keys, k)
		}
	}
	holds := func(kind v1.NodeConditionType) bool { return kube.NodeCondition(obj, kind, "") == v1.ConditionTrue }
	add(downTaint(obj), kube.IsDown(obj))
	add(v1.TaintNodeMemoryPressure, holds(v1.NodeMemoryPressure))
	add(v1.TaintNodeDiskPressure, holds(v1.NodeDiskPressure))
	add(v1.TaintNodePIDPressure, holds(v1.NodePIDPressure))
	add(v1.TaintNodeNetworkUnavailable, holds(v1.NodeNetworkUnavailable))
	add(v1.TaintNodeUnschedulable, obj.Spec.Unschedulable)
	return keys
}

// downTaint returns the key that tells in which way a node is down.
func downTaint(obj *v1.Node) string {
	if kube.NodeCondition(obj, v1.NodeReady, "") == v1.ConditionFalse {
		return v1.TaintNodeNotReady
	}
	return v1.TaintNodeUnreachable
}

// Update stores a changed copy of a node, without the taints of the conditions that have ended. Such a
// taint on a node that never had the condition stays, though the real controller would remove it:
// the user put it there to see its effect.
func (c *Controller) Update(old, updated *v1.Node) {
	before, after := conditionTaints(old), conditionTaints(updated)
	updated.Spec.Taints = slices.DeleteFunc(slices.Clone(updated.Spec.Taints), func(taint v1.Taint) bool {
		return slices.Contains(before, taint.Key) && !slices.Contains(after, taint.Key)
	})
	for _, taint := range updated.Spec.Taints {
		isDownTaint := taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
		if isDownTaint && !kube.IsDown(updated) && !hasTaint(old, taint.Key, taint.Effect) {
			c.store.Warn("taint "+taint.Key, "",
				"the node controller would remove the taint %s from a node that is Ready; the plan keeps it (see `lose nodes`)", taint.Key)
		}
	}
	c.store.Put(updated)
}

func hasTaint(obj *v1.Node, k string, effect v1.TaintEffect) bool {
	return slices.ContainsFunc(obj.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == k && taint.Effect == effect })
}

func (c *Controller) addTaint(n *store.Node, k string, effect v1.TaintEffect) {
	obj := store.Copy(n.Object)
	obj.Spec.Taints = append(slices.Clip(obj.Spec.Taints), v1.Taint{Key: k, Effect: effect, TimeAdded: ptr.To(c.store.Now())})
	c.store.Put(obj)
}
