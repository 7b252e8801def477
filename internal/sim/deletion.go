package sim

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// delete deletes any object, with the consequences that its kind has.
func (c *Cluster) delete(obj kinds.Object) {
	switch obj := obj.(type) {
	case *v1.Pod:
		c.deletePod(c.pods.get(keyOf(obj)), nil)
	case *v1.Node:
		c.deleteNode(c.nodes[obj.Name])
	case *v1.Namespace:
		c.emptyNamespace(obj.Name)
		c.remove(obj)
	// Claims and volumes are protected while in use. The volume controller finishes the deletion.
	case *v1.PersistentVolumeClaim:
		c.markDeleted(shallowCopy(obj))
	case *v1.PersistentVolume:
		c.markDeleted(shallowCopy(obj))
	case *appsv1.ReplicaSet:
		// Its pods go first, while they still lead to their Deployment.
		for _, p := range c.owners[obj.UID].sortedPods() {
			c.deletePod(p, nil)
		}
		c.remove(obj)
	default:
		c.remove(obj)
	}
}

func (c *Cluster) markDeleted(copied kinds.Object) {
	if copied.GetDeletionTimestamp() == nil {
		copied.SetDeletionTimestamp(ptr.To(c.clock.now()))
		c.put(copied)
	}
}

func (c *Cluster) emptyNamespace(name string) {
	for _, o := range c.absent.byName {
		if o.ref.Namespace == name {
			assign(&c.journal, &o.seen, true)
		}
	}
	for _, kind := range kinds.All {
		for _, obj := range c.List(kind, name) {
			// An owner may have taken it along.
			if current := c.Get(kind, name, obj.GetName()); current != nil {
				c.delete(current)
			}
		}
	}
}

// deletePod deletes a pod gracefully: one that a kubelet may be running stays until that kubelet
// has stopped it. A nil grace period means the pod's own.
func (c *Cluster) deletePod(p *pod, gracePeriod *int64) { c.deletePodAs(p, p.obj, gracePeriod) }

// deletePodAs is deletePod with a last change to the pod.
func (c *Cluster) deletePodAs(p *pod, obj *v1.Pod, gracePeriod *int64) {
	if kube.IsMirror(obj) && (p.owner == nil || p.owner.obj == nil) && p.node != nil && p.node.obj != nil && !p.unreachable {
		return // The static pod runs on, and its kubelet puts the mirror back.
	}
	grace := ptr.Deref(cmp.Or(gracePeriod, obj.Spec.TerminationGracePeriodSeconds), v1.DefaultTerminationGracePeriodSeconds)
	switch {
	case grace == 0 || p.node == nil || p.is(finished):
		c.dropPod(p, obj)
	case obj.DeletionTimestamp == nil:
		obj = shallowCopy(obj)
		obj.DeletionTimestamp = &metav1.Time{Time: c.clock.now().Add(seconds(grace))}
		obj.DeletionGracePeriodSeconds = &grace
		c.updatePod(p, obj)
	}
}

// dropPod removes a pod at once, after a last change that its owner may want to see.
func (c *Cluster) dropPod(p *pod, obj *v1.Pod) {
	if obj != p.obj {
		c.updatePod(p, obj)
	}
	c.removePod(p)
}

// evict deletes a pod gracefully for a reason outside its workload.
func (c *Cluster) evict(p *pod, reason, message string, gracePeriod *int64) {
	c.deletePodAs(p, c.disrupt(p, reason, message), gracePeriod)
}

// disrupt records an eviction, and returns the pod with the condition that tells of it.
func (c *Cluster) disrupt(p *pod, reason, message string) *v1.Pod {
	if !p.is(active) {
		return p.obj
	}
	c.decide(p, Decision{Outcome: Evicted, Reason: reason, Message: message})
	if reason == ReasonTaint {
		reason = "DeletionByTaintManager" // the condition's word for what the event calls TaintManagerEviction
	}
	obj := shallowCopy(p.obj)
	setCondition(obj, v1.PodCondition{
		Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: c.clock.now(),
	})
	return obj
}

// dependentsOf lists the objects that have an owner, in a fixed order.
func (c *Cluster) dependentsOf(uid types.UID) []kube.Ref {
	var refs []kube.Ref
	if dependents := c.dependents[uid]; dependents != nil {
		refs = dependents.sorted(kube.Ref.Compare)
	}
	if o := c.owners[uid]; o != nil {
		for _, p := range o.sortedPods() {
			refs = append(refs, kube.RefOf(p.obj))
		}
	}
	return refs
}

// collect plays the garbage collector once an owner is gone.
func (c *Cluster) collect(uid types.UID) {
	for _, ref := range c.dependentsOf(uid) {
		switch obj := c.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name); {
		case obj == nil:
		case len(obj.GetOwnerReferences()) > 1:
			c.disown(obj, uid)
		default:
			c.delete(obj)
		}
	}
}

func (c *Cluster) orphanDependents(uid types.UID) {
	for _, ref := range c.dependentsOf(uid) {
		c.disown(c.Get(kinds.Named(ref.Kind), ref.Namespace, ref.Name), uid)
	}
}

func (c *Cluster) disown(obj kinds.Object, uid types.UID) {
	c.setOwners(obj, slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.UID == uid
	}))
}

func (c *Cluster) setOwners(obj kinds.Object, refs []metav1.OwnerReference) {
	var changed kinds.Object
	if p, ok := obj.(*v1.Pod); ok {
		changed = shallowCopy(p)
	} else {
		changed = obj.DeepCopyObject().(kinds.Object)
	}
	changed.SetOwnerReferences(refs)
	c.put(changed)
}
