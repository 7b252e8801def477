package group

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// A stage is one step in narrowing the nodes down. The cause lies in the stage that leaves none.
type stage int

const (
	stageSelection stage = iota // where the pod wants to go
	stageVolumes                // which of those nodes have its volumes and its sort of device within reach
	stageClosed                 // which of those let it in
	stageRoom                   // what is left on them
)

func stageOf(b *engine.Blocker) stage {
	switch {
	case b.Rule == engine.NodeAffinity:
		return stageSelection
	case b.Kind == engine.DevicesAbsent:
		return stageVolumes
	case b.Kind == engine.VolumeElsewhere || b.Kind == engine.DevicesElsewhere:
		return stageVolumes
	case b.Kind == engine.Cordoned || b.Kind == engine.UntoleratedTaint:
		return stageClosed
	}
	return stageRoom
}

// passed is how far a node gets: the stage of its earliest blocker.
func passed(s engine.Sample) stage {
	first := stageRoom
	for i := range s.Blockers {
		first = min(first, stageOf(&s.Blockers[i]))
	}
	return first
}

// ofUnscheduled returns no key for a pod that some node would take.
func (c *Classifier) ofUnscheduled(pod *v1.Pod) Trait {
	cluster := c.finder.Cluster
	handle := cluster.Handle(pod.Namespace, pod.Name)
	t, known := c.known[handle.EquivalenceClass()]
	if !known {
		t = c.ofSurvey(pod, cluster.Engine().Survey(handle))
		c.known[handle.EquivalenceClass()] = t
	}
	t.daemon = t.Key != Key{} && cluster.WorkloadRef(pod).Kind == kinds.DaemonSet.Name
	return t
}

func (c *Classifier) ofSurvey(pod *v1.Pod, survey engine.Survey) Trait {
	if len(survey.Blockers) > 0 {
		return Trait{Key: c.keyOf(pod, &survey.Blockers[0])}
	}
	if len(survey.Samples) == 0 { // There is no node, or none of the name that the pod asks for.
		return Trait{Key: Key{blocker: engine.NodeAffinityVoid}}
	}
	if slices.ContainsFunc(survey.Samples, func(s engine.Sample) bool { return len(s.Blockers) == 0 }) {
		return Trait{}
	}
	last := passed(slices.MaxFunc(survey.Samples, func(a, b engine.Sample) int { return cmp.Compare(passed(a), passed(b)) }))
	if last == stageSelection {
		return Trait{Key: Key{blocker: engine.NodeSelectorLabel, subject: c.unmetSelection(pod, survey.Samples[0])}}
	}
	t := c.commonest(pod, last, lists.Filter(survey.Samples, func(s engine.Sample) bool { return passed(s) == last }))
	// Which nodes a pod selects is beside the point if it is too large for all that there are.
	mayHold := func(s engine.Sample) bool {
		return !slices.ContainsFunc(s.Blockers, func(b engine.Blocker) bool { return isTooSmall(b) && b.Resource == t.Resource })
	}
	isLeftOut := func(s engine.Sample) bool { return passed(s) == stageSelection }
	if slices.ContainsFunc(survey.Samples, isLeftOut) && slices.ContainsFunc(survey.Samples, mayHold) {
		t.selection = selectionOf(pod)
	}
	return t
}

// commonest returns the trait of the blocker that stops the pod on most of the nodes at a stage.
// Where each of them is too small, what else it lacks today is beside the point.
func (c *Classifier) commonest(pod *v1.Pod, at stage, samples []engine.Sample) Trait {
	var traits []Trait
	nodes := map[Key]int{}
	oversized := at == stageRoom && !slices.ContainsFunc(samples, func(s engine.Sample) bool { return !slices.ContainsFunc(s.Blockers, isTooSmall) })
	for _, s := range samples {
		var counted []Key
		for i := range s.Blockers {
			b := &s.Blockers[i]
			key := c.keyOf(pod, b)
			key.Oversized = oversized
			if stageOf(b) != at || oversized && !isTooSmall(*b) || slices.Contains(counted, key) {
				continue
			}
			if nodes[key] == 0 {
				traits = append(traits, Trait{Key: key})
			}
			nodes[key], counted = nodes[key]+s.Nodes, append(counted, key)
			if b.Kind == engine.TooLittleFree || oversized {
				traits[slices.IndexFunc(traits, func(t Trait) bool { return t.Key == key })].need = b.Needs.AsApproximateFloat64()
			}
		}
	}
	return slices.MaxFunc(traits, func(a, b Trait) int {
		return cmp.Or(cmp.Compare(nodes[a.Key], nodes[b.Key]), cmp.Compare(rarity(a.Resource), rarity(b.Resource)))
	})
}

