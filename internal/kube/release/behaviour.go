package release

// A Behaviour is something that some releases do and others do not.
type Behaviour uint8

// The behaviours of kube-scheduler.
const (
	// InPlaceResize counts a running pod with the requests in its status as well as those in its spec.
	InPlaceResize Behaviour = iota
	// ResizeByTotals adds up such a pod's containers before it takes the larger. Without it each container counts with its larger.
	ResizeByTotals
	// PodLevelResources counts spec.resources.
	PodLevelResources
	// PodLevelResize counts the requests in a pod's own status too.
	PodLevelResize
	// TooLargeIsUnresolvable keeps preemption off a node that would be too small even if it were empty.
	TooLargeIsUnresolvable
	// BalanceSkipsNoRequests gives no balance score to a pod that requests nothing.
	BalanceSkipsNoRequests
	// BalanceScoresChange scores how the pod changes a node's balance. Without it the score is the balance afterwards.
	BalanceScoresChange
	// SidecarHostPorts counts the host ports of sidecars.
	SidecarHostPorts
	// ImageVolumesScore counts the images of volumes in ImageLocality.
	ImageVolumesScore
	// ImageVolumesRaiseCeiling counts them also in the size at which that score is full.
	ImageVolumesRaiseCeiling
	// StorageCapacityScore has VolumeBinding score nodes.
	StorageCapacityScore
	// MissingDriverRefuses keeps a pod off a node that lacks a CSI driver, if the CSIDriver asks for that.
	MissingDriverRefuses
	// DeclaredFeatures has the plugin NodeDeclaredFeatures.
	DeclaredFeatures
	// BindMountOptionsFeature counts a mount's bindMountOptions among the features that a node must declare.
	BindMountOptionsFeature
	// NegatedNamespaceSelectorMatchesAll is a fault: where the pod to be placed has an affinity term whose
	// namespaceSelector would match a namespace without labels, the term reaches every namespace.
	NegatedNamespaceSelectorMatchesAll
	// GatedNominationHoldsRoom holds the room of a nominated pod that still has scheduling gates.
	GatedNominationHoldsRoom
	// DynamicResources has that plugin in the default profile.
	DynamicResources
	// DeviceClassResources lets a DeviceClass provide an extended resource.
	DeviceClassResources
	// AlternativesScore has DynamicResources prefer the nodes where a request gets an earlier alternative.
	AlternativesScore
	// IncompletePoolsUnused passes over a pool that is incomplete or invalid. Without it the first is used, and the second is an error.
	IncompletePoolsUnused
	// AdminAccessTakesNothing lets one claim of a pod have a device that an earlier one has for admin access.
	AdminAccessTakesNothing

	// UnnamedTaints leaves the taint's key and value out of the message.
	UnnamedTaints
	// VolumeAffinityWording has the later of two messages about a volume's node affinity.
	VolumeAffinityWording
	// ClaimInUseWording has the later of two messages about a ReadWriteOncePod claim.
	ClaimInUseWording
	// ClaimsRemark adds "no new claims to deallocate" to the message.
	ClaimsRemark
	// PlacementRemark adds the node and the number of victims to the message of a pod that preempts.
	PlacementRemark
	// SelectorErrorNamesDevice names the device on which a selector fails, and hints at a guard.
	SelectorErrorNamesDevice

	firstOutsideScheduler
)

// The behaviours of the API server and the controllers.
const (
	// MergesSpreadKeys joins a spread constraint's matchLabelKeys to its selector when the pod is stored.
	MergesSpreadKeys Behaviour = firstOutsideScheduler + iota
	// LatePodLevelDefaults completes spec.resources after admission and not before, from requests alone too, and derives limits.
	LatePodLevelDefaults
	// EmptyResourcesAreBestEffort is a fault: a pod with an empty spec.resources is BestEffort, whatever its containers request.
	EmptyResourcesAreBestEffort
	// BindingClearsNomination clears a pod's nominatedNodeName when it is bound.
	BindingClearsNomination
	// StatefulSetMaxUnavailable updates a StatefulSet's pods by how many are down. Without it they go one by one, from the top.
	StatefulSetMaxUnavailable
)

// IsSchedulers reports whether the behaviour is one of kube-scheduler's.
func (b Behaviour) IsSchedulers() bool { return b < firstOutsideScheduler }

func (b Behaviour) String() string { return behaviourNames[b] }

var behaviourNames = [...]string{
	InPlaceResize:                      "InPlaceResize",
	ResizeByTotals:                     "ResizeByTotals",
	PodLevelResources:                  "PodLevelResources",
	PodLevelResize:                     "PodLevelResize",
	TooLargeIsUnresolvable:             "TooLargeIsUnresolvable",
	BalanceSkipsNoRequests:             "BalanceSkipsNoRequests",
	BalanceScoresChange:                "BalanceScoresChange",
	SidecarHostPorts:                   "SidecarHostPorts",
	ImageVolumesScore:                  "ImageVolumesScore",
	ImageVolumesRaiseCeiling:           "ImageVolumesRaiseCeiling",
	StorageCapacityScore:               "StorageCapacityScore",
	MissingDriverRefuses:               "MissingDriverRefuses",
	DeclaredFeatures:                   "DeclaredFeatures",
	BindMountOptionsFeature:            "BindMountOptionsFeature",
	NegatedNamespaceSelectorMatchesAll: "NegatedNamespaceSelectorMatchesAll",
	GatedNominationHoldsRoom:           "GatedNominationHoldsRoom",
	DynamicResources:                   "DynamicResources",
	DeviceClassResources:               "DeviceClassResources",
	AlternativesScore:                  "AlternativesScore",
	IncompletePoolsUnused:              "IncompletePoolsUnused",
	AdminAccessTakesNothing:            "AdminAccessTakesNothing",
	SelectorErrorNamesDevice:           "SelectorErrorNamesDevice",
	UnnamedTaints:                      "UnnamedTaints",
	VolumeAffinityWording:              "VolumeAffinityWording",
	ClaimInUseWording:                  "ClaimInUseWording",
	ClaimsRemark:                       "ClaimsRemark",
	PlacementRemark:                    "PlacementRemark",
	MergesSpreadKeys:                   "MergesSpreadKeys",
	LatePodLevelDefaults:               "LatePodLevelDefaults",
	EmptyResourcesAreBestEffort:        "EmptyResourcesAreBestEffort",
	BindingClearsNomination:            "BindingClearsNomination",
	StatefulSetMaxUnavailable:          "StatefulSetMaxUnavailable",
}
