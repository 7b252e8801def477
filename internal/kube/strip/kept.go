package strip

import (
	"reflect"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	schedulingv1alpha3 "k8s.io/api/scheduling/v1alpha3"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
)

// kept lists, for each type, the text that a snapshot keeps. There are three reasons to keep it: berth reads it; it is
// the key by which kubectl merges a list; or an API server takes only certain words there.
//
// All other text is digested, so a type or field that is not named here gives nothing away. Numbers, switches, times,
// quantities and the keys of maps stay, since no digest fits in their place, and without them a changed manifest would
// seem unchanged. A status is never compared with a manifest, so what is not listed there is dropped.
//
// This is what the mark v2 stands for, v3 on a DeviceClass, and v4 beside the disruption hints. A new kind or status field
// may join it, but to treat a field of a spec in another way takes a new mark.
var kept = sync.OnceValue(func() table {
	t := table{}
	t.addMetadata()
	t.addPods()
	t.addPlacement()
	t.addPodVolumes()
	t.addStorage()
	t.addWorkloads()
	t.addCluster()
	t.addAutoscalers()
	t.addDevices()
	t.addDeviceStatuses()
	t.addPodStatus()
	t.addOtherStatuses()
	return t
})

type table map[reflect.Type]row

// A row has the rules of a struct's fields, by their names in JSON. A nil rule drops the field.
type row struct {
	rules        map[string]rule
	dropsTheRest bool
}

// keeps lists the fields of T whose text remains. The text in a field that is a struct follows that struct's row.
func keeps[T any](t table, names string) row {
	r := row{rules: map[string]rule{}}
	t[reflect.TypeFor[T]()] = r.with(names, keep)
	return r
}

// keepsOnly is as keeps, but the other fields are dropped whatever their type.
func keepsOnly[T any](t table, names string) row {
	r := keeps[T](t, names)
	r.dropsTheRest = true
	t[reflect.TypeFor[T]()] = r
	return r
}

func (r row) with(names string, text rule) row {
	for name := range strings.FieldsSeq(names) {
		r.rules[name] = text
	}
	return r
}

func (r row) drops(names string) { r.with(names, nil) }

func (t table) addMetadata() {
	keeps[metav1.TypeMeta](t, "apiVersion kind")
	keeps[metav1.ObjectMeta](t, "name generateName namespace uid resourceVersion labels finalizers").with("annotations", stripAnnotations)
	keepsOnly[metav1.ManagedFieldsEntry](t, "time") // When a Namespace's labels were last written.
	keeps[metav1.OwnerReference](t, "apiVersion kind name uid")
	keeps[metav1.LabelSelector](t, "matchLabels")
	keeps[metav1.LabelSelectorRequirement](t, "key operator values")
	keeps[v1.ObjectReference](t, "apiVersion kind namespace name uid resourceVersion")
	keeps[v1.LocalObjectReference](t, "name") // The key of imagePullSecrets.
}

func (t table) addPods() {
	keeps[v1.PodSpec](t, `restartPolicy dnsPolicy nodeSelector serviceAccountName serviceAccount nodeName hostname subdomain
		schedulerName priorityClassName runtimeClassName preemptionPolicy`)
	const container = "name image restartPolicy terminationMessagePolicy imagePullPolicy"
	messagePath := digestAs(plainForm, v1.TerminationMessagePathDefault)
	keeps[v1.Container](t, container).with("terminationMessagePath", messagePath)
	keeps[v1.EphemeralContainerCommon](t, container).with("terminationMessagePath", messagePath)
	keeps[v1.EphemeralContainer](t, "targetContainerName")
	keeps[v1.ContainerPort](t, "name protocol hostIP")
	keeps[v1.ContainerResizePolicy](t, "resourceName restartPolicy")
	keeps[v1.ContainerRestartRule](t, "action")
	keeps[v1.ContainerRestartRuleOnExitCodes](t, "operator")
	keeps[v1.EnvVar](t, "name")
	keeps[v1.ObjectFieldSelector](t, "apiVersion fieldPath")
	keeps[v1.ResourceFieldSelector](t, "containerName resource")
	keeps[v1.FileKeySelector](t, "volumeName")
	keeps[v1.HTTPGetAction](t, "port host scheme protocol").with("path", digestAs(plainForm, "/"))
	keeps[v1.TCPSocketAction](t, "port host")
	keeps[v1.GRPCAction](t, "mode")
	keeps[v1.Lifecycle](t, "stopSignal")
	keeps[v1.HostAlias](t, "ip")
	keeps[v1.PodDNSConfig](t, "").with("nameservers", digestAs(addressForm))
	keeps[v1.PodReadinessGate](t, "conditionType")
	keeps[v1.PodOS](t, "name")
	keeps[v1.EvictionResponder](t, "name")

	keeps[v1.PodSecurityContext](t, "supplementalGroupsPolicy fsGroupChangePolicy seLinuxChangePolicy")
	keeps[v1.SecurityContext](t, "procMount")
	keeps[v1.Capabilities](t, "add drop")
	keeps[v1.SELinuxOptions](t, "user role type")
	keeps[v1.SeccompProfile](t, "type localhostProfile")
	keeps[v1.AppArmorProfile](t, "type localhostProfile")
	keeps[v1.Sysctl](t, "name")
}

