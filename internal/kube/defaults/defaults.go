// Package defaults gives objects the values that the newest API server gives to omitted fields.
package defaults

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-sched/berth/internal/kube"
)

// Set gives obj its defaults, in place.
// It is idempotent, and leaves kinds that have no defaults alone.
func Set(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Pod:
		defaultPod(o)
	case *v1.Node:
		defaultNode(o)
	case *v1.Namespace:
		defaultNamespace(o)
	case *v1.Service:
		defaultService(&o.Spec)
	case *v1.LimitRange:
		defaultLimitRange(o)
	case *v1.ResourceQuota:
		roundUp(&o.Spec.Hard)
	case *v1.PersistentVolume:
		defaultPersistentVolume(o)
	case *v1.PersistentVolumeClaim:
		defaultClaim(o)
	case *v1.ReplicationController:
		defaultReplicationController(o)
	case *appsv1.Deployment:
		defaultDeployment(&o.Spec)
	case *appsv1.ReplicaSet:
		fillPointer(&o.Spec.Replicas, 1)
		defaultPodSpec(&o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		defaultStatefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		defaultDaemonSet(&o.Spec)
	case *autoscalingv2.HorizontalPodAutoscaler:
		defaultAutoscaler(&o.Spec)
	case *batchv1.Job:
		defaultJob(o)
	case *schedulingv1.PriorityClass:
		fillPointer(&o.PreemptionPolicy, v1.PreemptLowerPriority)
	case *storagev1.StorageClass:
		fillPointer(&o.ReclaimPolicy, v1.PersistentVolumeReclaimDelete)
		fillPointer(&o.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *storagev1.CSIDriver:
		defaultCSIDriver(&o.Spec)
	case *resourcev1.ResourceClaim:
		defaultDeviceClaim(&o.Spec.Devices)
	case *resourcev1.ResourceClaimTemplate:
		defaultDeviceClaim(&o.Spec.Spec.Devices)
	}
}

func fill[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func fillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

// roundUp drops what is finer than a thousandth. It replaces a list that needs it, because objects share their lists.
func roundUp(list *v1.ResourceList) {
	var replacement v1.ResourceList
	for name, quantity := range *list {
		if rounded := quantity.DeepCopy(); !rounded.RoundUp(resource.Milli) {
			if replacement == nil {
				replacement = maps.Clone(*list)
			}
			replacement[name] = rounded
		}
	}
	if replacement != nil {
		*list = replacement
	}
}

func defaultNode(node *v1.Node) {
	roundUp(&node.Status.Capacity)
	roundUp(&node.Status.Allocatable)
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = maps.Clone(node.Status.Capacity)
	}
}

func defaultNamespace(namespace *v1.Namespace) {
	if namespace.Name != "" && namespace.Labels[v1.LabelMetadataName] != namespace.Name {
		put(&namespace.Labels, v1.LabelMetadataName, namespace.Name)
	}
	fill(&namespace.Status.Phase, v1.NamespaceActive)
}

func defaultService(spec *v1.ServiceSpec) {
	fill(&spec.Type, v1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, v1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case v1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case v1.ServiceAffinityClientIP:
		fillPointer(&spec.SessionAffinityConfig, v1.SessionAffinityConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP, v1.ClientIPConfig{})
		fillPointer(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, v1.DefaultClientIPServiceAffinitySeconds)
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill(&port.Protocol, v1.ProtocolTCP)
		if port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if spec.Type == v1.ServiceTypeExternalName {
		return
	}
	fillPointer(&spec.InternalTrafficPolicy, v1.ServiceInternalTrafficPolicyCluster)
	if spec.Type != v1.ServiceTypeClusterIP || len(spec.ExternalIPs) > 0 {
		fill(&spec.ExternalTrafficPolicy, v1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == v1.ServiceTypeLoadBalancer {
		fillPointer(&spec.AllocateLoadBalancerNodePorts, true)
	}
}

func defaultLimitRange(limitRange *v1.LimitRange) {
	for i := range limitRange.Spec.Limits {
		item := &limitRange.Spec.Limits[i]
		for _, list := range []*v1.ResourceList{&item.Max, &item.Min, &item.Default, &item.DefaultRequest, &item.MaxLimitRequestRatio} {
			roundUp(list)
		}
		if item.Type == v1.LimitTypeContainer {
			// So a LimitRange with only a max makes that the request of every container that states none.
			kube.FillResources(&item.Default, item.Max)
			kube.FillResources(&item.DefaultRequest, item.Default)
			kube.FillResources(&item.DefaultRequest, item.Min)
		}
	}
}

func defaultPersistentVolume(volume *v1.PersistentVolume) {
	fill(&volume.Status.Phase, v1.VolumePending)
	spec := &volume.Spec
	fill(&spec.PersistentVolumeReclaimPolicy, v1.PersistentVolumeReclaimRetain)
	fillPointer(&spec.VolumeMode, v1.PersistentVolumeFilesystem)
	roundUp(&spec.Capacity)
	if spec.HostPath != nil {
		fillPointer(&spec.HostPath.Type, v1.HostPathUnset)
	}
	if spec.ISCSI != nil {
		fill(&spec.ISCSI.ISCSIInterface, "default")
	}
	if rbd := spec.RBD; rbd != nil {
		defaultRBD(&rbd.RBDPool, &rbd.RadosUser, &rbd.Keyring)
	}
	if spec.ScaleIO != nil {
		defaultScaleIO(&spec.ScaleIO.StorageMode, &spec.ScaleIO.FSType)
	}
	defaultAzureDisk(spec.AzureDisk)
}

func defaultClaim(claim *v1.PersistentVolumeClaim) {
	fill(&claim.Status.Phase, v1.ClaimPending)
	defaultClaimSpec(&claim.Spec)
}

func defaultClaimSpec(spec *v1.PersistentVolumeClaimSpec) {
	fillPointer(&spec.VolumeMode, v1.PersistentVolumeFilesystem)
	roundUp(&spec.Resources.Requests)
	roundUp(&spec.Resources.Limits)
}

func defaultCSIDriver(spec *storagev1.CSIDriverSpec) {
	fillPointer(&spec.AttachRequired, true)
	fillPointer(&spec.PodInfoOnMount, false)
	fillPointer(&spec.StorageCapacity, false)
	fillPointer(&spec.RequiresRepublish, false)
	fillPointer(&spec.SELinuxMount, false)
	fillPointer(&spec.PreventPodSchedulingIfMissing, false)
	fillPointer(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}
