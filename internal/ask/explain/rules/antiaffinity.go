package rules

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var antiAffinity = rule{
	kinds: []engine.BlockerKind{engine.AntiAffinityOwn, engine.AntiAffinityOthers}, place: placeConflicts,
	clause: antiAffinityClause, leaves: "that anti-affinity allows", candidates: antiAffinityCandidates,
}

// The actions on a term of anti-affinity.
const (
	NarrowAntiAffinity       fix.Action = "NarrowAntiAffinity"
	PreferAntiAffinity       fix.Action = "PreferAntiAffinity"
	PreferOthersAntiAffinity fix.Action = "PreferOthersAntiAffinity"
)

func antiAffinityClause(p *problem.Problem, o Obstacle) string {
	pods := o.pods()
	o.only = "" // The clause is long enough without.
	where := "on " + o.where()
	if o.TopologyKey != v1.LabelHostname {
		where = "in " + phrase.Domains(o.TopologyKey, o.domains(o.TopologyKey))
	}
	avoided := o.Selector
	if slices.Equal(o.Namespaces, []string{p.Pod.Namespace}) {
		avoided = o.Labels // The pod's own namespace goes without saying.
	}
	if o.Kind == engine.AntiAffinityOwn {
		return fmt.Sprintf("the pod's anti-affinity allows no %s %s, and there is %s %s", avoided, phrase.Together(o.TopologyKey), namePods(p, pods), where)
	}
	carries := "carries"
	if len(pods) > 0 && p.IsOldPod(pods[0]) {
		carries = "still carries"
	}
	return fmt.Sprintf("%s %s %s an anti-affinity against %s that repels this pod", namePods(p, pods), where, carries, avoided)
}

func antiAffinityCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	if b.Kind == engine.AntiAffinityOwn {
		return append(relaxOwnTerm(p, b), makeRoom(p, b, group[0])...)
	}
	return append(relaxOthersTerm(p, b), makeRoom(p, b, group[0])...)
}

func relaxOwnTerm(p *problem.Problem, b *engine.Blocker) (candidates []fix.Candidate) {
	term, level := affinityTerm(p, b), kube.TopologyLevel(b.TopologyKey)
	avoided := labelindex.Selector(term.LabelSelector).String()
	if b.TopologyKey != v1.LabelHostname {
		candidates = append(candidates, fix.EditPod(p, NarrowAntiAffinity.On(level), fix.CostRelax-5, "narrow the anti-affinity from the "+level+" to the node",
			fix.Loses("the pods may share a %s with %s, though not a node", level, avoided),
			onTerms(true, sameTerm(term), func(own *v1.PodAffinityTerm) { own.TopologyKey = v1.LabelHostname })))
	}
	return append(candidates, fix.EditPod(p, PreferAntiAffinity.On(avoided), fix.CostRelax, "make the anti-affinity against "+avoided+" a preference",
		fix.Loses("the pods may share a %s with %s", level, avoided), soften(true, sameTerm(term))))
}

func relaxOthersTerm(p *problem.Problem, b *engine.Blocker) []fix.Candidate {
	if len(b.Pods) == 0 {
		return nil
	}
	other := p.WorkloadOf(b.Pods[0].Object())
	if other.Ref == p.Workload.Ref || other.Object == nil {
		return nil
	}
	name, own, cost := phrase.Object(other.Ref), labels.Set(p.Pod.Labels), fix.CostDisrupt
	if other.Kind == kinds.Pod.Name {
		cost += 10
	}
	return []fix.Candidate{fix.Single(PreferOthersAntiAffinity.On(other.String()), cost, fix.EditSpec(other.Ref, "make the anti-affinity of "+name+" a preference",
		fix.Loses("%s restarts, and may share a %s with what it avoids", name, kube.TopologyLevel(b.TopologyKey)),
		soften(true, func(term v1.PodAffinityTerm) bool {
			return term.TopologyKey == b.TopologyKey && labelindex.Selector(term.LabelSelector).Matches(own)
		})))}
}
