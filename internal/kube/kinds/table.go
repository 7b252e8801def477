package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
)

// The table. Each kind comes after those it depends on, and owners before what they own.
var (
	Namespace = define[v1.Namespace](Kind{
		APIVersion: "v1", Resource: "namespaces", ShortName: "ns",
		UnknownWithout: "which namespaces a namespaceSelector matches, or what Pod Security refuses",
	})
	ServiceAccount = define[v1.ServiceAccount](Kind{
		APIVersion: "v1", Resource: "serviceaccounts", ShortName: "sa", Namespaced: true,
		UnknownWithout: "whether the service account of a new pod exists",
	})
	PriorityClass = define[schedulingv1.PriorityClass](Kind{
		APIVersion: "scheduling.k8s.io/v1", Resource: "priorityclasses", ShortName: "pc",
		UnknownWithout: "the default priority, or that of a class which no pod uses yet",
	})
	RuntimeClass = define[nodev1.RuntimeClass](Kind{
		APIVersion: "node.k8s.io/v1", Resource: "runtimeclasses",
		UnknownWithout: "the overhead, node selector and tolerations that a runtime class adds",
	})
	StorageClass = define[storagev1.StorageClass](Kind{
		APIVersion: "storage.k8s.io/v1", Resource: "storageclasses", ShortName: "sc",
		UnknownWithout: "when and where claims are provisioned",
	})
	DeviceClass = define[resourcev1.DeviceClass](Kind{
		APIVersion: "resource.k8s.io/v1", Resource: "deviceclasses", Recent: true,
		UnknownWithout:    "which devices a claim or an extended resource stands for",
		SchedulingWithout: "pods with resource claims wait, and every extended resource is taken to come from a device plugin",
	})
	CSIDriver = define[storagev1.CSIDriver](Kind{
		APIVersion: "storage.k8s.io/v1", Resource: "csidrivers",
		UnknownWithout: "which drivers limit volumes by storage capacity",
	})
	Node = define[v1.Node](Kind{
		APIVersion: "v1", Resource: "nodes", ShortName: "no",
	})
	NodePool = define[karpenter.NodePool](Kind{
		APIVersion: karpenter.APIVersion, Resource: "nodepools", Autoscaler: true, Custom: true,
		UnknownWithout: "which nodes Karpenter would add",
	})
	CSINode = define[storagev1.CSINode](Kind{
		APIVersion: "storage.k8s.io/v1", Resource: "csinodes",
		UnknownWithout: "how many volumes a node can attach",
	})
	CSIStorageCapacity = define[storagev1.CSIStorageCapacity](Kind{
		APIVersion: "storage.k8s.io/v1", Resource: "csistoragecapacities", Namespaced: true,
		UnknownWithout:    "where there is storage left for a new volume",
		SchedulingWithout: "drivers that publish their capacity appear to have none",
	})
	ResourceSlice = define[resourcev1.ResourceSlice](Kind{
		APIVersion: "resource.k8s.io/v1", Resource: "resourceslices", Recent: true,
		UnknownWithout:    "which devices the nodes have",
		SchedulingWithout: "pods that need devices wait",
	})
	DeviceTaintRule = define[resourcev1.DeviceTaintRule](Kind{
		APIVersion: "resource.k8s.io/v1", Resource: "devicetaintrules", Recent: true,
		UnknownWithout:    "which devices an administrator has tainted",
		SchedulingWithout: "pods that need devices wait",
	})
	LimitRange = define[v1.LimitRange](Kind{
		APIVersion: "v1", Resource: "limitranges", ShortName: "limits", Namespaced: true,
		UnknownWithout: "the default requests and the bounds that new pods get",
	})
	ResourceQuota = define[v1.ResourceQuota](Kind{
		APIVersion: "v1", Resource: "resourcequotas", ShortName: "quota", Namespaced: true,
		UnknownWithout: "whether a quota refuses new pods",
	})
	PersistentVolume = define[v1.PersistentVolume](Kind{
		APIVersion: "v1", Resource: "persistentvolumes", ShortName: "pv",
		UnknownWithout: "to which nodes a pod's volumes tie it",
	})
	PersistentVolumeClaim = define[v1.PersistentVolumeClaim](Kind{
		APIVersion: "v1", Resource: "persistentvolumeclaims", ShortName: "pvc", Namespaced: true,
		UnknownWithout: "which volumes pods use, and so where they can run",
	})
	VolumeAttachment = define[storagev1.VolumeAttachment](Kind{
		APIVersion: "storage.k8s.io/v1", Resource: "volumeattachments",
		UnknownWithout:    "which volumes are still attached for pods that have gone",
		SchedulingWithout: "volumes still attached after their pod has gone do not count against a node's limit",
	})
	ResourceClaimTemplate = define[resourcev1.ResourceClaimTemplate](Kind{
		APIVersion: "resource.k8s.io/v1", Resource: "resourceclaimtemplates", Namespaced: true, Recent: true,
		UnknownWithout: "which devices new pods ask for",
	})
	ResourceClaim = define[resourcev1.ResourceClaim](Kind{
		APIVersion: "resource.k8s.io/v1", Resource: "resourceclaims", Namespaced: true, Recent: true,
		UnknownWithout:    "which devices are in use",
		SchedulingWithout: "pods that need devices wait",
	})
	Service = define[v1.Service](Kind{
		APIVersion: "v1", Resource: "services", ShortName: "svc", Namespaced: true,
		UnknownWithout: "which pods are spread by default because one Service selects them",
	})
	PodDisruptionBudget = define[policyv1.PodDisruptionBudget](Kind{
		APIVersion: "policy/v1", Resource: "poddisruptionbudgets", ShortName: "pdb", Namespaced: true,
		UnknownWithout: "whether a budget blocks a drain or steers a preemption",
	})
	HorizontalPodAutoscaler = define[autoscalingv2.HorizontalPodAutoscaler](Kind{
		APIVersion: "autoscaling/v2", Resource: "horizontalpodautoscalers", ShortName: "hpa", Namespaced: true, Autoscaler: true,
		UnknownWithout: "within which bounds a workload is kept, or what its peak is",
	})
	Deployment = defineWorkload(deploymentSpec, Kind{
		APIVersion: "apps/v1", Resource: "deployments", ShortName: "deploy", Namespaced: true,
		UnknownWithout: "whether a manifest changes a Deployment or makes a new one, or how it rolls out",
	})
	StatefulSet = defineWorkload(statefulSetSpec, Kind{
		APIVersion: "apps/v1", Resource: "statefulsets", ShortName: "sts", Namespaced: true,
		UnknownWithout: "how many pods a StatefulSet wants, or in which order it replaces them",
	})
	DaemonSet = defineWorkload(daemonSetSpec, Kind{
		APIVersion: "apps/v1", Resource: "daemonsets", ShortName: "ds", Namespaced: true,
		UnknownWithout: "on which nodes a DaemonSet wants a pod",
	})
	Job = defineWorkload(jobSpec, Kind{
		APIVersion: "batch/v1", Resource: "jobs", Namespaced: true,
		UnknownWithout: "how many pods a Job wants, or when it gives up",
	})
	ReplicationController = defineWorkload(replicationControllerSpec, Kind{
		APIVersion: "v1", Resource: "replicationcontrollers", ShortName: "rc", Namespaced: true,
		UnknownWithout: "how many pods a ReplicationController wants",
	})
	ReplicaSet = defineWorkload(replicaSetSpec, Kind{
		APIVersion: "apps/v1", Resource: "replicasets", ShortName: "rs", Namespaced: true,
		UnknownWithout: "exactly which pods belong to a Deployment's current revision",
	})
	ControllerRevision = define[appsv1.ControllerRevision](Kind{
		APIVersion: "apps/v1", Resource: "controllerrevisions", Namespaced: true,
		UnknownWithout: "exactly which pods belong to a StatefulSet's or DaemonSet's current revision",
	})
	Pod = define[v1.Pod](Kind{
		APIVersion: "v1", Resource: "pods", ShortName: "po", Namespaced: true,
	})
)
