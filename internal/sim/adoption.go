package sim

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// adoptOrphans gives a new or changed workload what its selector matches and nobody controls.
func (c *Cluster) adoptOrphans(o *owner) {
	namespace := o.ref.Namespace
	if o.cache.adopted {
		return
	}
	o.cache.adopted = true
	if kinds.Of(o.obj) == kinds.Deployment {
		for _, set := range c.orphanSets[namespace].sorted(ownersByBirth) {
			if o.claims(set.obj) {
				c.adopt(o, set.obj)
			}
		}
		return
	}
	if kind := kinds.Of(o.obj); kind == kinds.StatefulSet || kind == kinds.DaemonSet {
		c.adoptRevisions(o)
	}
	if c.orphanPods[namespace] > 0 {
		for _, p := range c.selectPods(namespace, selectorOf(o.obj)) {
			if p.owner == nil && o.claims(p.obj) {
				c.adopt(o, p.obj)
			}
		}
	}
	if c.orphanSets[namespace].has(o) {
		c.findController(o.obj)
	}
}

// reconsiderOwner releases a pod that no longer matches its controller, and offers an orphan to
// the controllers that match it.
func (c *Cluster) reconsiderOwner(p *pod) {
	if p.obj == nil || p.obj.DeletionTimestamp != nil {
		return
	}
	if o := p.owner; o != nil && selectorOf(o.obj) != nil && !o.claims(p.obj) {
		c.disown(p.obj, o.uid)
	}
	if p.owner == nil {
		c.findController(p.obj)
	}
}

func (c *Cluster) findController(orphan kinds.Object) {
	candidates := c.adopters.candidates(orphan.GetNamespace(), orphan.GetLabels())
	candidates = slices.DeleteFunc(candidates, func(o *owner) bool {
		return !o.claims(orphan) || o.obj.GetDeletionTimestamp() != nil
	})
	if len(candidates) > 0 {
		c.adopt(slices.MinFunc(candidates, ownersByBirth), orphan)
	}
}

// claims reports whether a pod or a ReplicaSet is of the kind, labels and name that the owner controls.
func (o *owner) claims(obj kinds.Object) bool {
	kind := kinds.Of(o.obj)
	if (kind == kinds.Deployment) != (kinds.Of(obj) == kinds.ReplicaSet) {
		return false
	}
	if _, named := ordinalOf(o.ref.Name, obj.GetName()); kind == kinds.StatefulSet && !named {
		return false
	}
	return selects(selectorOf(o.obj), obj.GetLabels())
}

func (c *Cluster) adopt(o *owner, orphan kinds.Object) {
	if orphan.GetDeletionTimestamp() == nil && metav1.GetControllerOfNoCopy(orphan) == nil {
		c.setOwners(orphan, append(slices.Clone(orphan.GetOwnerReferences()), *controllerRef(o.obj)))
	}
}
