package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// storageIndex relates pods, claims and volumes.
type storageIndex struct {
	users    map[key]set[*pod] // of a claim
	unbound  set[key]
	attached map[attachment]set[string]                  // the names of VolumeAttachments
	reserved map[key]set[string]                         // the volumes that name a claim
	free     map[string]orderedSet[*v1.PersistentVolume] // by class, smallest first
}

type attachment struct{ volume, node string }

func newStorageIndex() storageIndex {
	return storageIndex{
		users: map[key]set[*pod]{}, unbound: set[key]{}, attached: map[attachment]set[string]{},
		reserved: map[key]set[string]{}, free: map[string]orderedSet[*v1.PersistentVolume]{},
	}
}

func (x storageIndex) linkVolume(obj *v1.PersistentVolume, in bool) {
	if ref := obj.Spec.ClaimRef; ref != nil {
		includeIn(x.reserved, key{ref.Namespace, ref.Name}, obj.Name, in)
		return
	}
	class := volume.GetPersistentVolumeClass(obj)
	if _, ok := x.free[class]; !ok {
		x.free[class] = newOrderedSet(func(a, b *v1.PersistentVolume) int {
			return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
		})
	}
	x.free[class].include(obj, in)
}

func usesClaims(obj *v1.Pod) bool {
	for range kube.ClaimNames(obj) {
		return true
	}
	return false
}

// notifyClaims marks the claims of a pod that has come or gone.
func (c *Cluster) notifyClaims(obj *v1.Pod) {
	for name := range kube.ClaimNames(obj) {
		c.dirtyClaims.add(key{obj.Namespace, name})
	}
}

func (c *Cluster) claimChanged(claim *v1.PersistentVolumeClaim, removed bool) {
	k := keyOf(claim)
	c.dirtyClaims.add(k)
	for p := range c.storage.users[k] {
		if p.is(unstarted) && p.node != nil {
			c.starting.add(p)
		}
		if removed && p.owner != nil {
			p.owner.cache.claimsChecked = false
			c.dirtyOwners.add(p.owner)
		}
	}
	if removed {
		for name := range c.storage.reserved[k] {
			c.dirtyVolumes.add(name)
		}
	}
}

func (c *Cluster) runVolumeController() {
	for _, name := range c.dirtyVolumes.take(strings.Compare) {
		if obj := lookup[*v1.PersistentVolume](c, "", name); obj != nil {
			c.syncVolume(obj)
		}
	}
	if c.retryClaims {
		c.retryClaims = false
		for k := range c.storage.unbound {
			c.dirtyClaims.add(k)
		}
	}
	for _, k := range c.dirtyClaims.take(compareKeys) {
		switch claim := lookup[*v1.PersistentVolumeClaim](c, k.namespace, k.name); {
		case claim == nil:
			c.addEphemeralClaim(k)
		case claim.DeletionTimestamp != nil:
			if !c.inUse(k) {
				c.remove(claim)
				c.markReleased(claim)
			}
		case !kube.IsBound(claim):
			c.syncUnboundClaim(claim)
		}
	}
}

// inUse reports whether a claim is protected from deletion: a pod that has a node mounts it.
func (c *Cluster) inUse(claim key) bool {
	for p := range c.storage.users[claim] {
		if p.node != nil {
			return true
		}
	}
	return false
}

// detachVolumes drops a dump's attachments that only a removed pod needed, so that they no longer
// count against its node's limit.
func (c *Cluster) detachVolumes(removed *v1.Pod) {
	for name := range kube.ClaimNames(removed) {
		claim := lookup[*v1.PersistentVolumeClaim](c, removed.Namespace, name)
		if claim == nil {
			continue
		}
		for _, attached := range c.storage.attached[attachment{claim.Spec.VolumeName, removed.Spec.NodeName}].sorted(strings.Compare) {
			users := slices.Collect(maps.Keys(c.storage.users[keyOf(claim)]))
			if !slices.ContainsFunc(users, func(p *pod) bool { return p.obj.Spec.NodeName == removed.Spec.NodeName }) {
				c.remove(c.Get(kinds.VolumeAttachment, "", attached))
			}
		}
	}
}

// markReleased is done when a claim goes, not when a volume is found to lack it: the dump may be
// what lacks it.
func (c *Cluster) markReleased(claim *v1.PersistentVolumeClaim) {
	obj := lookup[*v1.PersistentVolume](c, "", claim.Spec.VolumeName)
	if obj == nil || !volume.IsVolumeBoundToClaim(obj, claim) {
		return
	}
	if obj.Spec.PersistentVolumeReclaimPolicy == v1.PersistentVolumeReclaimDelete && metav1.HasAnnotation(obj.ObjectMeta, volume.AnnDynamicallyProvisioned) {
		c.remove(obj)
		return
	}
	obj = shallowCopy(obj)
	obj.Status.Phase = v1.VolumeReleased
	if obj.Spec.PersistentVolumeReclaimPolicy == v1.PersistentVolumeReclaimRecycle {
		obj.Spec.ClaimRef = nil
	}
	c.put(obj)
}

func (c *Cluster) syncVolume(obj *v1.PersistentVolume) {
	ref := obj.Spec.ClaimRef
	switch unclaimed := ref == nil || ref.UID == "" && obj.Status.Phase != v1.VolumeBound; {
	case obj.DeletionTimestamp != nil:
		if unclaimed || obj.Status.Phase != v1.VolumeBound {
			c.remove(obj)
		}
	case unclaimed && obj.Status.Phase != v1.VolumeAvailable:
		obj = shallowCopy(obj)
		obj.Status.Phase = v1.VolumeAvailable
		c.put(obj)
		fallthrough
	case unclaimed:
		c.retryClaims = true
	}
}

// addEphemeralClaim makes a missing claim if it is that of a pod's ephemeral volume.
func (c *Cluster) addEphemeralClaim(k key) {
	for _, p := range c.storage.users[k].sorted(byBirth) {
		for i := range p.obj.Spec.Volumes {
			v := &p.obj.Spec.Volumes[i]
			if !p.is(unstarted) || v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil || ephemeral.VolumeClaimName(p.obj, v) != k.name {
				continue
			}
			template := v.Ephemeral.VolumeClaimTemplate
			err := c.create(&v1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: k.namespace, Name: k.name, Labels: maps.Clone(template.Labels), Annotations: maps.Clone(template.Annotations),
					OwnerReferences: []metav1.OwnerReference{*controllerRef(p.obj)},
				},
				Spec: *template.Spec.DeepCopy(),
			})
			if err != nil {
				c.warnAbout("ephemeral claims", k.String(), "the claim of an ephemeral volume was refused: %v", err)
			}
			return
		}
	}
}
