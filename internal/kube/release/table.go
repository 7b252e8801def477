package release

import "slices"

// A row is what changed with one release.
type row struct {
	number       Number
	starts, ends []Behaviour
	// These are the fields that its API server is the first to have, the first not to forbid, and the first not to drop.
	knows, allows, keeps []Field
	// serves are the kinds that it is the first to serve by default, in the version that berth reads.
	serves []string
}

// table is all that berth knows of the differences between releases. conformance/ holds it to the real ones.
var table = []row{
	{
		number: Number{1, 32},
	},
	{
		number: Number{1, 33},
		starts: []Behaviour{InPlaceResize, SidecarHostPorts, BalanceSkipsNoRequests, VolumeAffinityWording},
		knows:  []Field{"Lifecycle.stopSignal", "CSIDriverSpec.nodeAllocatableUpdatePeriodSeconds"},
		keeps: []Field{
			"Container.resizePolicy", "EphemeralContainerCommon.resizePolicy", "PodSpec.hostUsers", "SecurityContext.procMount",
			"PodSecurityContext.supplementalGroupsPolicy", "PodSecurityContext.seLinuxChangePolicy",
		},
	},
	{
		number: Number{1, 34},
		starts: []Behaviour{
			PodLevelResources, TooLargeIsUnresolvable, NegatedNamespaceSelectorMatchesAll, DynamicResources,
			UnnamedTaints, ClaimInUseWording, ClaimsRemark, MergesSpreadKeys, EmptyResourcesAreBestEffort,
		},
		knows: []Field{
			"Container.restartPolicyRules", "EphemeralContainerCommon.restartPolicyRules", "EnvVarSource.fileKeyRef",
			"PodSpec.hostnameOverride", "VolumeProjection.podCertificate",
		},
		serves: []string{"DeviceClass", "ResourceSlice", "ResourceClaimTemplate", "ResourceClaim"},
		allows: []Field{"Container.restartPolicy", "EphemeralContainerCommon.restartPolicy"}, // other than a sidecar's
		keeps: []Field{
			"PodSpec.resources", "PodSpec.resourceClaims", "ResourceRequirements.claims",
			"PersistentVolumeClaimSpec.volumeAttributesClassName", "PersistentVolumeSpec.volumeAttributesClassName",
		},
	},
	{
		number: Number{1, 35},
		starts: []Behaviour{BindingClearsNomination, AlternativesScore, IncompletePoolsUnused, AdminAccessTakesNothing},
		ends:   []Behaviour{NegatedNamespaceSelectorMatchesAll},
		knows:  []Field{"PodCertificateProjection.userAnnotations", "CSIDriverSpec.serviceAccountTokenInSecrets"},
		keeps: []Field{
			"VolumeSource.image", "Container.restartPolicy", "EphemeralContainerCommon.restartPolicy",
			"Container.restartPolicyRules", "EphemeralContainerCommon.restartPolicyRules", "EnvVarSource.fileKeyRef",
			"PodSpec.hostnameOverride", "CSIDriverSpec.nodeAllocatableUpdatePeriodSeconds",
		},
	},
	{
		number: Number{1, 36},
		starts: []Behaviour{BalanceScoresChange, ImageVolumesScore, DeclaredFeatures, PodLevelResize, DeviceClassResources},
		knows:  append([]Field{"PodSpec.schedulingGroup", "CSIDriverSpec.preventPodSchedulingIfMissing"}, listAttributes...),
		keeps: []Field{
			"DeviceClassSpec.extendedResourceName",
			"Device.taints", "ExactDeviceRequest.tolerations", "DeviceSubRequest.tolerations",
			"ResourceSliceSpec.sharedCounters", "ResourceSliceSpec.perDeviceNodeSelection",
			"Device.consumesCounters", "Device.nodeName", "Device.nodeSelector", "Device.allNodes",
			"Device.bindsToNode", "Device.bindingConditions", "Device.bindingFailureConditions",
			"Device.allowMultipleAllocations", "DeviceCapacity.requestPolicy",
			"ExactDeviceRequest.capacity", "DeviceSubRequest.capacity", "DeviceConstraint.distinctAttribute",
		},
	},
	{
		number: Number{1, 37},
		starts: []Behaviour{
			ResizeByTotals, ImageVolumesRaiseCeiling, StorageCapacityScore, MissingDriverRefuses, BindMountOptionsFeature,
			GatedNominationHoldsRoom, PlacementRemark, LatePodLevelDefaults, StatefulSetMaxUnavailable,
			SelectorErrorNamesDevice,
		},
		ends:   []Behaviour{ClaimsRemark, EmptyResourcesAreBestEffort, AdminAccessTakesNothing},
		knows:  newIn137,
		serves: []string{"DeviceTaintRule"},
		keeps: []Field{
			"RollingUpdateStatefulSetStrategy.maxUnavailable", "CSIDriverSpec.preventPodSchedulingIfMissing",
			"VolumeProjection.clusterTrustBundle", "VolumeProjection.podCertificate",
		},
	},
}

// notYetKept are the fields that the newest release knows, and drops.
//
// It drops PodSpec.schedulingGroup too, but a pod that needs its group is better left unjudged than placed without it.
var notYetKept = slices.Concat([]Field{"Lifecycle.stopSignal"}, listAttributes, newIn137)

var listAttributes = []Field{"DeviceAttribute.ints", "DeviceAttribute.bools", "DeviceAttribute.strings", "DeviceAttribute.versions"}

var newIn137 = []Field{
	"PodSpec.evictionResponders", "JobSpec.scheduling", "NodeSpec.podPreemptionPolicy",
	"VolumeMount.bindMountOptions", "EmptyDirVolumeSource.mode", "GRPCAction.mode", "HTTPGetAction.protocol",
	"ConfigMapVolumeSource.defaultUser", "SecretVolumeSource.defaultUser", "DownwardAPIVolumeSource.defaultUser", "ProjectedVolumeSource.defaultUser",
	"KeyToPath.user", "DownwardAPIVolumeFile.user", "ServiceAccountTokenProjection.user", "ClusterTrustBundleProjection.user", "PodCertificateProjection.user",
	"ResourceSliceSpec.partitionTypeAttribute", "ResourceSliceSpec.skipNodeOperations", "Device.nodeAllocatableResources",
	"DeviceCounterConsumption.compatibilityGroups", "ExactDeviceRequest.derivedAttributes", "DeviceSubRequest.derivedAttributes",
}
