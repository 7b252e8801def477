package engine

import (
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A rule that keeps something has a field for it here, in the struct that lives as long as it should.
// The core embeds these structs, and reads none of their fields.

type engineState struct {
	images        map[string]*image
	owners        owners
	storage       storage
	deviceClasses map[string]*resourcev1.DeviceClass
	taintsChanged Trigger
}

func newEngineState() engineState {
	return engineState{
		images:        map[string]*image{},
		owners:        newOwners(),
		storage:       newStorage(),
		deviceClasses: map[string]*resourcev1.DeviceClass{},
	}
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

type catalogState struct {
	ports map[portNumber][]*portUse

	claimTriggers  keyedTriggers[key]
	volumeTriggers keyedTriggers[string]
}

func newCatalogState() catalogState {
	return catalogState{claimTriggers: keyedTriggers[key]{}, volumeTriggers: keyedTriggers[string]{}}
}

// size counts the entries that can pile up while no new shape is made.
func (s *catalogState) size() int { return len(s.claimTriggers) + len(s.volumeTriggers) }

// Each field of layoutState is nil until it is needed.
type layoutState struct {
	uncordoned      nodeset.Set
	taints          *taintIndex
	accessibilities map[string]*accessibility
}
