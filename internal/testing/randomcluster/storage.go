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

	"github.com/berth-sched/berth/internal/kube"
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

func (g *generator) addStorageClasses() {
	class := func(name, provisioner string) *storagev1.StorageClass {
		return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: ptr.To(storagev1.VolumeBindingWaitForFirstConsumer)}
	}
	narrow, immediate := class("narrow", diskDriver), class("immediate", diskDriver)
	narrow.AllowedTopologies = []corev1.TopologySelectorTerm{{}, {MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones[:2]}}}}
	immediate.VolumeBindingMode = ptr.To(storagev1.VolumeBindingImmediate)
	for _, c := range []*storagev1.StorageClass{
		class("local", volumehelpers.NotSupportedProvisioner), class("zonal", diskDriver), class("tracked", trackedDriver), class("in-tree", ebsPlugin), narrow, immediate,
	} {
		g.set(c)
	}
	g.set(&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: trackedDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: ptr.To(true)}})
	g.set(&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: pick(g, diskDriver, ebsDriver)},
		Spec:       storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: ptr.To(g.chance(0.5))},
	})
	for range 4 {
		g.reportCapacity()
	}
}

func (g *generator) setCSINode(name string) {
	csi := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if g.chance(0.5) {
		csi.Annotations = map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/cinder," + ebsPlugin}
	}
	for _, driver := range []string{diskDriver, trackedDriver, ebsDriver} {
		if g.chance(0.8) {
			limit := pick(g, nil, &storagev1.VolumeNodeResources{Count: ptr.To(pick[int32](g, 0, 1, 2, 3, 25))})
			csi.Spec.Drivers = append(csi.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, Allocatable: limit})
		}
	}
	g.setOrRemove(csi)
}

func (g *generator) reportCapacity() {
	zone := pick(g, zones...)
	report := &storagev1.CSIStorageCapacity{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: zone}, StorageClassName: "tracked",
		Capacity: ptr.To(quantity(g, "2Gi", "7Gi", "20Gi", "100Gi")), MaximumVolumeSize: pick(g, nil, nil, ptr.To(quantity(g, "3Gi", "50Gi"))),
	}
	if g.chance(0.9) {
		report.NodeTopology = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: zone}}
	}
	g.setOrRemove(report)
}

func (g *generator) changeStorage() {
	g.finishBindings()
	s := &g.storage
	switch kind := g.IntN(6); {
	case kind == 0:
		g.reportCapacity()
	case kind == 1:
		g.setCSINode(g.nodeName())
	case kind == 2 && len(s.volumes) > 0:
		v, node := pick(g, s.volumes...), g.nodeName()
		g.setOrRemove(&storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: node + v.Name},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: diskDriver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &v.Name}},
		})
	case kind == 3 && len(s.volumes) > 0:
		v := pick(g, s.volumes...)
		s.volumes = drop(s.volumes, v)
		g.subject.Remove(v)
	case kind == 4 && len(s.claims) > 0:
		claim := pick(g, s.claims...).DeepCopy()
		if claim.DeletionTimestamp = pick(g, nil, g.now()); claim.DeletionTimestamp == nil {
			claim.Status.Phase = corev1.ClaimLost
		}
		g.setClaim(claim)
	default:
		g.setVolume(g.newVolume(pick(g, waitingClasses...)))
	}
}

func (g *generator) setClaim(claim *corev1.PersistentVolumeClaim) {
	g.storage.claims = replace(g.storage.claims, claim)
	g.set(claim)
}

func (g *generator) setVolume(v *corev1.PersistentVolume) {
	g.storage.volumes = replace(g.storage.volumes, v)
	g.set(v)
}

func (g *generator) newVolume(class string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: g.meta("", "pv"), Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable}}
	v.Labels = map[string]string{"speed": pick(g, "fast", "slow")}
	v.Spec = corev1.PersistentVolumeSpec{
		StorageClassName: class,
		Capacity:         corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(int64(1+g.IntN(12))<<30+int64(g.next()), resource.BinarySI)},
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, pick(g, corev1.ReadWriteOncePod, corev1.ReadWriteMany)},
	}
	switch class {
	case "local":
		v.Spec.Local = &corev1.LocalVolumeSource{Path: "/disk"}
	case "in-tree":
		v.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + v.Name}
	default:
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: v.Name}
	}
	require := func(term corev1.NodeSelectorTerm) {
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	requireLabel := func(key, value string) {
		require(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}})
	}
	pick(g,
		func() { requireLabel(corev1.LabelHostname, g.nodeName()) },
		func() { requireLabel(corev1.LabelTopologyZone, pick(g, zones...)) },
		func() {
			v.Labels[pick(g, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)] = pick(g, "a", "b", "a__c")
		},
		func() { require(g.nodeTerm()) },
		func() {},
	)()
	pick(g,
		func() { v.Spec.VolumeMode = ptr.To(corev1.PersistentVolumeBlock) },
		func() { v.Spec.VolumeAttributesClassName = pick(g, nil, ptr.To("gold")) },
		func() { v.Status.Phase = pick(g, corev1.VolumeAvailable, corev1.VolumeReleased) },
		func() {}, func() {}, func() {}, func() {}, func() {}, func() {}, func() {},
	)()
	return v
}

