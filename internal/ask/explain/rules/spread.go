package rules

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var (
	spreadLabel = rule{kinds: []engine.BlockerKind{engine.SpreadLabelMissing}, place: placeSpreadLabel, clause: unlabelledClause, candidates: unlabelledCandidates}
	spreadSkew  = rule{kinds: []engine.BlockerKind{engine.SpreadSkewed}, place: placeSkew, clause: skewClause, candidates: skewCandidates}
)

// The actions on a topology spread constraint.
const (
	ScheduleAnyway    fix.Action = "ScheduleAnyway"
	HonorTaints       fix.Action = "HonorTaints"
	HonorNodeAffinity fix.Action = "HonorNodeAffinity"
	SpreadByRevision  fix.Action = "SpreadByRevision"
	DropMinDomains    fix.Action = "DropMinDomains"
	RaiseMaxSkew      fix.Action = "RaiseMaxSkew"
)

func unlabelledClause(p *problem.Problem, o Obstacle) string {
	if len(p.Nodes.Labels()[o.TopologyKey]) == 0 {
		return fmt.Sprintf("the pod must spread by the label %s, which no node has", o.TopologyKey)
	}
	subject := o.who("is", "are")
	if len(o.Nodes) == 1 && o.only == "" && len(p.Cluster.PodsOn(o.Nodes[0].Node)) == 0 {
		subject = "the empty " + subject
	}
	return fmt.Sprintf("%s shut out of the spread because %s no %s label", subject, phrase.Agree(len(o.Nodes), "it has", "they have"), o.TopologyKey)
}

func skewClause(p *problem.Problem, o Obstacle) string {
	key, peers := o.TopologyKey, p.Workload.Name+" pod"
	if o.Index < 0 {
		return "on " + o.nearest() + " the scheduler's default spread is broken: " + o.Detail
	}
	constraint := p.Pod.Spec.TopologySpreadConstraints[o.Index]
	if p.Workload.Kind == kinds.Pod.Name || !labelindex.Selector(constraint.LabelSelector).Matches(labels.Set(p.Pod.Labels)) {
		peers = labelindex.Selector(constraint.LabelSelector).String() + " pod"
	}
	domains := p.Nodes.Shortened(o.domains(key))
	capped := fmt.Sprintf("maxSkew %d caps %s at %d%s", constraint.MaxSkew, phrase.Domains(key, domains), o.Emptiest.Pods+int(constraint.MaxSkew), phrase.Agree(len(domains), "", " each"))
	if o.Emptiest.Value == "" {
		return fmt.Sprintf("there are fewer %s domains than minDomains %d, so the lowest count is taken as 0 and %s", kube.TopologyLevel(key), ptr.Deref(constraint.MinDomains, 1), capped)
	}
	emptiest := phrase.Domains(key, []string{p.Nodes.Short(o.Emptiest.Value)})
	closed := !slices.ContainsFunc(p.Fit.Misses, func(m *problem.Miss) bool {
		return m.Labels[key] == o.Emptiest.Value && !m.Has(engine.UntoleratedTaint, engine.Cordoned) && !m.Has(selectionKinds...)
	})
	if closed {
		return fmt.Sprintf("%s can take no %s but counts as a spread domain with %d, so %s", emptiest, peers, o.Emptiest.Pods, capped)
	}
	return fmt.Sprintf("the spread's %s, because %s has %s and can take no more", capped, emptiest, phrase.Count(o.Emptiest.Pods, peers))
}

// onConstraints returns an edit of the hard constraints that have a topology key.
func onConstraints(key string, edit func(*v1.TopologySpreadConstraint)) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		for i := range spec.TopologySpreadConstraints {
			if c := &spec.TopologySpreadConstraints[i]; c.TopologyKey == key && c.WhenUnsatisfiable == v1.DoNotSchedule {
				edit(c)
			}
		}
	}
}

func scheduleAnyway(p *problem.Problem, key string) fix.Candidate {
	level := kube.TopologyLevel(key)
	return fix.EditPod(p, ScheduleAnyway.On(level), fix.CostRelax, "make the "+level+" spread ScheduleAnyway", fix.Loses("the spread becomes a preference"),
		onConstraints(key, func(c *v1.TopologySpreadConstraint) { c.WhenUnsatisfiable, c.MinDomains = v1.ScheduleAnyway, nil }))
}

func unlabelledCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) (candidates []fix.Candidate) {
	key := b.TopologyKey
	if value := emptiestDomain(p, key); value != "" && key != v1.LabelHostname {
		// A node without the label is somewhere all the same, but berth cannot know where.
		candidates = addLabel(p, key, value, fix.CostNodes+5, group)
	}
	if b.Index < 0 {
		return candidates // The constraint is the scheduler's default, and not the pod's to edit.
	}
	candidates = append(candidates, scheduleAnyway(p, key))
	if meant, ok := p.Nodes.Labels().CorrectKey(key); ok {
		candidates = append(candidates, correctTopologyKey(p, key, meant, onConstraints(key, func(c *v1.TopologySpreadConstraint) { c.TopologyKey = meant })))
	}
	return candidates
}

// emptiestDomain returns the value of a topology key under which a node would help the pod most, or "" if no node has the key.
func emptiestDomain(p *problem.Problem, key string) string {
	value := ""
	for _, m := range p.Fit.Misses {
		for _, b := range m.Blockers {
			if b.Kind == engine.SpreadSkewed && b.TopologyKey == key && b.Emptiest.Value != "" {
				return b.Emptiest.Value
			}
		}
		value = cmp.Or(value, m.Labels[key])
	}
	return value
}

func skewCandidates(p *problem.Problem, b *engine.Blocker, _ []*problem.Miss) []fix.Candidate {
	if b.Index < 0 {
		return nil
	}
	key, level, constraint := b.TopologyKey, kube.TopologyLevel(b.TopologyKey), p.Pod.Spec.TopologySpreadConstraints[b.Index]
	spread := "the " + level + " spread"
	candidates := []fix.Candidate{scheduleAnyway(p, key)}
	add := func(action fix.Action, cost fix.Cost, does string, givesUp fix.Loss, edit func(*v1.TopologySpreadConstraint)) {
		candidates = append(candidates, fix.EditPod(p, action.On(level), cost, does, givesUp, onConstraints(key, edit)))
	}
	if slices.ContainsFunc(p.Fit.Misses, func(m *problem.Miss) bool { return m.Has(engine.UntoleratedTaint, engine.Cordoned) }) {
		add(HonorTaints, fix.CostTypo+5, "set nodeTaintsPolicy: Honor on "+spread, fix.Loses("nodes that the pods do not tolerate, cordoned and lost ones too, no longer count"),
			func(c *v1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor) })
	}
	if policy := constraint.NodeAffinityPolicy; policy != nil && *policy == v1.NodeInclusionPolicyIgnore {
		add(HonorNodeAffinity, fix.CostRefine, "set nodeAffinityPolicy: Honor on "+spread, fix.Loses("nodes that the pods do not select no longer count"),
			func(c *v1.TopologySpreadConstraint) { c.NodeAffinityPolicy = new(v1.NodeInclusionPolicyHonor) })
	}
	if p.Workload.Kind == kinds.Deployment.Name && len(constraint.MatchLabelKeys) == 0 && len(p.OldPods()) > 0 {
		add(SpreadByRevision, fix.CostRefine, "add matchLabelKeys: [pod-template-hash] to "+spread, fix.Loses("each revision is spread by itself"),
			func(c *v1.TopologySpreadConstraint) {
				c.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
			})
	}
	if constraint.MinDomains != nil && b.Emptiest.Value == "" {
		add(DropMinDomains, fix.CostTune, "remove minDomains from "+spread, fix.Loses("the pods may be spread over fewer than %d domains", *constraint.MinDomains),
			func(c *v1.TopologySpreadConstraint) { c.MinDomains = nil })
	}
	target, strongest := p.Target(), b.Skew-int(constraint.MaxSkew)+trial.Shortfall(p.Workload)
	return append(candidates, fix.Candidate{ID: RaiseMaxSkew.On(level), Cost: fix.CostTune + 5, Strongest: strongest, At: func(strength int) fix.Change {
		skew := constraint.MaxSkew + 1 + int32(strength)
		c := fix.EditSpec(target, fmt.Sprintf("raise maxSkew of %s from %d to %d", spread, constraint.MaxSkew, skew),
			fix.Loses("one %s may have %d more of the pods than another", level, skew),
			onConstraints(key, func(c *v1.TopologySpreadConstraint) { c.MaxSkew = skew }))
		c.Extra = fix.CostTypo.ByDoubling(int64(skew), int64(constraint.MaxSkew)+1)
		return c
	}})
}
