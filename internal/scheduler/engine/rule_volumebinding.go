package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// VolumeBinding keeps a pod on the nodes where each of its claims has a volume, or can get one.
const VolumeBinding = "VolumeBinding"

// Its blockers set Claim. The other volume rules use the first two as well.
const (
	ClaimUnusable     BlockerKind = "ClaimUnusable"     // it is missing, lost, being deleted or waiting to be bound
	VolumeElsewhere   BlockerKind = "VolumeElsewhere"   // also Volume
	VolumeUnavailable BlockerKind = "VolumeUnavailable" // also Unprovided: no volume to bind and none to provision
)

// An UnprovidedClaim is a claim that can get no volume on a node.
type UnprovidedClaim struct {
	Cause UnprovidedCause
	Class string
	Size  resource.Quantity
	// SelectedNode is the node for which its volume is being provisioned, if any.
	SelectedNode string
}

// An UnprovidedCause says why a claim can get no volume on a node.
type UnprovidedCause int

const (
	// NoCapacity means that the driver reports too little room there.
	NoCapacity UnprovidedCause = iota
	// OtherNodeSelected means that its volume is being provisioned for another node.
	OtherNodeSelected
	// TopologyNotAllowed means that the class's allowedTopologies leave the node out.
	TopologyNotAllowed
	// NoProvisioner means that the class provisions nothing, and no volume that the node reaches is free.
	NoProvisioner
)

var volumeBindingRule = rule{
	name:        VolumeBinding,
	points:      PreFilter | Filter | PreScore | Score | Reserve | PreBind,
	filterNeeds: PreFilter | Reserve | PreBind,
	scoreNeeds:  PreFilter,
	weight:      1,
	defaults:    func(p *Profile) { p.VolumeCurve, p.BindTimeout = Curve{{0, maxScore}, {100, 0}}, 10*time.Minute },
	podFields:   []*podField{&volumesField},
	nodeFields:  []*nodeField{&accessibilityField},
	watches:     storageWatches,
	preFilter:   refuseUnusableClaims,
	filter:      filterVolumeBinding,
	score:       scoreVolumeBinding,
	awaits:      awaitClaims,
	reserve:     holdVolumes,
}

// A volumeFault is a set of reasons why a node cannot have the pod's volumes.
type volumeFault uint8

const (
	inaccessible volumeFault = 1 << iota
	nothingToBind
	tooLittleStorage
	volumeMissing
)

var volumeFaultReasons = [...]string{
	"node(s) didn't match PersistentVolume's node affinity",
	"node(s) didn't find available persistent volumes to bind",
	"node(s) did not have enough free storage",
	"node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
}

func (b *volumeBinder) reason(bit int) string {
	if 1<<bit == inaccessible && !b.attempt.engine.release.Has(release.VolumeAffinityWording) {
		return "node(s) had volume node affinity conflict"
	}
	return volumeFaultReasons[bit]
}

func refuseUnusableClaims(a *attempt) *Blocker {
	if a.pod.volumes == 0 {
		return nil
	}
	var immediate *Blocker
	for use := range claimsOf(a.pod.obj) {
		claim := a.engine.storage.claims[use.key]
		if reason := whyUnusable(a.pod.obj, use, claim); reason != "" {
			return refuseClaim(use.name, reason)
		}
		if immediate == nil && !kube.IsBound(claim) && !a.engine.storage.waiting(claim) {
			immediate = refuseClaim(use.name, "pod has unbound immediate PersistentVolumeClaims")
		}
	}
	return immediate
}

func whyUnusable(pod *corev1.Pod, use claimUse, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case claim == nil && use.ephemeral:
		return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", use.name)
	case claim == nil:
		return reasonClaimNotFound(use.name)
	case claim.Status.Phase == corev1.ClaimLost:
		return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", claim.Name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", claim.Name)
	case use.ephemeral:
		if err := ephemeral.VolumeIsForPod(pod, claim); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (s *storage) waiting(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && waitsForPod(s.classes[volumehelpers.GetPersistentVolumeClaimClass(claim)])
}