func (g *generator) addVolumes(pod *corev1.Pod) {
	for range pick(g, 1, 1, 1, 2, 3) {
		v := corev1.Volume{Name: fmt.Sprint("v", g.next())}
		switch kind := g.IntN(20); {
		case kind < 3:
			v.VolumeSource = g.inlineDisk()
		case kind < 5:
			v.Ephemeral = &corev1.EphemeralVolumeSource{}
			meta := g.meta(pod.Namespace, "claim")
			meta.Name = pod.Name + "-" + v.Name
			meta.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
			g.addClaim(meta)
		case kind < 9 && len(g.storage.claims) > 0:
			// Now and then this names a claim of another namespace, and so one that is missing.
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(g, g.storage.claims...).Name}
		default:
			meta := g.meta(pod.Namespace, "claim")
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: meta.Name}
			g.addClaim(meta)
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, v)
	}
}

func (g *generator) inlineDisk() corev1.VolumeSource {
	name, readOnly := pick(g, "vol-1", "vol-2"), g.chance(0.5)
	return pick(g,
		corev1.VolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: name, ReadOnly: readOnly}},
		corev1.VolumeSource{GCEPersistentDisk: &corev1.GCEPersistentDiskVolumeSource{PDName: name, ReadOnly: readOnly}},
		corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{IQN: name, ReadOnly: readOnly}},
		corev1.VolumeSource{RBD: &corev1.RBDVolumeSource{CephMonitors: []string{pick(g, "one", "two")}, RBDImage: name, ReadOnly: readOnly}},
	)
}

func (g *generator) addClaim(meta metav1.ObjectMeta) {
	class := pick(g, waitingClasses...)
	if g.chance(0.04) {
		class = pick(g, "immediate", "unknown", "")
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{pick(g, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: quantity(g, "1Gi", "2Gi", "5Gi", "9Gi")}},
	}}
	if g.chance(0.1) {
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "fast"}}
	}
	switch kind := g.IntN(20); {
	case kind == 0:
	case kind < 7:
		g.bindVolume(claim, g.newVolume(class))
	case kind < 9:
		promised := g.newVolume(class)
		promised.Spec.ClaimRef = &corev1.ObjectReference{Namespace: meta.Namespace, Name: meta.Name, UID: pick(g, "", meta.UID, "earlier")}
		g.setVolume(promised)
		g.setClaim(claim)
	default:
		for class == "local" && g.chance(0.7) {
			g.setVolume(g.newVolume(class))
		}
		g.setClaim(claim)
	}
}

func (g *generator) bindVolume(claim *corev1.PersistentVolumeClaim, v *corev1.PersistentVolume) {
	v.Spec.ClaimRef, v.Status.Phase = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}, corev1.VolumeBound
	claim.Spec.VolumeName, claim.Status.Phase = v.Name, corev1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	g.setVolume(v)
	g.setClaim(claim)
}

// finishBindings writes what was reserved, as the scheduler and the volume controllers would.
func (g *generator) finishBindings() {
	g.finishClaims()
	for _, b := range g.storage.inFlight {
		claim := g.storage.claims[slices.IndexFunc(g.storage.claims, func(c *corev1.PersistentVolumeClaim) bool { return c.UID == b.Claim.UID })].DeepCopy()
		switch {
		case b.Volume != nil:
			g.bindVolume(claim, b.Volume.DeepCopy())
		case g.chance(0.5):
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnSelectedNode, b.node)
			g.setClaim(claim)
		default:
			g.bindVolume(claim, g.newVolume(*claim.Spec.StorageClassName))
		}
	}
	g.storage.inFlight = nil
}

func repeatsClaim(pod *corev1.Pod) bool {
	names := slices.Sorted(kube.ClaimNames(pod))
	named := len(names)
	return len(slices.Compact(names)) < named
}
