package sim

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/provision"
)

// provision plays a provisioner that succeeds. The node is the scheduler's choice, or nil if the
// claim does not wait for one.
func (c *Cluster) provision(claim *v1.PersistentVolumeClaim, selected *v1.Node) {
	class, n := c.classOf(claim), selected
	if selected != nil {
		claim = shallowCopy(claim)
		claim.Annotations = with(claim.Annotations, volume.AnnSelectedNode, selected.Name)
	} else {
		n = c.placesOf(class).For(claim)
	}
	var csiNode *storagev1.CSINode
	if n != nil {
		csiNode = lookup[*storagev1.CSINode](c, "", n.Name)
	}
	obj := provision.Volume(claim, class, n, csiNode)
	obj.UID, obj.CreationTimestamp = c.ids.uid(), c.clock.now()
	if affinity := obj.Spec.NodeAffinity; selected == nil && affinity != nil {
		var values []string
		for _, requirement := range affinity.Required.NodeSelectorTerms[0].MatchExpressions {
			values = append(values, requirement.Values...)
		}
		c.warnAbout("class "+class.Name, keyOf(claim).String(),
			"StorageClass %s binds at once, so its provisioner chooses the zone; the plan assumed %s for claim %s",
			class.Name, strings.Join(values, ", "), keyOf(claim))
	}
	c.bindClaim(claim, obj)
}

func (c *Cluster) placesOf(class *storagev1.StorageClass) provision.Places {
	places, known := c.places[class.Name]
	if !known {
		var nodes []*v1.Node
		for obj := range c.objects[kinds.Node].in("") {
			nodes = append(nodes, obj.(*v1.Node))
		}
		if c.places == nil {
			c.places = map[string]provision.Places{}
		}
		places = provision.PlacesOf(class, nodes)
		c.places[class.Name] = places
	}
	return places
}
