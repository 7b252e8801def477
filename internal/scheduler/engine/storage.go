package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// storage holds the objects that the volume rules read.
type storage struct {
	claims  map[key]*corev1.PersistentVolumeClaim
	volumes map[string]*volume
	classes map[string]*storagev1.StorageClass
	drivers map[string]*storagev1.CSIDriver

	capacities        map[key]*capacity
	capacitiesByClass map[string][]*capacity // each list by name

	// Each volume is in one of these: unclaimed by class, smallest first, or promised by claim.
	unclaimed map[string][]*volume
	promised  map[key][]*volume
	// selected holds the nodes that Reserve chose for claims, until the claims show them.
	selected map[key]chosenNode

	users       map[key][]*Pod // the placed pods of each claim
	csiNodeSeen bool
}

type volume struct {
	obj  *corev1.PersistentVolume
	size int64
	// claim is the object's claimRef, or until it has one the claim for which holder reserved it.
	claim         *corev1.ObjectReference
	holder        *Pod
	accessibility cachedAccessibility
}

type capacity struct {
	obj           *storagev1.CSIStorageCapacity
	accessibility cachedAccessibility
}

type chosenNode struct {
	node   string
	holder *Pod
}

func newStorage() storage {
	return storage{
		claims:            map[key]*corev1.PersistentVolumeClaim{},
		volumes:           map[string]*volume{},
		classes:           map[string]*storagev1.StorageClass{},
		drivers:           map[string]*storagev1.CSIDriver{},
		capacities:        map[key]*capacity{},
		capacitiesByClass: map[string][]*capacity{},
		unclaimed:         map[string][]*volume{},
		promised:          map[key][]*volume{},
		selected:          map[key]chosenNode{},
		users:             map[key][]*Pod{},
	}
}

func (e *Engine) changeStorage(obj runtime.Object, exists bool) {
	s := &e.storage
	switch obj := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		store(s.claims, keyOf(obj), orNil(obj, exists))
		if !exists || obj.Spec.VolumeName != "" || obj.Annotations[volumehelpers.AnnSelectedNode] != "" {
			delete(s.selected, keyOf(obj))
		}
	case *corev1.PersistentVolume:
		s.setVolume(obj.Name, orNil(obj, exists))
	case *storagev1.StorageClass:
		store(s.classes, obj.Name, orNil(obj, exists))
	case *storagev1.CSIDriver:
		store(s.drivers, obj.Name, orNil(obj, exists))
	case *storagev1.CSIStorageCapacity:
		s.setCapacity(keyOf(obj), orNil(obj, exists))
	case *storagev1.CSINode:
		e.setCSINode(e.node(obj.Name), orNil(obj, exists))
	case *storagev1.VolumeAttachment:
		n := e.node(obj.Spec.NodeName)
		if n.attachments == nil {
			n.attachments = map[string]*storagev1.VolumeAttachment{}
		}
		store(n.attachments, obj.Name, orNil(obj, exists))
		e.forgetIfUnused(n)
	default:
		return
	}
	e.fire(&e.triggers.storage)
}

func (e *Engine) setCSINode(n *node, obj *storagev1.CSINode) {
	n.csi, n.lowestLimit = obj, math.MaxInt32
	if obj != nil {
		e.storage.csiNodeSeen = true
		for _, driver := range obj.Spec.Drivers {
			if limit, ok := attachLimit(&driver); ok {
				n.lowestLimit = min(n.lowestLimit, limit)
			}
		}
	}
	e.forgetIfUnused(n)
}

func (s *storage) setVolume(name string, obj *corev1.PersistentVolume) {
	old := s.volumes[name]
	if old != nil {
		s.unindex(old)
		delete(s.volumes, name)
	}
	if obj == nil {
		return
	}
	v := &volume{obj: obj, size: obj.Spec.Capacity.Storage().Value(), claim: obj.Spec.ClaimRef}
	if v.claim == nil && old != nil && old.holder != nil {
		v.claim, v.holder = old.claim, old.holder
	}
	s.volumes[name] = v
	s.index(v)
}

func (s *storage) index(v *volume) {
	if v.claim != nil {
		insertSorted(s.promised, key{v.claim.Namespace, v.claim.Name}, v, compareVolumes)
	} else {
		insertSorted(s.unclaimed, volumehelpers.GetPersistentVolumeClass(v.obj), v, compareVolumes)
	}
}