type boundClaim struct {
	obj            *corev1.PersistentVolumeClaim
	accessibleFrom nodeset.Set // nil if its volume does not exist
}

// A volumeBinder finds each of a pod's claims a volume on a node.
type volumeBinder struct {
	attempt *attempt
	bound   []boundClaim
	// waiting has those with a selected node first, then the rest by size.
	waiting []*waitingClaim

	// What solve last found: a volume for each waiting claim, nil for one to provision, and the claims at fault.
	matches        []*volume
	boundAtFault   *corev1.PersistentVolumeClaim
	waitingAtFault *waitingClaim
}

func filterVolumeBinding(a *attempt) filter {
	if b := newVolumeBinder(a); b != nil {
		return b
	}
	return nil
}

func newVolumeBinder(a *attempt) *volumeBinder {
	if a.pod.volumes == 0 {
		return nil
	}
	s, b := &a.engine.storage, &volumeBinder{attempt: a}
	for use := range claimsOf(a.pod.obj) {
		switch claim := s.claims[use.key]; {
		case claim == nil:
		case kube.IsBound(claim):
			b.bound = append(b.bound, boundClaim{claim, a.accessibleFrom(s.volumes[claim.Spec.VolumeName])})
		case s.waiting(claim):
			b.waiting = append(b.waiting, &waitingClaim{
				obj:      claim,
				class:    s.classes[volumehelpers.GetPersistentVolumeClaimClass(claim)],
				size:     claim.Spec.Resources.Requests.Storage().Value(),
				selected: cmp.Or(claim.Annotations[volumehelpers.AnnSelectedNode], s.selected[use.key].node),
			})
		}
	}
	if len(b.bound)+len(b.waiting) == 0 {
		return nil
	}
	order := func(c *waitingClaim) int64 {
		if c.selected != "" {
			return -1
		}
		return c.size
	}
	slices.SortStableFunc(b.waiting, func(x, y *waitingClaim) int { return cmp.Compare(order(x), order(y)) })
	for i, c := range b.waiting {
		c.repeated = slices.ContainsFunc(b.waiting[:i], func(other *waitingClaim) bool { return other.obj == c.obj })
		if a.findProvisioning(c); c.selected == "" {
			a.findOffers(c, i+1)
		}
	}
	b.matches = make([]*volume, len(b.waiting))
	return b
}

// accessibleFrom returns the nodes that can use a bound volume. Where a node has handed
// an in-tree plugin over to its CSI driver, the affinity is that of the translated volume.
func (a *attempt) accessibleFrom(v *volume) nodeset.Set {
	if v == nil {
		return nil
	}
	nodes := a.volumeAccessibility(v).set(a.layout)
	plugin := migratedPlugin(v.obj, nil)
	if plugin == "" {
		return nodes
	}
	translated, err := translator.TranslateInTreePVToCSI(klog.Logger{}, v.obj)
	if err != nil {
		return nodes
	}
	migrated := a.layout.where(func(n *node) bool {
		return n.csi != nil && slices.Contains(strings.Split(n.csi.Annotations[corev1.MigratedPluginsAnnotationKey], ","), plugin)
	})
	nodes.AndNot(migrated)
	migrated.And(a.layout.matching(volumeAffinity(translated)))
	nodes.Or(migrated)
	return nodes
}

func (b *volumeBinder) solve(n *node) volumeFault {
	return b.checkBound(n) | b.placeWaiting(n)
}

func (b *volumeBinder) checkBound(n *node) volumeFault {
	for _, c := range b.bound {
		if b.boundAtFault = c.obj; c.accessibleFrom == nil {
			return volumeMissing
		} else if !c.accessibleFrom.Has(n.index) {
			return inaccessible
		}
	}
	return 0
}

