package fetch

import "github.com/berth-sched/berth/internal/kube/kinds"

// without says what a plan cannot know if it may not read a kind. There is no plan at all without nodes or pods.
var without = map[*kinds.Kind]string{
	kinds.Namespace:             "which namespaces a namespaceSelector matches",
	kinds.PriorityClass:         "the default priority, or that of a class which no pod uses yet",
	kinds.RuntimeClass:          "the overhead, node selector and tolerations that a runtime class adds",
	kinds.StorageClass:          "when and where claims are provisioned",
	kinds.DeviceClass:           "which extended resources come from dynamic resource allocation",
	kinds.CSIDriver:             "which drivers limit volumes by storage capacity",
	kinds.CSINode:               "how many volumes a node can attach",
	kinds.CSIStorageCapacity:    "where there is storage left for a new volume",
	kinds.LimitRange:            "the default requests and the bounds that new pods get",
	kinds.ResourceQuota:         "whether a quota refuses new pods",
	kinds.PersistentVolume:      "to which nodes a pod's volumes tie it",
	kinds.PersistentVolumeClaim: "which volumes pods use, and so where they can run",
	kinds.VolumeAttachment:      "which volumes are still attached for pods that have gone",
	kinds.Service:               "which pods are spread by default because one Service selects them",
	kinds.PodDisruptionBudget:   "whether a budget blocks a drain or steers a preemption",
	kinds.Deployment:            "whether a manifest changes a Deployment or makes a new one, or how it rolls out",
	kinds.StatefulSet:           "how many pods a StatefulSet wants, or in which order it replaces them",
	kinds.DaemonSet:             "on which nodes a DaemonSet wants a pod",
	kinds.Job:                   "how many pods a Job wants, or when it gives up",
	kinds.ReplicationController: "how many pods a ReplicationController wants",
	kinds.ReplicaSet:            "exactly which pods belong to a Deployment's current revision",
	kinds.ControllerRevision:    "exactly which pods belong to a StatefulSet's or DaemonSet's current revision",
}
