package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/csi-translation-lib/plugins"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube/release"
	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// NodeVolumeLimits keeps a pod off the nodes that cannot attach its volumes.
const NodeVolumeLimits = "NodeVolumeLimits"

// VolumeLimit is its blocker. The Detail has the node as its subject.
const VolumeLimit BlockerKind = "VolumeLimit"

var volumeLimitsRule = rule{
	name:      NodeVolumeLimits,
	points:    PreFilter | Filter,
	podFields: []*podField{&volumesField},
	watches:   storageWatches,
	filter:    filterVolumeLimits,
	awaits:    awaitAttachments,
}

const reasonTooManyVolumes = "node(s) exceed max volume count"

var translator = csitranslation.New()

// migratedPlugins are the in-tree plugins whose volumes the scheduler counts under a CSI driver.
var migratedPlugins = []string{
	plugins.AWSEBSInTreePluginName, plugins.AzureDiskInTreePluginName, plugins.CinderInTreePluginName,
	plugins.GCEPDInTreePluginName, plugins.PortworxVolumePluginName,
}

// migratedPlugin returns the plugin of a persistent or an inline volume if it is one of those, or "".
func migratedPlugin(persistent *corev1.PersistentVolume, inline *corev1.Volume) string {
	if persistent != nil && !translator.IsPVMigratable(persistent) || inline != nil && !translator.IsInlineMigratable(inline) {
		return ""
	}
	if name, err := translator.GetInTreePluginNameFromSpec(persistent, inline); err == nil && slices.Contains(migratedPlugins, name) {
		return name
	}
	return ""
}

func attachLimit(driver *storagev1.CSINodeDriver) (limit int, ok bool) {
	if driver.Allocatable == nil || driver.Allocatable.Count == nil {
		return 0, false
	}
	return int(*driver.Allocatable.Count), true
}

// An attachment is a volume as a driver counts it; one that is yet to be provisioned goes by its claim.
type attachment struct {
	driver, handle string
	claim          key
}

// attachments maps each to whether it is in-tree, and so counts only on a node that has a CSINode.
type attachments map[attachment]bool

func (s *storage) addAttachments(pod *corev1.Pod, to attachments) {
	for use := range claimsOf(pod) {
		if claim := s.claims[use.key]; claim != nil {
			s.addClaimAttachment(claim, to)
		}
	}
	for i := range pod.Spec.Volumes {
		if inline := &pod.Spec.Volumes[i]; migratedPlugin(nil, inline) != "" {
			to.addTranslated(translator.TranslateInTreeInlineVolumeToCSI(klog.Logger{}, inline, pod.Namespace))
		}
	}
}

func (s *storage) addClaimAttachment(claim *corev1.PersistentVolumeClaim, to attachments) {
	v, class := s.volumes[claim.Spec.VolumeName], s.classes[volumehelpers.GetPersistentVolumeClaimClass(claim)]
	switch {
	case v != nil && v.obj.Spec.CSI != nil:
		to[attachment{driver: v.obj.Spec.CSI.Driver, handle: v.obj.Spec.CSI.VolumeHandle}] = false
	case v != nil && migratedPlugin(v.obj, nil) != "":
		to.addTranslated(translator.TranslateInTreePVToCSI(klog.Logger{}, v.obj))
	case v != nil || class == nil:
	case !translator.IsMigratableIntreePluginByName(class.Provisioner):
		to[attachment{driver: class.Provisioner, claim: keyOf(claim)}] = false
	case slices.Contains(migratedPlugins, class.Provisioner):
		if driver, err := translator.GetCSINameFromInTreeName(class.Provisioner); err == nil {
			to[attachment{driver: driver, claim: keyOf(claim)}] = true
		}
	}
}

func (all attachments) addTranslated(translated *corev1.PersistentVolume, err error) {
	if err == nil && translated.Spec.CSI != nil {
		all[attachment{driver: translated.Spec.CSI.Driver, handle: translated.Spec.CSI.VolumeHandle}] = true
	}
}

type volumeLimitsFilter struct {
	attempt *attempt
	wanted  attachments
	// required lists the drivers that keep pods off the nodes where they are not installed.
	required  []attachment
	podDeltas podDeltas
}

func filterVolumeLimits(a *attempt) filter {
	if a.pod.volumes == 0 {
		return nil
	}
	s := &a.engine.storage
	f := &volumeLimitsFilter{attempt: a, wanted: attachments{}, podDeltas: podDeltas{}}
	s.addAttachments(a.pod.obj, f.wanted)
	mayRequire := a.engine.release.Has(release.MissingDriverRefuses)
	for wanted := range f.wanted {
		if driver := s.drivers[wanted.driver]; mayRequire && driver != nil && ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false) {
			f.required = append(f.required, wanted)
		}
	}
	if len(f.wanted) == 0 || len(f.required) == 0 && !s.csiNodeSeen {
		return nil
	}
	slices.SortFunc(f.required, func(a, b attachment) int { return cmp.Compare(a.driver, b.driver) })
	return f
}