func (b *volumeBinder) placeWaiting(n *node) volumeFault {
	for i, c := range b.waiting {
		if b.waitingAtFault = c; c.selected != "" && c.selected != n.name {
			return nothingToBind
		}
		b.matches[i] = nil
		for _, v := range c.offersAt(n.index) {
			if v == nil || !slices.Contains(b.matches[:i], v) {
				b.matches[i] = v
				break
			}
		}
	}
	for i, c := range b.waiting {
		switch b.waitingAtFault = c; {
		case b.matches[i] != nil:
		case !c.provisionable.Has(n.index):
			return nothingToBind
		case c.capacityAt != nil && c.capacityAt[n.index] == nil:
			return tooLittleStorage
		}
	}
	return 0
}

func (b *volumeBinder) check(n *node, v *verdict) {
	faults := b.solve(n)
	for bit := range volumeFaultReasons {
		if faults&(1<<bit) != 0 {
			v.rejectUnresolvable(b.reason(bit))
		}
	}
}

// differsByNode reports whether nodes differ in the volumes or the capacity that they have for the waiting claims.
func (b *volumeBinder) differsByNode() bool {
	return slices.ContainsFunc(b.waiting, func(c *waitingClaim) bool { return c.offers != nil || c.capacityAt != nil })
}

// needsEachNode reports whether the nodes that can serve the waiting claims are more than a matter of sets.
func (b *volumeBinder) needsEachNode() bool {
	return b.differsByNode() || len(b.waiting) > 0 && b.waiting[0].selected != ""
}

func (b *volumeBinder) narrow(nodes nodeset.Set) {
	for _, c := range b.bound {
		if c.accessibleFrom == nil {
			clear(nodes)
		} else {
			nodes.And(c.accessibleFrom)
		}
	}
	if b.needsEachNode() {
		b.attempt.layout.narrowByCheck(b, nodes)
		return
	}
	for _, c := range b.waiting {
		nodes.And(c.provisionable)
	}
}

func (b *volumeBinder) divide(d *division) {
	if b.needsEachNode() {
		d.apart.Or(d.layout.all)
		return
	}
	for _, c := range b.bound {
		if c.accessibleFrom != nil {
			d.by(c.accessibleFrom)
		}
	}
	for _, c := range b.waiting {
		d.by(c.provisionable)
	}
}

// obstacle leaves out a volume of a migrated plugin, whose affinity depends on the node's CSINode too.
func (b *volumeBinder) obstacle(evictable) obstacle {
	var affinities []*nodeSelector
	for _, c := range b.bound {
		if v := b.attempt.engine.storage.volumes[c.obj.Spec.VolumeName]; v != nil && migratedPlugin(v.obj, nil) == "" {
			affinities = append(affinities, b.attempt.volumeAccessibility(v).selector)
		}
	}
	l := b.attempt.layout
	unprovided := l.none()
	if b.needsEachNode() {
		unprovided = l.where(func(n *node) bool { return b.placeWaiting(n) != 0 })
	} else {
		for _, c := range b.waiting {
			lacking := l.all.Clone()
			lacking.AndNot(c.provisionable)
			unprovided.Or(lacking)
		}
	}
	getsNoVolume := b.attempt.whileUnchanged(unprovided)
	return func(n *node) bool {
		return getsNoVolume(n) || slices.ContainsFunc(affinities, func(s *nodeSelector) bool { return !s.allows(n) })
	}
}

func (b *volumeBinder) fingerprint(n *node, key *fingerprinter) {
	key.number(int64(b.solve(n)))
	if key.flag(b.boundAtFault != nil) {
		key.text(b.boundAtFault.Name)
	}
	if key.flag(b.waitingAtFault != nil) {
		key.text(b.waitingAtFault.obj.Name)
	}
}

func (b *volumeBinder) explain(n *node) (blockers []Blocker) {
	faults := b.solve(n)
	for bit := range volumeFaultReasons {
		if fault := volumeFault(1 << bit); faults&fault != 0 {
			blocker := b.describe(fault)
			blocker.Reason = b.reason(bit)
			blockers = append(blockers, blocker)
		}
	}
	return blockers
}

