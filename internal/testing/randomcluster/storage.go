package randomcluster

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/scheduler/engine"
)

const (
	diskDriver    = "disk.example.com"
	trackedDriver = "lvm.example.com"
	ebsDriver     = "ebs.csi.aws.com"
	ebsPlugin     = "kubernetes.io/aws-ebs"
)

var waitingClasses = []string{"local", "local", "zonal", "narrow", "tracked", "tracked", "in-tree"}

type storage struct {
	claims  []*corev1.PersistentVolumeClaim
	volumes []*corev1.PersistentVolume
	// inFlight are bindings that are reserved but not yet written, as while a live scheduler waits.
	inFlight []inFlight
}

type inFlight struct {
	engine.Binding
	node string
}

func (w *world) addStorageClasses() {
	class := func(name, provisioner string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer)}
	}
	narrow, immediate := class("narrow", diskDriver), class("immediate", diskDriver)
	narrow.AllowedTopologies = []corev1.TopologySelectorTerm{{}, {MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones[:2]}}}}
	immediate.VolumeBindingMode = ptr.To(storagev1.VolumeBindingImmediate)
	for _, c := range []*storagev1.StorageClass{
		class("local", volumehelpers.NotSupportedProvisioner), class("zonal", diskDriver), class("tracked", trackedDriver), class("in-tree", ebsPlugin), narrow, immediate,
	} {
		w.set(c)
	}
	w.set(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: trackedDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: ptr.To(true)}})
	w.set(&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: pick(w, diskDriver, ebsDriver)},
		Spec:       storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: ptr.To(w.chance(0.5))},
	})
	for range 4 {
		w.reportCapacity()
	}
}

func (w *world) setCSINode(name string) {
	csi := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if w.chance(0.5) {
		csi.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/cinder," + ebsPlugin}
	}
	for _, driver := range []string{diskDriver, trackedDriver, ebsDriver} {
		if w.chance(0.8) {
			limit := pick(w, nil, &storagev1.VolumeNodeResources{Count: ptr.To(pick[int32](w, 0, 1, 2, 3, 25))})
			csi.Spec.Drivers = append(csi.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, Allocatable: limit})
		}
	}
	w.setOrRemove(csi)
}

func (w *world) reportCapacity() {
	zone := pick(w, zones...)
	report := &storagev1.CSIStorageCapacity{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: zone}, StorageClassName: "tracked",
		Capacity: ptr.To(quantity(w, "2Gi", "7Gi", "20Gi", "100Gi")), MaximumVolumeSize: pick(w, nil, nil, ptr.To(quantity(w, "3Gi", "50Gi"))),
	}
	if w.chance(0.9) {
		report.NodeTopology = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: zone}}
	}
	w.setOrRemove(report)
}

func (w *world) changeStorage() {
	w.finishBindings()
	s := &w.storage
	switch kind := w.IntN(6); {
	case kind == 0:
		w.reportCapacity()
	case kind == 1:
		w.setCSINode(w.nodeName())
	case kind == 2 && len(s.volumes) > 0:
		v, node := pick(w, s.volumes...), w.nodeName()
		w.setOrRemove(&storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: node + v.Name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: diskDriver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &v.Name}},
		})
	case kind == 3 && len(s.volumes) > 0:
		v := pick(w, s.volumes...)
		s.volumes = drop(s.volumes, v)
		w.subject.Remove(v)
	case kind == 4 && len(s.claims) > 0:
		claim := pick(w, s.claims...).DeepCopy()
		if claim.DeletionTimestamp = pick(w, nil, w.now()); claim.DeletionTimestamp == nil {
			claim.Status.Phase = corev1.ClaimLost
		}
		w.setClaim(claim)
	default:
		w.setVolume(w.newVolume(pick(w, waitingClasses...)))
	}
}

func (w *world) setClaim(claim *corev1.PersistentVolumeClaim) {
	w.storage.claims = replace(w.storage.claims, claim)
	w.set(claim)
}

func (w *world) setVolume(v *corev1.PersistentVolume) {
	w.storage.volumes = replace(w.storage.volumes, v)
	w.set(v)
}

