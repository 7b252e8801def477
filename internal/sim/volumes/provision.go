package volumes

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/provision"
	"github.com/berth-sched/berth/internal/sim/store"
)

// provision plays a provisioner that succeeds. The node is the scheduler's choice, or nil if the
// claim does not wait for one.
func (c *Controller) provision(claim *v1.PersistentVolumeClaim, selected *v1.Node) {
	class, n := c.classOf(claim), selected
	if selected != nil {
		claim = store.Copy(claim)
		claim.Annotations = store.With(claim.Annotations, volume.AnnSelectedNode, selected.Name)
	} else {
		n = c.placesOf(class).For(claim)
	}
	var csiNode *storagev1.CSINode
	if n != nil {
		csiNode = store.Lookup[*storagev1.CSINode](c.store, "", n.Name)
	}
	obj := provision.Volume(claim, class, n, csiNode)
	obj.UID, obj.CreationTimestamp = c.store.IDs.UID(), c.store.Now()
	if affinity := obj.Spec.NodeAffinity; selected == nil && affinity != nil {
		var values []string
		for _, requirement := range affinity.Required.NodeSelectorTerms[0].MatchExpressions {
			values = append(values, requirement.Values...)
		}
		c.store.Warn("class "+class.Name, store.KeyOf(claim).String(),
			"StorageClass %s binds at once, so its provisioner chooses the zone; the plan assumed %s for claim %s",
			class.Name, strings.Join(values, ", "), store.KeyOf(claim))
	}
	c.bindClaim(claim, obj)
}

func (c *Controller) placesOf(class *storagev1.StorageClass) provision.Places {
	places, known := c.places[class.Name]
	if !known {
		var nodes []*v1.Node
		for obj := range c.store.All(kinds.Node, "") {
			nodes = append(nodes, obj.(*v1.Node))
		}
		places = provision.PlacesOf(class, nodes)
		c.places[class.Name] = places
	}
	return places
}