func (t table) addPlacement() {
	keeps[v1.Toleration](t, "key operator value effect")
	keeps[v1.NodeSelectorRequirement](t, "key operator values")
	keeps[v1.PodAffinityTerm](t, "namespaces topologyKey matchLabelKeys mismatchLabelKeys")
	keeps[v1.TopologySpreadConstraint](t, "topologyKey whenUnsatisfiable nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys")
	keeps[v1.PodSchedulingGate](t, "name")
	keeps[v1.PodSchedulingGroup](t, "podGroupName")
	keeps[v1.PodResourceClaim](t, "name resourceClaimName resourceClaimTemplateName")
	keeps[v1.ResourceClaim](t, "name request")
}

func (t table) addPodVolumes() {
	keeps[v1.Volume](t, "name")
	keeps[v1.VolumeMount](t, "name mountPath mountPropagation recursiveReadOnly bindMountOptions")
	keeps[v1.VolumeDevice](t, "name devicePath")
	keeps[v1.PersistentVolumeClaimVolumeSource](t, "claimName")
	keeps[v1.EmptyDirVolumeSource](t, "medium")
	keeps[v1.HostPathVolumeSource](t, "type")
	keeps[v1.ImageVolumeSource](t, "reference pullPolicy")
	keeps[v1.CSIVolumeSource](t, "driver")
	keeps[v1.ClusterTrustBundleProjection](t, "").with("signerName", digestAs(signerForm))
	keeps[v1.PodCertificateProjection](t, "keyType").with("signerName", digestAs(signerForm))
	keeps[v1.NFSVolumeSource](t, "").with("path", digestAs(pathForm))
	keeps[v1.QuobyteVolumeSource](t, "").with("registry", digestAs(hostPortForm))
}

func (t table) addStorage() {
	// What tells one disk from another: the scheduler counts disks, and keeps apart the pods that share one.
	keeps[v1.CSIPersistentVolumeSource](t, "driver volumeHandle")
	keeps[v1.AWSElasticBlockStoreVolumeSource](t, "volumeID")
	keeps[v1.AzureDiskVolumeSource](t, "diskName diskURI cachingMode kind")
	keeps[v1.CinderVolumeSource](t, "volumeID")
	keeps[v1.CinderPersistentVolumeSource](t, "volumeID")
	keeps[v1.GCEPersistentDiskVolumeSource](t, "pdName")
	keeps[v1.ISCSIVolumeSource](t, "targetPortal iqn initiatorName")
	keeps[v1.ISCSIPersistentVolumeSource](t, "targetPortal iqn initiatorName")
	keeps[v1.PortworxVolumeSource](t, "volumeID")
	keeps[v1.RBDVolumeSource](t, "monitors pool image")
	keeps[v1.VsphereVirtualDiskVolumeSource](t, "volumePath")

	keeps[v1.PersistentVolumeSpec](t, "accessModes persistentVolumeReclaimPolicy storageClassName volumeMode volumeAttributesClassName")
	keeps[v1.PersistentVolumeClaimSpec](t, "accessModes volumeName storageClassName volumeMode volumeAttributesClassName")
	keeps[v1.TypedLocalObjectReference](t, "apiGroup kind name")
	keeps[v1.TypedObjectReference](t, "apiGroup kind name namespace")
	keeps[storagev1.StorageClass](t, "provisioner reclaimPolicy volumeBindingMode")
	keeps[v1.TopologySelectorLabelRequirement](t, "key values")
	keeps[storagev1.CSIDriverSpec](t, "volumeLifecycleModes fsGroupPolicy")
	keeps[storagev1.CSINodeDriver](t, "name topologyKeys")
	keeps[storagev1.CSIStorageCapacity](t, "storageClassName")
	keeps[storagev1.VolumeAttachmentSpec](t, "attacher nodeName")
	keeps[storagev1.VolumeAttachmentSource](t, "persistentVolumeName")
}