func (f *volumeLimitsFilter) missingDriver(n *node) string {
	for _, r := range f.required {
		named := func(d storagev1.CSINodeDriver) bool { return d.Name == r.driver }
		if inTree := f.wanted[r]; n.csi == nil && !inTree || n.csi != nil && !slices.ContainsFunc(n.csi.Spec.Drivers, named) {
			return r.driver
		}
	}
	return ""
}

// An overflow is a driver that would have more volumes attached than the node allows.
type overflow struct {
	driver                 string
	attached, added, limit int
}

// nearLimit is false for the many nodes that are so far from their limits that there is no need to count.
func (f *volumeLimitsFilter) nearLimit(n *node) bool {
	return n.csi != nil && n.volumes+len(n.attachments)+len(f.wanted) > n.lowestLimit
}

func (f *volumeLimitsFilter) overflow(n *node) *overflow {
	if n.csi == nil || len(f.podDeltas) == 0 && !f.nearLimit(n) {
		return nil
	}
	s, used := &f.attempt.engine.storage, attachments{}
	for _, p := range f.podDeltas.withVolumes(n) {
		s.addAttachments(p.obj, used)
	}
	// A volume that is attached but no pod's counts as attached, and again as new if this pod wants it.
	attached := maps.Clone(used)
	for _, record := range n.attachments {
		if v := s.volumes[ptr.Deref(record.Spec.Source.PersistentVolumeName, "")]; v != nil && v.obj.Spec.CSI != nil {
			attached[attachment{driver: record.Spec.Attacher, handle: v.obj.Spec.CSI.VolumeHandle}] = false
		}
	}
	for _, driver := range n.csi.Spec.Drivers {
		limit, limited := attachLimit(&driver)
		o := overflow{driver.Name, attached.count(driver.Name, nil), f.wanted.count(driver.Name, used), limit}
		if limited && o.added > 0 && o.attached+o.added > limit {
			return &o
		}
	}
	return nil
}

func (all attachments) count(driver string, except attachments) (count int) {
	for a := range all {
		if _, excepted := except[a]; a.driver == driver && !excepted {
			count++
		}
	}
	return count
}

func (f *volumeLimitsFilter) check(n *node, v *verdict) {
	if driver := f.missingDriver(n); driver != "" {
		v.reject(driver + " CSI driver is not installed on the node")
	} else if f.overflow(n) != nil {
		v.reject(reasonTooManyVolumes)
	}
}

func (f *volumeLimitsFilter) narrow(nodes nodeset.Set) { f.attempt.layout.narrowByCheck(f, nodes) }

func (f *volumeLimitsFilter) divide(d *division) {
	for i := range d.layout.all.All() {
		if n := d.layout.nodes[i]; f.nearLimit(n) || f.missingDriver(n) != "" {
			d.apart.Add(i)
		}
	}
}

func (f *volumeLimitsFilter) obstacle(evictable) obstacle { return nil }

// awaitAttachments adds the claims and volumes of other pods, if those could count against some node's limit.
func awaitAttachments(a *attempt) []*Trigger {
	f, triggers := filterOf[*volumeLimitsFilter](a), awaitClaims(a)
	if slices.ContainsFunc(a.engine.present, func(n *node) bool { return f.nearLimit(n) || n.csi != nil && len(n.nominees) > 0 }) {
		triggers = append(triggers, &a.engine.storage.attachedChanged)
	}
	return triggers
}

func (f *volumeLimitsFilter) fingerprint(n *node, key *fingerprinter) { writeNodeName(n, key) }

func (f *volumeLimitsFilter) explain(n *node) (blockers []Blocker) {
	if driver := f.missingDriver(n); driver != "" {
		blockers = append(blockers, Blocker{Kind: VolumeLimit, Detail: "does not have the CSI driver " + driver})
	}
	if o := f.overflow(n); o != nil {
		detail := fmt.Sprintf("has %d of at most %d volumes of %s attached, and the pod needs %d more", o.attached, o.limit, o.driver, o.added)
		blockers = append(blockers, Blocker{Kind: VolumeLimit, Reason: reasonTooManyVolumes, Detail: detail})
	}
	return blockers
}

func (f *volumeLimitsFilter) adjust(n *node, p *Pod, by int) { f.podDeltas.adjust(n, p, by) }
func (f *volumeLimitsFilter) begin()                         {}
func (f *volumeLimitsFilter) reset()                         { clear(f.podDeltas) }
func (f *volumeLimitsFilter) nodeLocal() bool                { return true }
