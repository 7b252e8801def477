// Package rules is the wording of the scheduler's rules: for each, the clause that tells how it
// stops a pod, and the candidate fixes for that. A rule has one file here, and a line in the list below.
//
// A kind of blocker that no line claims is told by its Detail, and gets no fixes of its own.
package rules

import (
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// all is in the order in which people narrow the nodes down: where the pod may go, which of those nodes
// let it in, and what is left on them. Each node is put down to the first rule that stops the pod there.
var all = []*rule{
	&gates,
	&unsupported,
	&resourceClaims,
	&volumeReach,
	&deviceReach,
	&nodeSelection,
	&podAffinity,
	&absentDevices,
	&unsuitableDevices,
	&cordons,
	&taints,
	&spreadLabel,
	&ports,
	&antiAffinity,
	&resources,
	&devicesInUse,
	&volumeSupply,
	&unlisted,
	&spreadSkew,
}

// A rule is the wording of some kinds of blocker. Any of its functions may be nil.
type rule struct {
	kinds []engine.BlockerKind
	// together makes one obstacle of all the nodes that it stops, whatever the details.
	together bool
	place    place
	// clause tells how it stops the pod on some nodes, and generalClause how it does whatever the node.
	// Where one is nil, the blocker's Detail is used.
	clause        func(*problem.Problem, Obstacle) string
	generalClause func(*problem.Problem, *engine.Blocker) string
	// details tells more than the clause has room for.
	details func(*problem.Problem, Obstacle) []string
	// leaves describes the nodes that it lets pass, after "the only node".
	leaves string
	// candidates takes a blocker of the first node of a group. The group is nil for a general blocker.
	candidates func(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate
}

// A place is where a rule's clause comes in the sentence.
type place int

const (
	placeVolumes place = iota
	placeDevices
	placeSelection
	placeAffinity
	placeConflicts
	placeResources
	placeClosedNodes
	placeSkew
	placeSpreadLabel
)

// unlisted stands for every kind that no other rule claims.
var unlisted = rule{place: placeConflicts}

// nodeIsSubject are the unlisted kinds whose Detail needs the node's name before it, as "does not declare the feature" does.
var nodeIsSubject = []engine.BlockerKind{engine.VolumeLimit, engine.FeatureMissing}

func ruleOf(kind engine.BlockerKind) *rule {
	for _, r := range all {
		if slices.Contains(r.kinds, kind) {
			return r
		}
	}
	return &unlisted
}

// GeneralClause words a blocker that stops the pod before any node is looked at.
func GeneralClause(p *problem.Problem, b *engine.Blocker) string {
	if r := ruleOf(b.Kind); r.generalClause != nil {
		return r.generalClause(p, b)
	}
	return b.Detail
}

// Candidates proposes fixes for a blocker of the first node of a group, or for a general one if group is nil.
func Candidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	if r := ruleOf(b.Kind); r.candidates != nil {
		return r.candidates(p, b, group)
	}
	return nil
}