func (t table) addWorkloads() {
	keeps[appsv1.DeploymentStrategy](t, "type")
	keeps[appsv1.RollingUpdateDeployment](t, "maxUnavailable maxSurge")
	keeps[appsv1.StatefulSetSpec](t, "serviceName podManagementPolicy")
	keeps[appsv1.StatefulSetUpdateStrategy](t, "type")
	keeps[appsv1.RollingUpdateStatefulSetStrategy](t, "maxUnavailable")
	keeps[appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy](t, "whenDeleted whenScaled")
	keeps[appsv1.DaemonSetUpdateStrategy](t, "type")
	keeps[appsv1.RollingUpdateDaemonSet](t, "maxUnavailable maxSurge")
	keeps[v1.ReplicationControllerSpec](t, "selector")
	keeps[batchv1.JobSpec](t, "completionMode podReplacementPolicy managedBy")
	keeps[batchv1.PodFailurePolicyRule](t, "action")
	keeps[batchv1.PodFailurePolicyOnExitCodesRequirement](t, "containerName operator")
	keeps[batchv1.PodFailurePolicyOnPodConditionsPattern](t, "type status")
	keeps[batchv1.SuccessPolicyRule](t, "succeededIndexes")
	keeps[schedulingv1alpha3.TopologyConstraint](t, "key")
	keeps[schedulingv1alpha3.WorkloadPodGroupResourceClaim](t, "name resourceClaimName resourceClaimTemplateName")
	keeps[policyv1.PodDisruptionBudgetSpec](t, "minAvailable maxUnavailable unhealthyPodEvictionPolicy")
}

func (t table) addCluster() {
	keeps[v1.NamespaceSpec](t, "finalizers")
	keepsOnly[v1.ServiceAccount](t, "metadata")
	keeps[v1.NodeSpec](t, "").drops("podCIDR podCIDRs configSource")
	keeps[v1.Taint](t, "key value effect")
	keeps[schedulingv1.PriorityClass](t, "preemptionPolicy")
	keeps[nodev1.Scheduling](t, "nodeSelector")
	keeps[v1.LimitRangeItem](t, "type")
	keeps[v1.ResourceQuotaSpec](t, "scopes")
	keeps[v1.ScopedResourceSelectorRequirement](t, "scopeName operator values")
	keeps[v1.ServiceSpec](t, "selector type sessionAffinity externalTrafficPolicy internalTrafficPolicy ipFamilies ipFamilyPolicy trafficDistribution").
		with("clusterIP clusterIPs externalIPs", digestAs(addressForm, v1.ClusterIPNone)).with("loadBalancerSourceRanges", digestAs(cidrForm))
	keeps[v1.ServicePort](t, "protocol targetPort")
}

