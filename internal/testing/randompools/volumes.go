package randompools

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

const driver = "disk.example.com"

// addStatefulSet gives each pod a volume of a class of its own. The first pod may have its volume already.
func (g *generator) addStatefulSet(w *workload, replicas int) {
	class := kinds.StorageClass.New().(*storagev1.StorageClass)
	class.Name, class.Provisioner, class.VolumeBindingMode = w.name, driver, new(storagev1.VolumeBindingWaitForFirstConsumer)
	// No pool has nodes in zone-d.
	known := append(slices.Clone(zones), "zone-d")
	if g.sometimes(2, zonalClass) {
		class.AllowedTopologies = []v1.TopologySelectorTerm{
			{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: v1.LabelTopologyZone, Values: some(g, known)}}},
		}
	}
	g.Objects = append(g.Objects, class)
	claim := v1.PersistentVolumeClaimSpec{
		StorageClassName: &class.Name, AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
		Resources: v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}},
	}
	if g.sometimes(2, boundVolume) {
		g.addBoundVolume(fmt.Sprintf("data-%s-0", w.name), claim, pick(g, known...))
	}

	w.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: "data", MountPath: "/data"}}
	set := kinds.StatefulSet.New().(*appsv1.StatefulSet)
	set.ObjectMeta, set.Spec = w.meta(), appsv1.StatefulSetSpec{
		Replicas: new(int32(replicas)), Selector: w.selector(), Template: w.template(), PodManagementPolicy: appsv1.ParallelPodManagement,
		VolumeClaimTemplates: []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: claim}},
	}
	if g.sometimes(3, orderedSet) {
		set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	}
	g.workloads, g.Compared = append(g.workloads, set), append(g.Compared, "statefulset/"+w.name)
}

func (g *generator) addBoundVolume(name string, spec v1.PersistentVolumeClaimSpec, zone string) {
	volume := kinds.PersistentVolume.New().(*v1.PersistentVolume)
	volume.Name, volume.Spec = name, v1.PersistentVolumeSpec{
		Capacity: spec.Resources.Requests, AccessModes: spec.AccessModes, StorageClassName: *spec.StorageClassName,
		PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		ClaimRef:               &v1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: name},
		NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []requirement{require(v1.LabelTopologyZone, in, zone)}}},
		}},
	}
	claim := kinds.PersistentVolumeClaim.New().(*v1.PersistentVolumeClaim)
	claim.Name, claim.Namespace, claim.Spec = name, metav1.NamespaceDefault, spec
	claim.Spec.VolumeName = name
	g.Objects = append(g.Objects, volume, claim)
}
