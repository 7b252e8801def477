package sim

import (
	"cmp"
	"iter"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Get returns an object as it is stored, or nil. Statuses are complete only in Objects.
func (c *Cluster) Get(kind *kinds.Kind, namespace, name string) kinds.Object {
	k := key{namespace, name}
	if kind != kinds.Pod {
		return c.objects[kind].get(k)
	}
	if p := c.pods.get(k); p != nil {
		return p.obj
	}
	return nil
}

// List returns the stored objects of a kind in one namespace, or in all if it is "", by name.
func (c *Cluster) List(kind *kinds.Kind, namespace string) []kinds.Object {
	if kind != kinds.Pod {
		return c.objects[kind].sorted(namespace)
	}
	var objects []kinds.Object
	for _, p := range c.pods.sorted(namespace) {
		objects = append(objects, p.obj)
	}
	return objects
}

// lookup is Get for a kind that is known from the type.
func lookup[T kinds.Object](c *Cluster, namespace, name string) T {
	var none T
	obj, _ := c.Get(kinds.Of(none), namespace, name).(T)
	return obj
}

// put stores a new object, or a new version of one.
func (c *Cluster) put(obj kinds.Object) {
	if updated, ok := obj.(*v1.Pod); ok {
		if p := c.pods.get(keyOf(obj)); p != nil {
			c.updatePod(p, updated)
		} else {
			c.addPod(updated)
		}
		return
	}
	kind := kinds.Of(obj)
	if kind.IsWorkload() {
		c.recordOwners(obj)
	}
	c.change(c.objects[kind].get(keyOf(obj)), obj)
}

// remove takes an object that is not a pod out of the store, and then those that it owned.
func (c *Cluster) remove(obj kinds.Object) {
	c.change(obj, nil)
	c.collect(obj.GetUID())
}

func (c *Cluster) change(old, updated kinds.Object) {
	c.countEvent()
	if c.journal.open {
		c.journal.undo = append(c.journal.undo, func() { c.index(updated, old) })
	}
	c.index(old, updated)
	c.notify(old, updated)
}

// index replaces one version of an object by another. Either may be nil.
func (c *Cluster) index(old, updated kinds.Object) {
	if updated == nil {
		c.objects[kinds.Of(old)].remove(keyOf(old))
		c.engine.Remove(old)
		c.admission.Remove(old)
	} else {
		c.objects[kinds.Of(updated)].put(keyOf(updated), updated)
		c.engine.Set(updated)
		c.admission.Set(updated)
	}
	if old != nil {
		c.link(old, false)
	}
	if updated != nil {
		c.link(updated, true)
	}
	if obj, ok := cmp.Or(updated, old).(*policyv1.PodDisruptionBudget); ok {
		c.indexBudget(obj, updated != nil)
	}
}

// link enters one version of an object in the indexes of its kind, or takes it out.
func (c *Cluster) link(obj kinds.Object, in bool) {
	for _, ref := range obj.GetOwnerReferences() {
		includeIn(c.dependents, ref.UID, kube.RefOf(obj), in)
	}
	switch obj := obj.(type) {
	case *v1.Node:
		c.linkNode(obj, in)
	case *appsv1.ControllerRevision:
		includeIn(c.orphanRevisions, obj.Namespace, keyOf(obj), in && metav1.GetControllerOfNoCopy(obj) == nil)
	case *v1.PersistentVolume:
		c.storage.linkVolume(obj, in)
	case *storagev1.VolumeAttachment:
		if name := obj.Spec.Source.PersistentVolumeName; name != nil {
			includeIn(c.storage.attached, attachment{*name, obj.Spec.NodeName}, obj.Name, in)
		}
	case *v1.PersistentVolumeClaim:
		c.storage.unbound.include(keyOf(obj), in && !kube.IsBound(obj))
	default:
		if kinds.Of(obj).IsWorkload() {
			c.linkWorkload(obj, in)
		}
	}
}

// notify marks the actors that watch an object.
func (c *Cluster) notify(old, updated kinds.Object) {
	obj := cmp.Or(updated, old)
	switch kind := kinds.Of(obj); kind {
	case kinds.Node:
		c.nodeChanged(c.nodes[obj.GetName()])
	case kinds.PersistentVolume:
		c.dirtyVolumes.add(obj.GetName())
	case kinds.PersistentVolumeClaim:
		c.claimChanged(obj.(*v1.PersistentVolumeClaim), updated == nil)
	case kinds.StorageClass:
		c.retryClaims, c.places = true, nil
	case kinds.PodDisruptionBudget:
		if updated != nil {
			c.dirtyBudgets.add(c.budgets[keyOf(obj)])
		}
	case kinds.LimitRange, kinds.ResourceQuota, kinds.PriorityClass, kinds.RuntimeClass:
		c.retryRefused.add(obj.GetNamespace())
		c.retryHalted = true
	default:
		if kind.IsWorkload() {
			c.workloadChanged(c.owners[obj.GetUID()])
		}
	}
	if updated == nil {
		c.retryRefused.add(old.GetNamespace()) // A quota may have counted it.
	}
	if ref := parentRef(old); ref != nil {
		c.dirtyOwners.add(c.owners[ref.UID])
	}
}

func (c *Cluster) hasQuota(namespace string) bool {
	return len(c.objects[kinds.ResourceQuota][namespace]) > 0
}

// chargeable yields the objects of a namespace that a quota could count.
func (c *Cluster) chargeable(namespace string) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		for _, kind := range kinds.All {
			for _, obj := range c.objects[kind][namespace] {
				if !yield(obj) {
					return
				}
			}
		}
		for _, p := range c.pods[namespace] {
			if !p.overdue && !yield(p.obj) {
				return
			}
		}
	}
}

// ensureNamespace makes a namespace that is used but not declared.
func (c *Cluster) ensureNamespace(name string) {
	if name == "" || c.Get(kinds.Namespace, "", name) != nil {
		return
	}
	c.put(&v1.Namespace{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: c.ids.uid(), CreationTimestamp: c.clock.now(),
			Labels: map[string]string{v1.LabelMetadataName: name},
		},
		Status: v1.NamespaceStatus{Phase: v1.NamespaceActive},
	})
}
