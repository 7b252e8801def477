package mirror

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

type object interface {
	runtime.Object
	metav1.Object
}

// kind is one resource to follow.
type kind struct {
	api      rest.Interface
	resource string
	example  object
	fields   string
	// without says what scheduling misses if the cluster lacks or denies an optional kind. It is empty for a required one.
	without string
}

func podKind(c kubernetes.Interface) kind {
	return kind{
		api: c.CoreV1().RESTClient(), resource: "pods", example: &v1.Pod{},
		fields: "status.phase!=Succeeded,status.phase!=Failed",
	}
}

func requiredKinds(c kubernetes.Interface) []kind {
	core, apps, storage := c.CoreV1().RESTClient(), c.AppsV1().RESTClient(), c.StorageV1().RESTClient()
	return []kind{
		{api: core, resource: "nodes", example: &v1.Node{}},
		{api: core, resource: "namespaces", example: &v1.Namespace{}},
		{api: core, resource: "services", example: &v1.Service{}},
		{api: core, resource: "replicationcontrollers", example: &v1.ReplicationController{}},
		{api: core, resource: "persistentvolumes", example: &v1.PersistentVolume{}},
		{api: core, resource: "persistentvolumeclaims", example: &v1.PersistentVolumeClaim{}},
		{api: apps, resource: "replicasets", example: &appsv1.ReplicaSet{}},
		{api: apps, resource: "statefulsets", example: &appsv1.StatefulSet{}},
		{api: c.PolicyV1().RESTClient(), resource: "poddisruptionbudgets", example: &policyv1.PodDisruptionBudget{}},
		{api: storage, resource: "storageclasses", example: &storagev1.StorageClass{}},
		{api: storage, resource: "csinodes", example: &storagev1.CSINode{}},
		{api: storage, resource: "csidrivers", example: &storagev1.CSIDriver{}},
	}
}

// optionalKinds are those that older clusters lack, or do not grant to kube-scheduler.
func optionalKinds(c kubernetes.Interface) []kind {
	storage := c.StorageV1().RESTClient()
	return []kind{
		{
			api: storage, resource: "csistoragecapacities", example: &storagev1.CSIStorageCapacity{},
			without: "drivers that publish their capacity appear to have none",
		},
		{
			api: storage, resource: "volumeattachments", example: &storagev1.VolumeAttachment{},
			without: "volumes still attached after their pod has gone do not count against a node's limit",
		},
		{
			api: c.ResourceV1().RESTClient(), resource: "deviceclasses", example: &resourcev1.DeviceClass{},
			without: "every extended resource is taken to come from a device plugin",
		},
	}
}
