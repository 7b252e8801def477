package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A node is the record of a node's name: of the Node, if there is one, and of the pods that name it.
type node struct {
	name string
	pods []*pod // in no order

	obj       *v1.Node
	down      bool // not Ready, so its kubelet neither starts nor stops pods
	noExecute []v1.Taint
	zone      *zone
}

func nodesByName(a, b *node) int { return cmp.Compare(a.name, b.name) }

func (n *node) sortedPods() []*pod { return slices.SortedFunc(slices.Values(n.pods), byBirth) }

func (c *Cluster) nodeNamed(name string) *node {
	n := c.nodes[name]
	if n == nil {
		n = &node{name: name}
		c.nodes[name] = n
	}
	return n
}

func (c *Cluster) linkNode(obj *v1.Node, in bool) {
	n := c.nodeNamed(obj.Name)
	if in {
		n.obj, n.down = obj, kube.IsDown(obj)
		for _, taint := range obj.Spec.Taints {
			if taint.Effect == v1.TaintEffectNoExecute {
				n.noExecute = append(n.noExecute, taint)
			}
		}
		n.zone = c.zoneOf(obj)
	}
	n.zone.link(n, in)
	if !in {
		*n = node{name: n.name, pods: n.pods}
	}
	for o := range c.daemonSets {
		o.cache.coverage.touch(n.name)
	}
}

func (c *Cluster) nodeChanged(n *node) {
	c.dirtyNodes.add(n)
	c.dirtyZones, c.retryHalted, c.places = true, true, nil
}

// register has the kubelet of a new node report that it is ready, unless the node says otherwise.
func (c *Cluster) register(obj *v1.Node) {
	if kube.NodeCondition(obj, v1.NodeReady, "") == "" {
		obj.Status.Conditions = append(slices.Clip(obj.Status.Conditions), v1.NodeCondition{
			Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status",
			LastHeartbeatTime: c.clock.now(), LastTransitionTime: c.clock.now(),
		})
	}
}

// loseNode is the moment at which the node controller gives up waiting for a node's heartbeat.
func (c *Cluster) loseNode(n *node) {
	if n == nil || n.obj == nil {
		return
	}
	obj := shallowCopy(n.obj)
	c.register(obj)
	obj.Status.Conditions = slices.Clone(obj.Status.Conditions)
	for i := range obj.Status.Conditions {
		switch condition := &obj.Status.Conditions[i]; condition.Type {
		case v1.NodeReady, v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure:
			condition.Status, condition.LastTransitionTime = v1.ConditionUnknown, c.clock.now()
			condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	c.nodeUpdated(n.obj, obj)
	c.put(obj)
}

// deleteNode also plays the pod garbage collector, which does not wait for a kubelet.
func (c *Cluster) deleteNode(n *node) {
	c.change(n.obj, nil)
	for _, p := range n.sortedPods() {
		c.dropPod(p, c.disrupt(p, ReasonNodeDeleted, "PodGC: node no longer exists"))
	}
	if csiNode := c.Get(kinds.CSINode, "", n.name); csiNode != nil {
		c.remove(csiNode)
	}
}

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

// nodeUpdated takes off a changed copy the taints whose cause has ended. One that never had a
// cause stays, though the real controller would remove it: somebody put it there to see its effect.
func (c *Cluster) nodeUpdated(old, updated *v1.Node) {
	before, after := conditionTaints(old), conditionTaints(updated)
	updated.Spec.Taints = slices.DeleteFunc(slices.Clone(updated.Spec.Taints), func(taint v1.Taint) bool {
		return slices.Contains(before, taint.Key) && !slices.Contains(after, taint.Key)
	})
	for _, taint := range updated.Spec.Taints {
		isDownTaint := taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
		if isDownTaint && !kube.IsDown(updated) && !hasTaint(old, taint.Key, taint.Effect) {
			c.warn("the node controller would remove the taint %s from a node that is Ready; the plan keeps it (see `lose nodes`)", taint.Key)
		}
	}
}

func hasTaint(obj *v1.Node, k string, effect v1.TaintEffect) bool {
	return slices.ContainsFunc(obj.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == k && taint.Effect == effect })
}

func (c *Cluster) addTaint(n *node, k string, effect v1.TaintEffect) {
	obj := shallowCopy(n.obj)
	obj.Spec.Taints = append(slices.Clip(obj.Spec.Taints), v1.Taint{Key: k, Effect: effect, TimeAdded: ptr.To(c.clock.now())})
	c.put(obj)
}

func (c *Cluster) runNodeController() {
	if c.dirtyZones {
		for o := range c.daemonSets {
			c.dirtyOwners.add(o)
		}
		for _, o := range c.absent.daemonSets {
			c.dirtyOwners.add(o)
		}
		c.syncZones()
	}
	for _, n := range c.dirtyNodes.take(nodesByName) {
		if n.obj != nil {
			c.syncNode(n)
		}
	}
}

func (c *Cluster) syncNode(n *node) {
	for _, k := range conditionTaints(n.obj) {
		if !hasTaint(n.obj, k, v1.TaintEffectNoSchedule) {
			c.addTaint(n, k, v1.TaintEffectNoSchedule)
		}
	}
	outOfService := n.down && slices.ContainsFunc(n.obj.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
	for _, p := range n.sortedPods() {
		if p.obj != nil && p.unreachable != n.down {
			c.setReachable(p, !n.down)
		}
		switch {
		case p.is(terminating) && outOfService:
			c.removePod(p)
		case p.is(unstarted) && !n.down && p.obj.Status.StartTime == nil && c.awaitedClaim(p) == "":
			c.starting.add(p) // Its kubelet answers before the taint manager does.
		case p.is(active):
			c.enforceTaints(p)
		}
	}
}

func (c *Cluster) setReachable(p *pod, reachable bool) {
	state := p.podState
	state.unreachable = !reachable
	if p.is(active) && hasStarted(p.obj) {
		condition := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse, LastTransitionTime: c.clock.now()}
		if reachable {
			condition.Status = v1.ConditionTrue
		}
		state.obj = shallowCopy(p.obj)
		setCondition(state.obj, condition)
	}
	c.changePod(p, state)
}

// PodsOn returns the pods that name a node, oldest first.
func (c *Cluster) PodsOn(name string) []*v1.Pod {
	n := c.nodes[name]
	if n == nil {
		return nil
	}
	return objectsOf(n.sortedPods())
}

func objectsOf(pods []*pod) []*v1.Pod {
	objects := make([]*v1.Pod, len(pods))
	for i, p := range pods {
		objects[i] = p.obj
	}
	return objects
}
