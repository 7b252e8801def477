package live

import (
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-sched/berth/internal/live/mirror"
)

func (s *scheduler) apply(update mirror.Update) {
	for _, change := range update.Changes {
		if len(s.extenders.chain) > 0 {
			s.wakeRefusedBy(change)
		}
		obj, isPod := change.Object.(*v1.Pod)
		switch {
		case isPod && change.Gone:
			s.removePod(obj)
		case isPod:
			s.setPod(obj)
		case change.Gone:
			s.engine.Remove(change.Object)
		default:
			s.engine.Set(change.Object)
		}
		switch obj := change.Object.(type) {
		case *v1.Node:
			s.nodeChanged(obj, change.Gone)
		case *v1.PersistentVolume:
			record(s.volumes, obj.Name, obj, change.Gone)
			s.storageChanged = true
		case *v1.PersistentVolumeClaim:
			record(s.claims, cache.MetaObjectToName(obj), obj, change.Gone)
			s.storageChanged = true
		case *resourcev1.ResourceClaim:
			s.resourceClaimChanged(obj, change.Gone)
		}
	}
	if update.Access != nil {
		s.noteAccess(*update.Access)
	}
}

func record[K comparable, V any](objects map[K]V, key K, obj V, gone bool) {
	if gone {
		delete(objects, key)
	} else {
		objects[key] = obj
	}
}

// nodeChanged withdraws the bindings to a node that has changed or gone since it was chosen. The API server would not
// refuse them: it binds a pod to any name.
func (s *scheduler) nodeChanged(node *v1.Node, gone bool) {
	old := s.nodes[node.Name]
	record(s.nodes, node.Name, node, gone)
	if old == nil || !gone && !s.engine.NodeChanged(old, node) {
		return
	}
	for p := range s.reserved {
		if p.binding.node == node.Name {
			s.withdraw(p)
		}
	}
	for p := range s.nominees {
		if p.handle.NominatedNodeName() == node.Name {
			s.enqueue(p)
		}
	}
}