func isTooSmall(b engine.Blocker) bool { return b.Kind == engine.NodeTooSmall }

// rarity breaks a tie. A rule says more than a shortage, and a lack of GPUs more than one of the cpus that go with them.
func rarity(name v1.ResourceName) int {
	switch name {
	case "":
		return 3
	case v1.ResourceCPU:
		return 1
	case v1.ResourceMemory:
		return 0
	}
	return 2
}

// keyOf leaves out of a blocker what differs between workloads that have made the same mistake.
func (c *Classifier) keyOf(pod *v1.Pod, b *engine.Blocker) Key {
	key := Key{blocker: b.Kind}
	switch b.Kind {
	case engine.TooLittleFree, engine.NodeTooSmall:
		key.blocker, key.Resource = engine.TooLittleFree, b.Resource
	case engine.AntiAffinityOwn, engine.AntiAffinityOthers: // Replicas that avoid each other have both.
		key.blocker, key.subject = engine.AntiAffinityOwn, b.TopologyKey
	case engine.SpreadSkewed, engine.SpreadLabelMissing:
		key.subject = b.TopologyKey
	case engine.SchedulingGate:
		key.subject = fmt.Sprint(pod.Spec.SchedulingGates)
	case engine.NotSupported:
		key.subject = pod.Spec.SchedulerName
	case engine.ClaimUnusable, engine.VolumeUnavailable:
		key.subject = c.claimState(pod, b.Claim)
	case engine.VolumeElsewhere:
	case engine.DevicesAbsent, engine.DevicesInUse, engine.DeviceClassMissing:
		key.subject = b.Devices.Class
	case engine.DevicesUnsuitable, engine.DevicesUndecided, engine.DeviceRequestFails:
		key.subject = fmt.Sprint(b.Devices.Class, b.Devices.Cause, b.Devices.Selector.Expression)
	case engine.ResourceClaimUnusable, engine.DevicesElsewhere:
		named := pod.Spec.ResourceClaims[max(b.Index, 0):]
		if key.subject = pod.Namespace; len(named) > 0 {
			key.subject += "/" + *cmp.Or(named[0].ResourceClaimName, named[0].ResourceClaimTemplateName, new(""))
		}
	default:
		key.subject = problem.Identity(b)
	}
	return key
}

// claimState is the same for claims that wait for one class, whatever their names.
func (c *Classifier) claimState(pod *v1.Pod, name string) string {
	claim := lookup.Get[*v1.PersistentVolumeClaim](c.finder.Cluster, pod.Namespace, name)
	if claim == nil {
		return "missing " + name
	}
	return fmt.Sprint(*cmp.Or(claim.Spec.StorageClassName, new("")), " ", claim.Status.Phase, claim.DeletionTimestamp != nil)
}

// unmetSelection returns the label that a pod asks for and no node has. Where nodes have each, and none has all, it is all of them.
func (c *Classifier) unmetSelection(pod *v1.Pod, sample engine.Sample) string {
	for _, b := range sample.Blockers {
		if r := b.Requirement; r != nil && b.Kind != engine.NodeAffinityName {
			inUse := c.finder.Nodes.Labels()[r.Key]
			if r.Operator == v1.NodeSelectorOpExists && len(inUse) == 0 ||
				r.Operator == v1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, func(value string) bool { return inUse[value] }) {
				return describe(*r)
			}
		}
	}
	return selectionOf(pod)
}

// selectionOf is equal for pods that have the same nodeSelector and required node affinity.
func selectionOf(pod *v1.Pod) string {
	var selector []v1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		selector = append(selector, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{pod.Spec.NodeSelector[key]}})
	}
	terms := []v1.NodeSelectorTerm{{}}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	var alternatives []string
	for _, term := range terms {
		alternatives = append(alternatives, describe(slices.Concat(selector, term.MatchExpressions, term.MatchFields)...))
	}
	return strings.Join(lists.Distinct(alternatives), "\n")
}

// describe does not depend on the order of the requirements, or of their values.
func describe(requirements ...v1.NodeSelectorRequirement) string {
	var parts []string
	for _, r := range requirements {
		parts = append(parts, fmt.Sprint(r.Key, " ", r.Operator, lists.Distinct(r.Values)))
	}
	return strings.Join(lists.Distinct(parts), ",")
}
