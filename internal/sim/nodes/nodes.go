// Package nodes plays the controllers that act on a node's health and taints: the node lifecycle
// controller, the taint eviction controller and the pod garbage collector.
package nodes

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/index"
	"github.com/berth-sched/berth/internal/sim/kubelets"
	"github.com/berth-sched/berth/internal/sim/store"
	"github.com/berth-sched/berth/internal/sim/workload"
)

// ReasonNodeDeleted is the reason for the eviction of a pod whose node was deleted.
const ReasonNodeDeleted = "DeletionByPodGC"

// A Controller is the actor.
type Controller struct {
	store     *store.Store
	workloads *workload.Controllers
	kubelets  *kubelets.Kubelets

	queue       *store.Queue[*store.Node]
	unreachable index.Set[*store.Pod]      // and not finished
	slicesOn    index.Sets[string, string] // the names of each node's own ResourceSlices
	zones
	evictions
}

// New starts the controller.
func New(s *store.Store, workloads *workload.Controllers, k *kubelets.Kubelets) *Controller {
	c := &Controller{store: s, workloads: workloads, kubelets: k, queue: store.NewQueue(s, store.NodesByName), unreachable: index.Set[*store.Pod]{}}
	c.slicesOn = index.Sets[string, string]{}
	store.Index(s, func(slice *resourcev1.ResourceSlice, in bool) {
		if slice.Spec.NodeName != nil {
			c.slicesOn.Include(*slice.Spec.NodeName, slice.Name, in)
		}
	})
	c.startZones()
	c.startEvictions()
	store.Watch(s, func(obj *v1.Node, _ bool) { c.queue.Add(s.Node(obj.Name)) })
	s.IndexPods(func(p *store.Pod, in bool) {
		if p.Unreachable && !p.Is(store.Finished) {
			c.unreachable.Include(p, in)
		}
	})
	s.WatchPods(func(p, _ *store.Pod) {
		if n := p.Node; n != nil && (n.Down || len(n.NoExecute) > 0) {
			c.queue.Add(n)
		}
	})
	store.OnDelete(s, c.delete)
	s.AddFinder(c)
	return c
}

// Sync looks at the zones, and then at the nodes that have changed or whose pods have.
func (c *Controller) Sync() {
	if c.zonesChanged {
		c.syncZones()
	}
	for _, n := range c.queue.Take() {
		if n.Exists() {
			c.syncNode(n)
		}
	}
}

func (c *Controller) syncNode(n *store.Node) {
	for _, k := range conditionTaints(n.Object) {
		if !hasTaint(n.Object, k, v1.TaintEffectNoSchedule) {
			c.addTaint(n, k, v1.TaintEffectNoSchedule)
		}
	}
	outOfService := n.Down && slices.ContainsFunc(n.Object.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
	for _, p := range n.SortedPods() {
		if p.Object != nil && p.Unreachable != n.Down {
			c.setReachable(p, !n.Down)
		}
		switch {
		case p.Is(store.Terminating) && outOfService:
			c.store.RemovePod(p)
		case c.kubelets.Offer(p): // A kubelet judges a new pod before the taint eviction controller does.
		case p.Is(store.Active):
			c.enforceTaints(p)
		}
	}
}

func (c *Controller) setReachable(p *store.Pod, reachable bool) {
	state := p.PodState
	state.Unreachable = !reachable
	if p.Is(store.Active) && store.HasStarted(p.Object) {
		condition := v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse, LastTransitionTime: c.store.Now()}
		if reachable {
			condition.Status = v1.ConditionTrue
		}
		state.Object = store.WithCondition(p.Object, condition)
	}
	c.store.SetPodState(p, state)
}

// Lose is the moment at which the node controller gives up waiting for a node's heartbeat.
func (c *Controller) Lose(n *store.Node) {
	if !n.Exists() {
		return
	}
	obj := store.Copy(n.Object)
	kubelets.Register(obj, c.store.Now())
	obj.Status.Conditions = slices.Clone(obj.Status.Conditions)
	for i := range obj.Status.Conditions {
		switch condition := &obj.Status.Conditions[i]; condition.Type {
		case v1.NodeReady, v1.NodeMemoryPressure, v1.NodeDiskPressure, v1.NodePIDPressure:
			condition.Status, condition.LastTransitionTime = v1.ConditionUnknown, c.store.Now()
			condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	c.Update(n.Object, obj)
}

// CollectOrphans deletes the pods that have run on a node which is gone, as the pod garbage collector is about to.
func (c *Controller) CollectOrphans() {
	for _, n := range slices.SortedFunc(c.store.Nodes(), store.NodesByName) {
		if !n.Exists() {
			for _, p := range store.Filter(n.SortedPods(), func(p *store.Pod) bool { return store.HasStarted(p.Object) }) {
				c.collect(p)
			}
		}
	}
}

func (c *Controller) collect(p *store.Pod) {
	c.store.EvictAtOnce(p, store.Disruption{Reason: ReasonNodeDeleted, Message: "PodGC: node no longer exists"})
}

// delete also plays the pod garbage collector, which does not wait for a kubelet.
func (c *Controller) delete(obj *v1.Node) {
	c.store.Remove(obj)
	for _, p := range c.store.Node(obj.Name).SortedPods() {
		c.collect(p)
	}
	if csiNode := c.store.Get(kinds.CSINode, "", obj.Name); csiNode != nil {
		c.store.Remove(csiNode)
	}
	for _, name := range c.slicesOn[obj.Name].Sorted(strings.Compare) {
		c.store.Remove(c.store.Get(kinds.ResourceSlice, "", name))
	}
}
