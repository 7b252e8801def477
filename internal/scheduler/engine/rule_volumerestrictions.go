package engine

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// VolumeRestrictions keeps a pod from a disk, or a ReadWriteOncePod claim, that another pod is using.
const VolumeRestrictions = "VolumeRestrictions"

// VolumeInUse is its blocker. It sets Pods, and Claim if it is about one.
const VolumeInUse BlockerKind = "VolumeInUse"

var volumeRestrictionsRule = rule{
	name:        VolumeRestrictions,
	points:      PreFilter | Filter,
	filterNeeds: PreFilter,
	podFields:   []*podField{&volumesField},
	watches:     storageWatches,
	preFilter:   refuseMissingClaims,
	filter:      filterVolumeRestrictions,
	awaits:      awaitClaims,
}

const reasonDiskInUse = "node(s) had no available disk"

func (e *Engine) reasonClaimInUse() string {
	if e.release.Has(release.ClaimInUseWording) {
		return "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
	}
	return "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"
}

func refuseMissingClaims(a *attempt) *Blocker {
	if a.pod.volumes == 0 {
		return nil
	}
	for use := range claimsOf(a.pod.obj) {
		if !use.ephemeral && a.engine.storage.claims[use.key] == nil {
			return refuseClaim(use.name, reasonClaimNotFound(use.name))
		}
	}
	return nil
}

// isExclusiveDisk reports whether the volume is of a kind that two pods on one node may be unable to share.
func isExclusiveDisk(v *corev1.Volume) bool {
	return v.GCEPersistentDisk != nil || v.AWSElasticBlockStore != nil || v.ISCSI != nil || v.RBD != nil
}

func disksConflict(a, b *corev1.Volume) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		x, y := a.GCEPersistentDisk, b.GCEPersistentDisk
		return x.PDName == y.PDName && (!x.ReadOnly || !y.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		x, y := a.RBD, b.RBD
		sameCluster := slices.ContainsFunc(x.CephMonitors, func(m string) bool { return slices.Contains(y.CephMonitors, m) })
		return sameCluster && x.RBDPool == y.RBDPool && x.RBDImage == y.RBDImage && (!x.ReadOnly || !y.ReadOnly)
	}
	return false
}

type volumeRestrictionsFilter struct {
	attempt   *attempt
	disks     []*corev1.Volume
	podDeltas podDeltas

	exclusive []string     // the pod's ReadWriteOncePod claims
	taken     []takenClaim // those that are in use
	delta     int
}

type takenClaim struct {
	name  string
	users []*Pod
}

func filterVolumeRestrictions(a *attempt) filter {
	if a.pod.volumes == 0 {
		return nil
	}
	s, pod := &a.engine.storage, a.pod.obj
	f := &volumeRestrictionsFilter{attempt: a}
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; isExclusiveDisk(v) {
			f.disks = append(f.disks, v)
		}
	}
	for use := range claimsOf(pod) {
		claim := s.claims[use.key]
		if claim == nil || use.ephemeral || !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) || slices.Contains(f.exclusive, use.name) {
			continue
		}
		f.exclusive = append(f.exclusive, use.name)
		// A pod whose node is gone holds nothing.
		if users := slices.DeleteFunc(slices.Clone(s.users[use.key]), func(p *Pod) bool { return p.node.obj == nil }); len(users) > 0 {
			slices.SortFunc(users, compareNames)
			f.taken = append(f.taken, takenClaim{use.name, users})
		}
	}
	if len(f.disks)+len(f.taken) == 0 {
		return nil
	}
	f.podDeltas = podDeltas{}
	return f
}

func (f *volumeRestrictionsFilter) diskHolders(n *node) []*Pod {
	if len(f.disks) == 0 {
		return nil
	}
	return slices.DeleteFunc(f.podDeltas.withVolumes(n), func(p *Pod) bool {
		for i := range p.obj.Spec.Volumes {
			if slices.ContainsFunc(f.disks, func(disk *corev1.Volume) bool { return disksConflict(disk, &p.obj.Spec.Volumes[i]) }) {
				return false
			}
		}
		return true
	})
}

func (f *volumeRestrictionsFilter) claimTaken() bool { return len(f.taken)+f.delta > 0 }

func (f *volumeRestrictionsFilter) check(n *node, v *verdict) {
	if len(f.diskHolders(n)) > 0 {
		v.reject(reasonDiskInUse)
	} else if f.claimTaken() {
		v.reject(f.attempt.engine.reasonClaimInUse())
	}
}

func (f *volumeRestrictionsFilter) narrow(nodes nodeset.Set) {
	f.attempt.layout.narrowByCheck(f, nodes)
}

func (f *volumeRestrictionsFilter) divide(d *division) {
	d.apart.Or(d.layout.where(func(n *node) bool { return n.volumes > 0 }))
}

// obstacle counts as check does, where an eviction frees any claim of the same name.
func (f *volumeRestrictionsFilter) obstacle(victims evictable) obstacle {
	if len(f.taken) == 0 {
		return nil
	}
	names := f.exclusive
	return func(n *node) bool {
		for _, p := range n.pods {
			for use := range claimsOf(p.obj) {
				if victims.includes(p) && slices.Contains(names, use.name) {
					return false
				}
			}
		}
		return true
	}
}

func (f *volumeRestrictionsFilter) fingerprint(n *node, key *fingerprinter) {
	if len(f.disks) > 0 {
		writeNodeName(n, key)
	}
}

func (f *volumeRestrictionsFilter) explain(n *node) (blockers []Blocker) {
	if holders := f.diskHolders(n); len(holders) > 0 {
		slices.SortFunc(holders, compareNames)
		blockers = append(blockers, Blocker{Kind: VolumeInUse, Reason: reasonDiskInUse, Pods: holders, Detail: "one of the pod's disks is mounted here by " + listPods(holders)})
	}
	if !f.claimTaken() {
		return blockers
	}
	claim := takenClaim{name: f.exclusive[0]}
	if len(f.taken) > 0 {
		claim = f.taken[0]
	}
	detail := fmt.Sprintf("claim %s is ReadWriteOncePod and in use by %s", claim.name, listPods(claim.users))
	return append(blockers, Blocker{Kind: VolumeInUse, Reason: f.attempt.engine.reasonClaimInUse(), Claim: claim.name, Pods: claim.users, Detail: detail})
}

// adjust compares claims by name alone, across namespaces, because upstream does.
func (f *volumeRestrictionsFilter) adjust(n *node, p *Pod, by int) {
	f.podDeltas.adjust(n, p, by)
	for use := range claimsOf(p.obj) {
		if !use.ephemeral && slices.Contains(f.exclusive, use.name) {
			f.delta += by
		}
	}
}

func (f *volumeRestrictionsFilter) reset() {
	f.delta = 0
	clear(f.podDeltas)
}

func (f *volumeRestrictionsFilter) begin()          {}
func (f *volumeRestrictionsFilter) nodeLocal() bool { return false }