func (t table) addAutoscalers() {
	keeps[autoscalingv2.CrossVersionObjectReference](t, "apiVersion kind name")
	keeps[autoscalingv2.MetricSpec](t, "type")
	keeps[autoscalingv2.MetricTarget](t, "type")
	keeps[autoscalingv2.MetricIdentifier](t, "").drops("selector") // It names queues and topics, and berth reads no metric.
	keeps[autoscalingv2.ResourceMetricSource](t, "name")
	keeps[autoscalingv2.ContainerResourceMetricSource](t, "name container")
	keeps[autoscalingv2.HPAScalingRules](t, "selectPolicy")
	keeps[autoscalingv2.HPAScalingPolicy](t, "type")
	keepsOnly[autoscalingv2.HorizontalPodAutoscalerStatus](t, "observedGeneration currentReplicas desiredReplicas conditions")
	keepsOnly[autoscalingv2.HorizontalPodAutoscalerCondition](t, condition)

	keeps[karpenter.NodeMeta](t, "labels").with("annotations", stripAnnotations)
	keeps[karpenter.NodeClaimTemplateSpec](t, "terminationGracePeriod expireAfter")
	keeps[karpenter.Requirement](t, "key operator values")
	keeps[karpenter.NodeClassReference](t, "group kind name")
	keeps[karpenter.Disruption](t, "consolidateAfter consolidationPolicy")
	keeps[karpenter.Budget](t, "reasons nodes schedule duration")
	keepsOnly[karpenter.NodePoolStatus](t, "resources nodes conditions")
}

func (t table) addDevices() {
	keeps[resourcev1.DeviceClassSpec](t, "extendedResourceName")
	keeps[resourcev1.CELDeviceSelector](t, "expression")

	keeps[resourcev1.ResourceSliceSpec](t, "driver nodeName partitionTypeAttribute skipNodeOperations")
	keeps[resourcev1.ResourcePool](t, "name")
	keeps[resourcev1.CounterSet](t, "name")
	keeps[resourcev1.Device](t, "name nodeName bindingConditions bindingFailureConditions")
	keeps[resourcev1.DeviceAttribute](t, "string version strings versions") // A selector may read any of them.
	keeps[resourcev1.DeviceCounterConsumption](t, "counterSet compatibilityGroups")
	keeps[resourcev1.NodeAllocatableMapping](t, "capacityKey")
	keeps[resourcev1.DeviceTaint](t, "key value effect")
	keeps[resourcev1.DeviceTaintSelector](t, "driver pool device")

	keeps[resourcev1.DeviceRequest](t, "name")
	keeps[resourcev1.ExactDeviceRequest](t, "deviceClassName allocationMode")
	keeps[resourcev1.DeviceSubRequest](t, "name deviceClassName allocationMode")
	keeps[resourcev1.DeviceDerivedAttribute](t, "name expression")
	keeps[resourcev1.DeviceToleration](t, "key operator value effect")
	keeps[resourcev1.DeviceConstraint](t, "requests matchAttribute distinctAttribute")
	keeps[resourcev1.DeviceClaimConfiguration](t, "requests")
}

func (t table) addDeviceStatuses() {
	keepsOnly[resourcev1.ResourceClaimStatus](t, "allocation reservedFor devices")
	keepsOnly[resourcev1.ResourceClaimConsumerReference](t, "apiGroup resource name uid")
	keepsOnly[resourcev1.AllocationResult](t, "devices nodeSelector allocationTimestamp")
	keepsOnly[resourcev1.DeviceAllocationResult](t, "results")
	keepsOnly[resourcev1.DeviceRequestAllocationResult](t, `request driver pool device adminAccess tolerations
		bindingConditions bindingFailureConditions shareID consumedCapacity`)
	keepsOnly[resourcev1.AllocatedDeviceStatus](t, "driver pool device shareID conditions")
	keepsOnly[resourcev1.DeviceTaintRuleStatus](t, "")
}

// condition lists the fields that conditions have in common, but for the message, which may quote commands and logs.
const condition = "type status reason lastTransitionTime "

func (t table) addPodStatus() {
	keepsOnly[v1.PodStatus](t, `observedGeneration phase conditions reason nominatedNodeName startTime qosClass resize
		initContainerStatuses containerStatuses allocatedResources resources
		resourceClaimStatuses extendedResourceClaimStatus nodeAllocatableResourceClaimStatuses`).
		with("message", keepRejection).with("podIP", digestAs(addressForm))
	keepsOnly[v1.PodCondition](t, condition+"lastProbeTime observedGeneration")
	keepsOnly[v1.ContainerStatus](t, "name image state lastState ready started restartCount allocatedResources resources")
	keepsOnly[v1.ContainerState](t, "waiting running terminated")
	keepsOnly[v1.ContainerStateWaiting](t, "reason")
	keepsOnly[v1.ContainerStateRunning](t, "startedAt")
	keepsOnly[v1.ContainerStateTerminated](t, "exitCode signal reason startedAt finishedAt")
	keepsOnly[v1.PodResourceClaimStatus](t, "name resourceClaimName")
	keepsOnly[v1.PodExtendedResourceClaimStatus](t, "requestMappings resourceClaimName")
	keepsOnly[v1.ContainerExtendedResourceRequest](t, "containerName resourceName requestName")
	keepsOnly[v1.NodeAllocatableResourceClaimStatus](t, "resourceClaimName containers mapping overhead")
	keepsOnly[v1.NodeAllocatableMappedResources](t, "name quantity")
	keepsOnly[v1.NodeAllocatableOverheadResources](t, "name perPod perContainer")
}

