package engine

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// volumesField is each pod's own, since the pods of a StatefulSet differ in their claims.
var volumesField = podField{
	perPod: func(p *podInfo) bool {
		p.volumes = countAttachable(p.obj)
		return p.volumes > 0
	},
	count: func(e *Engine, p *Pod, by int) {
		p.node.volumes += by * p.volumes
		e.storage.countUser(p, by)
		for use := range claimsOf(p.obj) {
			e.fire(e.catalog.claimTriggers[use.key])
		}
	},
}

// storageWatches are those of all four volume rules. They outdate no attempt, since those rules
// make their filters anew for each pod that has volumes.
var storageWatches = []*watch{
	watching((*Engine).setClaim),
	watching(func(e *Engine, obj *corev1.PersistentVolume, exists bool) {
		e.fireForUsers(e.storage.volumes[obj.Name])
		e.storage.setVolume(obj.Name, orNil(obj, exists))
		e.fireForVolume(e.storage.volumes[obj.Name])
	}),
	watching(func(e *Engine, obj *storagev1.StorageClass, exists bool) {
		store(e.storage.classes, obj.Name, orNil(obj, exists))
		e.fire(&e.storage.settingsChanged)
	}),
	watching(func(e *Engine, obj *storagev1.CSIDriver, exists bool) {
		store(e.storage.drivers, obj.Name, orNil(obj, exists))
		e.fire(&e.storage.settingsChanged)
	}),
	watching(func(e *Engine, obj *storagev1.CSIStorageCapacity, exists bool) {
		e.storage.setCapacity(keyOf(obj), orNil(obj, exists))
		e.fire(&e.storage.offersChanged)
	}),
	watching((*Engine).setCSINode),
	watching((*Engine).setAttachment),
}

func (e *Engine) setClaim(obj *corev1.PersistentVolumeClaim, exists bool) {
	store(e.storage.claims, keyOf(obj), orNil(obj, exists))
	if !exists || obj.Spec.VolumeName != "" || obj.Annotations[volumehelpers.AnnSelectedNode] != "" {
		delete(e.storage.selected, keyOf(obj))
	}
	e.fire(e.catalog.claimTriggers[keyOf(obj)])
	e.fire(&e.storage.attachedChanged)
}

// fireForVolume wakes the pods that have the volume, or could get it. It may be nil.
func (e *Engine) fireForVolume(v *volume) {
	if e.fireForUsers(v); v != nil && v.claim == nil {
		e.fire(&e.storage.offersChanged)
	}
}

// fireForUsers is for a volume as it was before a change: that a free one has gone helps nobody who wants one.
func (e *Engine) fireForUsers(v *volume) {
	if v == nil {
		return
	}
	e.fire(e.catalog.volumeTriggers[v.obj.Name])
	e.fire(&e.storage.attachedChanged)
	if v.claim != nil {
		e.fire(e.catalog.claimTriggers[key{v.claim.Namespace, v.claim.Name}])
	}
}

// awaitClaims returns the triggers of the pod's own claims, and of the volumes that those have or could get.
func awaitClaims(a *attempt) []*Trigger {
	if a.pod.volumes == 0 {
		return nil
	}
	s, c := &a.engine.storage, a.engine.catalog
	triggers := []*Trigger{&s.settingsChanged}
	for use := range claimsOf(a.pod.obj) {
		triggers = append(triggers, c.claimTriggers.of(use.key))
		switch claim := s.claims[use.key]; {
		case claim == nil:
		case claim.Spec.VolumeName != "":
			triggers = append(triggers, c.volumeTriggers.of(claim.Spec.VolumeName))
		default:
			triggers = append(triggers, &s.offersChanged)
		}
	}
	return triggers
}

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
	// selected holds the nodes that ReserveNode chose for claims, until the claims show them.
	selected map[key]chosenNode

	users       map[key][]*Pod // the placed pods of each claim
	csiNodeSeen bool

	settingsChanged Trigger // a class or a driver
	offersChanged   Trigger // a volume that no claim has, or a driver's capacity
	attachedChanged Trigger // any claim or volume, which could alter what counts as attached to some node
}

// nodeStorage is what the volume rules keep for one node name.
type nodeStorage struct {
	csi         *storagev1.CSINode
	lowestLimit int // of the drivers in csi, if it is set
	attachments map[string]*storagev1.VolumeAttachment
	volumes     int // of its pods, that might count against an attachment limit
}

func (s *nodeStorage) objects() int {
	if s.csi == nil {
		return len(s.attachments)
	}
	return len(s.attachments) + 1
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

func (e *Engine) setCSINode(obj *storagev1.CSINode, exists bool) {
	e.changeNodeStorage(obj.Name, func(s *nodeStorage) {
		s.csi, s.lowestLimit = orNil(obj, exists), math.MaxInt32
		for _, driver := range obj.Spec.Drivers {
			if limit, ok := attachLimit(&driver); ok {
				s.lowestLimit = min(s.lowestLimit, limit)
			}
		}
	})
	e.storage.csiNodeSeen = e.storage.csiNodeSeen || exists
}

func (e *Engine) setAttachment(obj *storagev1.VolumeAttachment, exists bool) {
	e.changeNodeStorage(obj.Spec.NodeName, func(s *nodeStorage) {
		if exists {
			put(&s.attachments, obj.Name, obj)
		} else {
			delete(s.attachments, obj.Name)
		}
	})
}

func (e *Engine) changeNodeStorage(nodeName string, change func(*nodeStorage)) {
	n := e.node(nodeName)
	n.references -= n.objects()
	change(&n.nodeStorage)
	n.references += n.objects()
	e.mayHaveRoom(n)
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

// refuseClaim is a pre-filter's refusal of a pod for one of its claims.
func refuseClaim(name, reason string) *Blocker {
	b := &Blocker{Kind: ClaimUnusable, Claim: name, Reason: reason, Detail: reason}
	if !strings.Contains(reason, name) {
		b.Detail += " (" + name + ")"
	}
	return b
}

func reasonClaimNotFound(name string) string { return `persistentvolumeclaim "` + name + `" not found` }

// waitsForPod reports whether the class binds its claims only once a pod has a node.
func waitsForPod(class *storagev1.StorageClass) bool {
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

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
