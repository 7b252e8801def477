package release

// A row is what changed with one release.
type row struct {
	number       Number
	starts, ends []Behaviour
	// knows are the fields that its API server is the first to have, and keeps those that it is the first not to drop.
	knows, keeps []Field
}

// table is all that berth knows of the differences between releases. conformance/ holds it to the real ones.
var table = []row{
	{
		number: Number{1, 32},
	},
	{
		number: Number{1, 33},
		starts: []Behaviour{InPlaceResize, SidecarHostPorts, BalanceSkipsNoRequests, VolumeAffinityWording},
	},
	{
		number: Number{1, 34},
		starts: []Behaviour{
			PodLevelResources, TooLargeIsUnresolvable, NegatedNamespaceSelectorMatchesAll, DynamicResources,
			UnnamedTaints, ClaimInUseWording, ClaimsRemark, MergesSpreadKeys,
		},
	},
	{
		number: Number{1, 35},
		starts: []Behaviour{BindingClearsNomination},
		ends:   []Behaviour{NegatedNamespaceSelectorMatchesAll},
	},
	{
		number: Number{1, 36},
		starts: []Behaviour{BalanceScoresChange, ImageVolumesScore, DeclaredFeatures, PodLevelResize, DeviceClassResources},
	},
	{
		number: Number{1, 37},
		starts: []Behaviour{
			ResizeByTotals, ImageVolumesRaiseCeiling, StorageCapacityScore, MissingDriverRefuses, BindMountOptionsFeature,
			GatedNominationHoldsRoom, PlacementRemark, LatePodLevelDefaults, StatefulSetMaxUnavailable,
		},
		ends: []Behaviour{ClaimsRemark},
	},
}

// A Field is named by the Go type that has it and by its JSON name, as in "PodSpec.resources".
type Field string