func (w *world) newVolume(class string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: w.meta("", "pv"), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable}}
	v.Labels = map[string]string{"speed": pick(w, "fast", "slow")}
	v.Spec = corev1.PersistentVolumeSpec{
		StorageClassName: class,
		Capacity:         corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(1+w.IntN(12))<<30+int64(w.next()), resource.BinarySI)},
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, pick(w, corev1.ReadWriteOncePod, corev1.ReadWriteMany)},
	}
	switch class {
	case "local":
		v.Spec.Local = &corev1.LocalVolumeSource{Path: "/disk"}
	case "in-tree":
		v.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + v.Name}
	default:
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: v.Name}
	}
	tie := func(term corev1.NodeSelectorTerm) {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	tieTo := func(key, value string) {
		tie(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}})
	}
	pick(w,
		func() { tieTo(corev1.LabelHostname, w.nodeName()) },
		func() { tieTo(corev1.LabelTopologyZone, pick(w, zones...)) },
		func() {
			v.Labels[pick(w, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)] = pick(w, "a", "b", "a__c")
		},
		func() { tie(w.nodeTerm()) },
		func() {},
	)()
	pick(w,
		func() { v.Spec.VolumeMode = ptr.To(corev1.PersistentVolumeBlock) },
		func() { v.Spec.VolumeAttributesClassName = pick(w, nil, ptr.To("gold")) },
		func() { v.Status.Phase = pick(w, corev1.VolumeAvailable, corev1.VolumeReleased) },
		func() {}, func() {}, func() {}, func() {}, func() {}, func() {}, func() {},
	)()
	return v
}

func (w *world) addVolumes(pod *corev1.Pod) {
	for range pick(w, 1, 1, 1, 2, 3) {
		v := corev1.Volume{Name: fmt.Sprint("v", w.next())}
		switch kind := w.IntN(20); {
		case kind < 3:
			v.VolumeSource = w.inlineDisk()
		case kind < 5:
			v.Ephemeral = &corev1.EphemeralVolumeSource{}
			meta := w.meta(pod.Namespace, "claim")
			meta.Name = pod.Name + "-" + v.Name
			meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
			w.addClaim(meta)
		case kind < 9 && len(w.storage.claims) > 0:
			// Now and then this names a claim of another namespace, and so one that is missing.
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(w, w.storage.claims...).Name}
		default:
			meta := w.meta(pod.Namespace, "claim")
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: meta.Name}
			w.addClaim(meta)
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, v)
	}
}

func (w *world) inlineDisk() corev1.VolumeSource {
	name, readOnly := pick(w, "vol-1", "vol-2"), w.chance(0.5)
	return pick(w,
		corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: name, ReadOnly: readOnly}},
		corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: name, ReadOnly: readOnly}},
		corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{IQN: name, ReadOnly: readOnly}},
		corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: []string{pick(w, "one", "two")}, RBDImage: name, ReadOnly: readOnly}},
	)
}

func (w *world) addClaim(meta metav1.ObjectMeta) {
	class := pick(w, waitingClasses...)
	if w.chance(0.04) {
		class = pick(w, "immediate", "unknown", "")
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{pick(w, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: quantity(w, "1Gi", "2Gi", "5Gi", "9Gi")}},
	}}
	if w.chance(0.1) {
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "fast"}}
	}
	switch kind := w.IntN(20); {
	case kind == 0:
	case kind < 7:
		w.bindVolume(claim, w.newVolume(class))
	case kind < 9:
		promised := w.newVolume(class)
		promised.Spec.ClaimRef = &corev1.ObjectReference{Namespace: meta.Namespace, Name: meta.Name, UID: pick(w, "", meta.UID, "earlier")}
		w.setVolume(promised)
		w.setClaim(claim)
	default:
		for class == "local" && w.chance(0.7) {
			w.setVolume(w.newVolume(class))
		}
		w.setClaim(claim)
	}
}

func (w *world) bindVolume(claim *corev1.PersistentVolumeClaim, v *corev1.PersistentVolume) {
	v.Spec.ClaimRef, v.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}, corev1.VolumeBound
	claim.Spec.VolumeName, claim.Status.Phase = v.Name, corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	w.setVolume(v)
	w.setClaim(claim)
}

// finishBindings writes what was reserved, as the scheduler and the volume controllers would.
func (w *world) finishBindings() {
	for _, b := range w.storage.inFlight {
		claim := w.storage.claims[slices.IndexFunc(w.storage.claims, func(c *corev1.PersistentVolumeClaim) bool { return c.UID == b.Claim.UID })].DeepCopy()
		switch {
		case b.Volume != nil:
			w.bindVolume(claim, b.Volume.DeepCopy())
		case w.chance(0.5):
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnSelectedNode, b.node)
			w.setClaim(claim)
		default:
			w.bindVolume(claim, w.newVolume(*claim.Spec.StorageClassName))
		}
	}
	w.storage.inFlight = nil
}

func repeatsClaim(pod *corev1.Pod) bool {
	named := map[string]bool{}
	for _, v := range pod.Spec.Volumes {
		if source := v.PersistentVolumeClaim; source != nil {
			if named[source.ClaimName] {
				return true
			}
			named[source.ClaimName] = true
		}
	}
	return false
}
