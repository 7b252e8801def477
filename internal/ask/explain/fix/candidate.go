// Package fix describes changes that might fix a problem, and writes them as commands or as edits of manifests.
package fix

import (
	"fmt"
	"math"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A Candidate is one idea for a fix. Only a trial shows whether it works.
type Candidate struct {
	ID
	Cost Cost
	// Late means that it comes after the fixes that do without it, whatever they cost. LastResort means
	// that it is offered only if nothing else works.
	Late, LastResort bool
	// At returns the change at each strength from 0 to Strongest, such as one more node for each.
	At        func(strength int) Change
	Strongest int
}

// Warn adds a warning to the change at every strength.
func (c *Candidate) Warn(clause string) {
	at := c.At
	c.At = func(strength int) Change {
		change := at(strength)
		change.Warning = strings.TrimSuffix(clause+"; "+change.Warning, "; ")
		return change
	}
}

// An ID tells one candidate from another, so that none is tried twice.
type ID struct {
	Action Action
	// Subject is the label, resource, object or the like that the action is about, where there can be several.
	Subject string
}

// An Action is a kind of change. Each is declared beside the code that proposes it.
type Action string

// On returns the ID of the action on a subject, which may have several parts or none.
func (a Action) On(subject ...string) ID { return ID{a, strings.Join(subject, " ")} }

// A Cost is how invasive a candidate is. A candidate may lie a little above or below one of the levels.
type Cost int

const (
	// CostTypo corrects what was plainly not meant.
	CostTypo Cost = 10
	// CostUndo takes back something that is meant to be temporary.
	CostUndo Cost = 15
	// CostRefine adds to a node or a rule, and takes nothing away.
	CostRefine Cost = 20
	// CostTune changes a number.
	CostTune Cost = 30
	// CostNodes has to be paid for.
	CostNodes Cost = 40
	// CostRelax gives up a guarantee.
	CostRelax Cost = 50
	// CostDisrupt stops running pods, or affects workloads that are not stuck.
	CostDisrupt Cost = 60
	// CostData loses data.
	CostData Cost = 100
)

// ByShare returns the part of a cost that a share of the whole comes to.
func (c Cost) ByShare(part, whole int64) Cost {
	return Cost(float64(c) * float64(part) / float64(max(whole, part, 1)))
}

// ByDoubling returns a cost once for each time that an amount doubles the base.
func (c Cost) ByDoubling(amount, base int64) Cost {
	return Cost(float64(c) * math.Log2(float64(max(amount, base, 1))/float64(max(base, 1))))
}

// MostNames bounds the nodes or pods that one command names.
const MostNames = 50

// A Change is a candidate at one strength.
type Change struct {
	Does    string // an imperative clause, for people
	GivesUp Loss
	// Extra is what the size of the change adds to the candidate's cost.
	Extra Cost
	// Warning is a clause about a danger that no trial shows. Destroys means that the danger is to data.
	Warning  string
	Destroys bool

	// Commands run in this order: Prepare, the edits, Finish.
	Prepare, Finish []Command
	// Then follows an edit that has to be made in a manifest.
	Then []Command
	// DeletesBarePod means that the commands delete the pod that has the problem, and that the user has to apply it again.
	DeletesBarePod bool
	// Edit changes a copy of the Target. All of a fix's edits to one object make one command.
	Target kube.Ref
	Edit   func(kinds.Object)
	// Touches are the other objects whose settings the commands change.
	Touches []kube.Ref
	// Adds is a new manifest.
	Adds kinds.Object
	// Config is a scheduler's configuration, which is shown in place of the edit. A trial cannot change
	// the scheduler, so the edit stands in for it.
	Config string
	// Flags are added to the step that was refused, when it is run again.
	Flags []string
}

// A Loss is what a change gives up.
type Loss struct {
	Clause string // for people
	// None means that the change is free, perhaps on a condition that the clause states.
	None bool
	// Nodes is how many must be paid for, if that is the loss. Those of a fix's changes add up.
	Nodes int
	// Shared means that there are more nodes than the workload needs, since other waiting pods are placed on them too.
	Shared bool
}

// PaysFor is the loss of adding nodes.
func PaysFor(nodes int) Loss {
	return Loss{Clause: "the cost of " + phrase.Count(nodes, "more node"), Nodes: nodes}
}

// Loses words a loss.
func Loses(format string, args ...any) Loss { return Loss{Clause: fmt.Sprintf(format, args...)} }

// LosesNothing is the loss of a free change. The proviso, such as "if that was meant", may be empty.
func LosesNothing(proviso string) Loss {
	if proviso == "" {
		return Loss{Clause: "nothing", None: true}
	}
	return Loss{Clause: "nothing, " + proviso, None: true}
}

// IfMeant is the loss of correcting a typo in a thing such as a label.
func IfMeant(thing string) Loss { return LosesNothing("if that is the " + thing + " that was meant") }

// Single returns a candidate that has only one strength.
func Single(id ID, cost Cost, c Change) Candidate {
	return Candidate{ID: id, Cost: cost, At: func(int) Change { return c }}
}

// EditSpec returns a change to the spec of an object's pods.
func EditSpec(target kube.Ref, does string, givesUp Loss, edit func(*v1.PodSpec)) Change {
	return Change{Does: does, GivesUp: givesUp, Target: target, Edit: func(obj kinds.Object) {
		if spec := podspec.Of(obj); spec != nil {
			edit(spec)
		}
	}}
}

// EditPod returns a candidate that changes the spec of the pod that has the problem.
func EditPod(p *problem.Problem, id ID, cost Cost, does string, givesUp Loss, edit func(*v1.PodSpec)) Candidate {
	return Single(id, cost, EditSpec(p.Target(), does, givesUp, edit))
}

// AsLastResort marks candidates as LastResort.
func AsLastResort(candidates ...Candidate) []Candidate {
	for i := range candidates {
		candidates[i].LastResort = true
	}
	return candidates
}
