package engine

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A rule that keeps something has a field for it here, in the struct that lives as long as it should.
// The core embeds these structs, and reads none of their fields.

type engineState struct {
	images        map[string]*image
	owners        owners
	storage       storage
	taintsChanged Trigger
	deviceState
}

func newEngineState(e *Engine) engineState {
	return engineState{
		images:      map[string]*image{},
		owners:      newOwners(),
		storage:     newStorage(),
		deviceState: newDeviceState(e),
	}
}

// releaseChanged is told when the engine has another release.
func (e *Engine) releaseChanged() {
	e.dropLayout() // Its tables would be patched for resources that no class may provide any more.
	e.devices.SetRelease(e.release)
	e.deviceClassesChanged()
}

type profileState struct {
	added *addedAffinity // nil until it is needed
}

type nodeState struct {
	nodeStorage
}

// podState is what differs between replicas. A placed pod is counted anew when it changes.
type podState struct {
	pin     string // the one node that its affinity names, as in a DaemonSet's pod
	volumes int    // how many are claims or attachable disks
}

type shapeState struct {
	ports        []hostPort
	nodeAffinity nodeAffinity
	podAffinity  podAffinity
	spread       []spreadConstraint
}

type attemptState struct {
	// claims are those of the present pod, and hasClaims says that they may not be empty.
	claims    podClaims
	hasClaims bool
	// extended is what extendedRequests returns, once extendedKnown. extendedTable is for the pods that have no claim besides.
	extended      []corev1.ResourceName
	extendedKnown bool
	extendedTable *deviceTable
}

type catalogState struct {
	ports map[portNumber][]*portUse

	claimTriggers, resourceClaimTriggers keyedTriggers[key]
	volumeTriggers                       keyedTriggers[string]
}

func newCatalogState() catalogState {
	return catalogState{claimTriggers: keyedTriggers[key]{}, resourceClaimTriggers: keyedTriggers[key]{}, volumeTriggers: keyedTriggers[string]{}}
}

// size counts the entries that can pile up while no new shape is made.
func (s *catalogState) size() int {
	return len(s.claimTriggers) + len(s.resourceClaimTriggers) + len(s.volumeTriggers)
}

// Each field of layoutState is nil until it is needed.
type layoutState struct {
	uncordoned      nodeset.Set
	taints          *taintIndex
	accessibilities map[string]*accessibility
	deviceTables    map[string]*deviceTable
}