// keepRejection keeps the one message that berth reads: a kubelet's reason for not admitting a pod.
func keepRejection(text any) any {
	if strings.HasPrefix(text.(string), "Pod was rejected") {
		return text
	}
	return nil
}

func (t table) addOtherStatuses() {
	const replicas = "observedGeneration conditions replicas readyReplicas availableReplicas "
	keepsOnly[appsv1.DeploymentStatus](t, replicas+"updatedReplicas unavailableReplicas terminatingReplicas collisionCount")
	keepsOnly[appsv1.DeploymentCondition](t, condition+"lastUpdateTime")
	keepsOnly[appsv1.ReplicaSetStatus](t, replicas+"fullyLabeledReplicas terminatingReplicas")
	keepsOnly[appsv1.ReplicaSetCondition](t, condition)
	keepsOnly[v1.ReplicationControllerStatus](t, replicas+"fullyLabeledReplicas")
	keepsOnly[v1.ReplicationControllerCondition](t, condition)
	keepsOnly[appsv1.StatefulSetStatus](t, replicas+"currentReplicas updatedReplicas currentRevision updateRevision collisionCount")
	keepsOnly[appsv1.StatefulSetCondition](t, condition)
	keepsOnly[appsv1.DaemonSetStatus](t, `observedGeneration conditions currentNumberScheduled numberMisscheduled desiredNumberScheduled
		numberReady updatedNumberScheduled numberAvailable numberUnavailable collisionCount`)
	keepsOnly[appsv1.DaemonSetCondition](t, condition)
	keepsOnly[batchv1.JobStatus](t, "conditions startTime completionTime active ready succeeded failed terminating completedIndexes failedIndexes uncountedTerminatedPods")
	keepsOnly[batchv1.JobCondition](t, condition+"lastProbeTime")
	keepsOnly[batchv1.UncountedTerminatedPods](t, "succeeded failed")
	keepsOnly[policyv1.PodDisruptionBudgetStatus](t, "observedGeneration conditions disruptedPods disruptionsAllowed currentHealthy desiredHealthy expectedPods")
	keepsOnly[metav1.Condition](t, condition+"observedGeneration")

	keepsOnly[v1.NodeStatus](t, "capacity allocatable conditions nodeInfo images volumesInUse volumesAttached declaredFeatures")
	keepsOnly[v1.NodeCondition](t, condition+"lastHeartbeatTime")
	keepsOnly[v1.NodeSystemInfo](t, "kubeletVersion operatingSystem architecture")
	keepsOnly[v1.ContainerImage](t, "names sizeBytes")
	keepsOnly[v1.AttachedVolume](t, "name")
	keepsOnly[v1.NamespaceStatus](t, "phase")
	keepsOnly[v1.ResourceQuotaStatus](t, "hard used")
	keepsOnly[v1.ServiceStatus](t, "")

	keepsOnly[v1.PersistentVolumeStatus](t, "phase lastPhaseTransitionTime")
	keepsOnly[v1.PersistentVolumeClaimStatus](t, "phase accessModes capacity allocatedResources currentVolumeAttributesClassName modifyVolumeStatus")
	keepsOnly[v1.ModifyVolumeStatus](t, "targetVolumeAttributesClassName status")
	keepsOnly[storagev1.CSINodeStatus](t, "")
	keepsOnly[storagev1.VolumeAttachmentStatus](t, "attached attachError detachError")
	keepsOnly[storagev1.VolumeError](t, "time errorCode")
}