func (b *volumeBinder) describe(fault volumeFault) Blocker {
	if fault == volumeMissing || fault == inaccessible {
		claim, name := b.boundAtFault.Name, b.boundAtFault.Spec.VolumeName
		kind, where := ClaimUnusable, "does not exist"
		if v := b.attempt.engine.storage.volumes[name]; v != nil {
			kind, where = VolumeElsewhere, "is tied to "+describeAffinity(v.obj)
		}
		return Blocker{Kind: kind, Claim: claim, Volume: name, Detail: fmt.Sprintf("claim %s is bound to volume %s, which %s", claim, name, where)}
	}
	c := b.waitingAtFault
	u := &UnprovidedClaim{Class: c.class.Name, Size: *c.obj.Spec.Resources.Requests.Storage(), SelectedNode: c.selected}
	detail := fmt.Sprintf("claim %s needs %s of class %s", c.obj.Name, c.obj.Spec.Resources.Requests.Storage(), u.Class)
	switch {
	case fault == tooLittleStorage:
		u.Cause, detail = NoCapacity, detail+", and the driver reports less room here"
	case c.selected != "":
		u.Cause, detail = OtherNodeSelected, fmt.Sprintf("claim %s is being provisioned for %s", c.obj.Name, c.selected)
	case provisions(c.class):
		u.Cause, detail = TopologyNotAllowed, detail+", whose allowedTopologies leave this node out"
	default:
		u.Cause, detail = NoProvisioner, detail+", which has no provisioner and no such volume free here"
	}
	return Blocker{Kind: VolumeUnavailable, Claim: c.obj.Name, Unprovided: u, Detail: detail}
}

func describeAffinity(obj *corev1.PersistentVolume) string {
	var terms []string
	for _, term := range volumeAffinity(obj).terms {
		var requirements []string
		for i := range term.labels {
			requirements = append(requirements, DescribeRequirement(&term.labels[i]))
		}
		terms = append(terms, strings.Join(requirements, " and "))
	}
	return cmp.Or(strings.Join(terms, ", or "), "its zone")
}

// A volumeScorer scores how fully the claims would use the volumes, or else the capacity, that a node has for them.
type volumeScorer struct {
	scores nodeset.Column
}

type classUse struct {
	class               string
	requested, capacity int64
}

func scoreVolumeBinding(a *attempt) scorer {
	b := filterOf[*volumeBinder](a)
	if b == nil || !b.differsByNode() || !a.engine.release.Has(release.StorageCapacityScore) {
		return nil
	}
	s := &volumeScorer{nodeset.NewColumn(len(a.layout.nodes))}
	var uses []classUse
	for i := range a.layout.all.All() {
		n := a.layout.nodes[i]
		if b.placeWaiting(n) != 0 {
			continue
		}
		var sum int64
		uses = b.usesByClass(n, uses[:0])
		for _, use := range uses {
			sum += a.profile.VolumeCurve.score(use.requested, use.capacity)
		}
		s.scores.Put(i, int64(math.Round(float64(sum)/float64(max(len(uses), 1)))))
	}
	return s
}

// usesByClass adds up the last solution. Existing volumes, if it has any, are all that count.
func (b *volumeBinder) usesByClass(n *node, uses []classUse) []classUse {
	useOf := func(class string) *classUse {
		at := slices.IndexFunc(uses, func(u classUse) bool { return u.class == class })
		if at < 0 {
			at, uses = len(uses), append(uses, classUse{class: class})
		}
		return &uses[at]
	}
	static := slices.ContainsFunc(b.matches, func(v *volume) bool { return v != nil })
	for i, c := range b.waiting {
		if v := b.matches[i]; v != nil {
			use := useOf(v.obj.Spec.StorageClassName)
			use.requested, use.capacity = use.requested+c.size, use.capacity+v.size
		} else if !static && c.capacityAt != nil {
			use := useOf(c.class.Name)
			use.requested += c.size
			if total := c.capacityAt[n.index].obj.Capacity; total != nil {
				use.capacity = total.Value()
			}
		}
	}
	return uses
}

func (s *volumeScorer) inputs(sets []nodeset.Set) []nodeset.Set {
	return append(sets, s.scores.Planes()...)
}

func (s *volumeScorer) score(_ nodeset.Set, samples []int, scores []int64) {
	for i, node := range samples {
		scores[i] = s.scores.Get(node)
	}
}