func (s *storage) unindex(v *volume) {
	if v.claim != nil {
		deleteSorted(s.promised, key{v.claim.Namespace, v.claim.Name}, v, compareVolumes)
	} else {
		deleteSorted(s.unclaimed, volumehelpers.GetPersistentVolumeClass(v.obj), v, compareVolumes)
	}
}

func compareVolumes(a, b *volume) int {
	return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.obj.Name, b.obj.Name))
}

func (s *storage) setCapacity(k key, obj *storagev1.CSIStorageCapacity) {
	byName := func(a, b *capacity) int {
		return cmp.Or(cmp.Compare(a.obj.Name, b.obj.Name), cmp.Compare(a.obj.Namespace, b.obj.Namespace))
	}
	if old := s.capacities[k]; old != nil {
		deleteSorted(s.capacitiesByClass, old.obj.StorageClassName, old, byName)
		delete(s.capacities, k)
	}
	if obj != nil {
		s.capacities[k] = &capacity{obj: obj}
		insertSorted(s.capacitiesByClass, obj.StorageClassName, s.capacities[k], byName)
	}
}

func insertSorted[K comparable, V any](lists map[K][]V, k K, item V, compare func(a, b V) int) {
	at, _ := slices.BinarySearchFunc(lists[k], item, compare)
	lists[k] = slices.Insert(lists[k], at, item)
}

func deleteSorted[K comparable, V any](lists map[K][]V, k K, item V, compare func(a, b V) int) {
	if at, found := slices.BinarySearchFunc(lists[k], item, compare); found {
		lists[k] = slices.Delete(lists[k], at, at+1)
	}
	if len(lists[k]) == 0 {
		delete(lists, k)
	}
}

func (s *storage) countUser(p *Pod, by int) {
	for use := range claimsOf(p.obj) {
		switch {
		case use.ephemeral:
		case by > 0:
			s.users[use.key] = append(s.users[use.key], p)
		case len(s.users[use.key]) > 1:
			s.users[use.key] = without(s.users[use.key], p)
		default:
			delete(s.users, use.key)
		}
	}
}

// A claimUse is one of a pod's volumes that stands for a claim.
type claimUse struct {
	key
	ephemeral bool
}

func claimsOf(pod *corev1.Pod) iter.Seq[claimUse] {
	return func(yield func(claimUse) bool) {
		for i := range pod.Spec.Volumes {
			v, more := &pod.Spec.Volumes[i], true
			if v.PersistentVolumeClaim != nil {
				more = yield(claimUse{key: key{pod.Namespace, v.PersistentVolumeClaim.ClaimName}})
			} else if v.Ephemeral != nil {
				more = yield(claimUse{key: key{pod.Namespace, ephemeral.VolumeClaimName(pod, v)}, ephemeral: true})
			}
			if !more {
				return
			}
		}
	}
}

// countAttachable returns how many of the pod's volumes any volume rule reads.
func countAttachable(pod *corev1.Pod) (count int) {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.PersistentVolumeClaim != nil || v.Ephemeral != nil || isExclusiveDisk(v) || v.AzureDisk != nil || v.Cinder != nil || v.PortworxVolume != nil {
			count++
		}
	}
	return count
}

func claimNotFound(name string) *refusal {
	return &refusal{reason: `persistentvolumeclaim "` + name + `" not found`, claim: name}
}

// waitsForPod reports whether the class binds its claims only once a pod has a node.
func waitsForPod(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// A storageFilter is retried when a storage object changes.
type storageFilter struct {
	attempt *attempt
}

func (f *storageFilter) awaits() []*Trigger { return []*Trigger{&f.attempt.engine.triggers.storage} }

// podDeltas are the pods that a filter is to take as having come to a node (+1) or left it (-1).
type podDeltas map[*Pod]int

func (v podDeltas) adjust(_ *node, p *Pod, by int) {
	if p.volumes == 0 {
		return
	}
	if v[p] += by; v[p] == 0 {
		delete(v, p)
	}
}

// withVolumes returns the pods that would be on the node and have volumes.
func (v podDeltas) withVolumes(n *node) []*Pod {
	var pods []*Pod
	for _, p := range n.pods {
		if p.volumes > 0 && v[p] >= 0 {
			pods = append(pods, p)
		}
	}
	for p, by := range v {
		if by > 0 {
			pods = append(pods, p)
		}
	}
	return pods
}
