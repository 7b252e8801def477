package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/text/printable"
)

// A remedy is one idea for a fix. Whether it works is for a trial to say.
type remedy struct {
	// name tells it from other remedies, and says what was tried.
	name string
	cost cost
	// dose returns the change at each strength, from 0 to strongest.
	dose      func(strength int) change
	strongest int
}

// A cost is how invasive a remedy is.
type cost int

const (
	// costSlip puts right what was plainly not meant.
	costSlip cost = 10
	// costUndo takes back something that is meant to be temporary.
	costUndo cost = 15
	// costRefine adds to a node or a rule, and takes nothing away.
	costRefine cost = 20
	// costTune changes a number.
	costTune cost = 30
	// costNodes is money.
	costNodes cost = 40
	// costRelax gives up a guarantee.
	costRelax cost = 50
	// costDisrupt stops running pods, or affects workloads that had no trouble.
	costDisrupt cost = 60
	// costData loses data.
	costData cost = 100
)

// A change is a remedy at one strength.
type change struct {
	does    string // an imperative clause
	givesUp string // a clause

	// Commands run in this order: prepare, the edits, finish.
	prepare, finish []string
	// edit changes a copy of the target. All of a fix's edits to one object make one command.
	target kube.Ref
	edit   func(kinds.Object)
	// adds is a manifest to write, and flags go on the step that was refused.
	adds  kinds.Object
	flags []string
}

func single(name string, cost cost, c change) remedy {
	return remedy{name: name, cost: cost, dose: func(int) change { return c }}
}

// editing returns a change to the spec of an object's pods.
func editing(target kube.Ref, does, givesUp string, edit func(*v1.PodSpec)) change {
	return change{does: does, givesUp: givesUp, target: target, edit: func(obj kinds.Object) {
		if spec := specOf(obj); spec != nil {
			edit(spec)
		}
	}}
}

// editPod returns a remedy that changes the troubled pod's spec, and goes by what it does.
func (t *trouble) editPod(cost cost, does, givesUp string, edit func(*v1.PodSpec)) remedy {
	return single(does, cost, editing(t.subject(), does, givesUp, edit))
}

// kubectl returns a command that is safe to paste. It always names its namespace, since the user's context may have another.
func (d *Doctor) kubectl(namespace string, words ...string) string {
	if namespace != "" {
		words = slices.Concat(words, []string{"-n", namespace})
	}
	return printable.Command(slices.Concat([]string{"kubectl"}, words, d.options.KubectlFlags)...)
}

// The search looks at so many groups of near misses, and changes at most so many nodes by name.
const (
	nearestGroups = 6
	mostNodes     = 50
)

// onNodes returns a remedy that runs one command on more and more nodes. Its clauses have a %s for their names.
func (t *trouble) onNodes(group []*miss, cost cost, does, givesUp string, verb []string, args ...string) []remedy {
	var names []string
	for _, m := range group {
		if len(names) < mostNodes && t.node(m.node) != nil {
			names = append(names, m.node)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []remedy{{name: fmt.Sprintf(does, "nodes"), cost: cost, strongest: len(names) - 1, dose: func(strength int) change {
		chosen := slices.Sorted(slices.Values(names[:strength+1]))
		return change{
			does: fmt.Sprintf(does, nameNodes(chosen)), givesUp: fmt.Sprintf(givesUp, nameNodes(chosen)),
			prepare: []string{t.kubectl("", slices.Concat(verb, chosen, args)...)},
		}
	}}}
}

// verbatim makes text safe to use as part of a format.
func verbatim(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// remedies proposes what might help, those for the nearest miss first.
func (t *trouble) remedies() []remedy {
	var all []remedy
	add := func(remedies ...remedy) {
		slices.SortStableFunc(remedies, func(a, b remedy) int { return cmp.Compare(a.cost, b.cost) })
		for _, r := range remedies {
			if !slices.ContainsFunc(all, func(known remedy) bool { return known.name == r.name }) {
				all = append(all, r)
			}
		}
	}
	if t.command != "" {
		add(t.drainRemedies()...)
		return all
	}
	add(t.rolloutRemedies()...)
	add(t.admissionRemedies()...)
	add(t.strandedRemedies()...)
	if t.survey == nil {
		return all
	}
	add(t.unpinRemedies()...)
	for i := range t.survey.general {
		add(t.remediesFor(&t.survey.general[i], nil)...)
	}
	for i, group := range t.survey.groups[:min(nearestGroups, len(t.survey.groups))] {
		var remedies []remedy
		for j := range group[0].blockers {
			if !group[0].barred {
				remedies = append(remedies, t.remediesFor(&group[0].blockers[j], group)...)
			}
		}
		if i == 0 {
			remedies = append(remedies, t.newNodeRemedies()...)
		}
		add(remedies...)
	}
	return all
}

// remediesFor takes a blocker of the first node of a group.
func (t *trouble) remediesFor(b *engine.Blocker, group []*miss) []remedy {
	switch b.Kind {
	case engine.SchedulingGate:
		return t.gateRemedies()
	case engine.NotSupported:
		return t.schedulerRemedies()
	case engine.Cordoned:
		return t.onNodes(group, costUndo, "uncordon %s", "new pods go to %s again, so any maintenance there must be over", []string{"uncordon"})
	case engine.UntoleratedTaint:
		return t.taintRemedies(b.Taint, group)
	case engine.NodeSelectorLabel, engine.NodeAffinityLabel, engine.NodeAffinityName, engine.EnforcedAffinity:
		return t.labelRemedies(b, group)
	case engine.NodeAffinityVoid:
		return []remedy{t.editPod(costRelax, "remove the required node affinity", "the pods may run on any node", func(spec *v1.PodSpec) {
			editNodeTerms(spec, func(term *v1.NodeSelectorTerm) { *term = v1.NodeSelectorTerm{} })
		})}
	case engine.TooLittleFree, engine.NodeTooSmall:
		return slices.Concat(t.requestRemedies(b), t.roomRemedies(b, group[0]))
	case engine.PortInUse:
		return slices.Concat(t.portRemedies(b), t.roomRemedies(b, group[0]))
	case engine.SpreadSkewed, engine.SpreadLabelMissing:
		return t.spreadRemedies(b, group)
	case engine.AffinityUnmet:
		return t.affinityRemedies(b, group)
	case engine.AntiAffinityOwn, engine.AntiAffinityOthers:
		return slices.Concat(t.antiAffinityRemedies(b), t.roomRemedies(b, group[0]))
	case engine.VolumeElsewhere, engine.VolumeUnavailable, engine.ClaimUnusable:
		return t.volumeRemedies(b, group)
	}
	return nil
}
