package rules

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

var podAffinity = rule{
	kinds: []engine.BlockerKind{engine.AffinityUnmet}, together: true, place: placeAffinity,
	clause: affinityClause, leaves: "that the pod's affinity allows", candidates: affinityCandidates,
}

// The actions for a term of pod affinity that is not met.
const (
	PreferAffinity     fix.Action = "PreferAffinity"
	WidenAffinity      fix.Action = "WidenAffinity"
	CorrectTopologyKey fix.Action = "CorrectTopologyKey"
	SelectOtherValue   fix.Action = "SelectOtherValue"
	CorrectSelector    fix.Action = "CorrectSelector"
	AddNamespace       fix.Action = "AddNamespace"
	LabelNamespace     fix.Action = "LabelNamespace"
)

func affinityClause(p *problem.Problem, o Obstacle) string {
	term := affinityTerm(p, o.Blocker)
	wanted, together := labelindex.Selector(term.LabelSelector).String(), phrase.Together(term.TopologyKey)
	needs := fmt.Sprintf("the pod's affinity needs %s %s", wanted, together)
	if matching := p.Fit.NodesWithout(engine.AffinityUnmet); len(matching) > 0 {
		return needs + ", which leaves only " + nameNodes(p.Nodes, matching)
	}
	if len(p.Nodes.Labels()[term.TopologyKey]) == 0 {
		return fmt.Sprintf("the pod's affinity for %s goes by the label %s, which no node has", wanted, term.TopologyKey)
	}
	// Of several terms, the clause names one that no pod meets.
	required, _ := podspec.AffinityTerms(&p.Pod.Spec, false)
	for _, term := range *required {
		if clause := unmetTermClause(p, term); clause != "" {
			return clause
		}
	}
	if len(*required) > 1 {
		return fmt.Sprintf("the pod's %d affinity terms must all be met by one and the same pod, and none near any node is %s", len(*required), o.Selector)
	}
	within, _ := matchingPods(p, term)
	return fmt.Sprintf("%s, but %s runs on %s, which has no label %s", needs, within[0].Name, p.Nodes.Short(within[0].Spec.NodeName), term.TopologyKey)
}

// unmetTermClause is "" if some pod meets the term.
func unmetTermClause(p *problem.Problem, term v1.PodAffinityTerm) string {
	wanted := labelindex.Selector(term.LabelSelector).String()
	within, beyond := matchingPods(p, term)
	switch {
	case term.LabelSelector == nil:
		return "the pod's affinity term has no labelSelector, so no pod meets it"
	case len(within) > 0:
		return ""
	case len(beyond) > 0:
		return phrase.MissedNamespace(term, p.Pod.Namespace, beyond[0])
	}
	clause := fmt.Sprintf("the pod's affinity needs %s %s, and no such pod runs", wanted, phrase.Together(term.TopologyKey))
	index := p.PodLabels()
	if waiting := index.Matching(labelindex.Selector(term.LabelSelector)); len(waiting) > 0 && p.WorkloadOf(waiting[0]).Ref != p.Workload.Ref {
		return fmt.Sprintf("%s (%s is itself Pending)", clause, waiting[0].Name)
	}
	if meant, ok := index.CorrectSelector(term.LabelSelector); ok {
		return fmt.Sprintf("%s (the pods spell it %s)", clause, labelindex.Selector(meant))
	}
	for _, key := range slices.Sorted(maps.Keys(term.LabelSelector.MatchLabels)) {
		if values, _ := otherValues(p, key, term.LabelSelector.MatchLabels[key]); len(values) > 0 {
			return fmt.Sprintf("%s (%s is %s)", clause, key, phrase.AnyOf(values))
		}
	}
	return clause
}

// matchingPods returns the placed pods with the labels that a term asks for: those in its namespaces, and the others.
func matchingPods(p *problem.Problem, term v1.PodAffinityTerm) (within, beyond []*v1.Pod) {
	for _, pod := range p.PodLabels().Matching(labelindex.Selector(term.LabelSelector)) {
		switch {
		case pod.Spec.NodeName == "":
		case lookup.InScope(p.Cluster, term, p.Pod.Namespace, pod.Namespace):
			within = append(within, pod)
		default:
			beyond = append(beyond, pod)
		}
	}
	return within, beyond
}

// affinityTerm returns the pod's own term that a blocker is about.
func affinityTerm(p *problem.Problem, b *engine.Blocker) v1.PodAffinityTerm {
	required, _ := podspec.AffinityTerms(&p.Pod.Spec, b.Kind == engine.AntiAffinityOwn)
	return (*required)[b.Index]
}

func affinityCandidates(p *problem.Problem, b *engine.Blocker, group []*problem.Miss) []fix.Candidate {
	term := affinityTerm(p, b)
	wanted, same := labelindex.Selector(term.LabelSelector).String(), sameTerm(term)
	candidates := []fix.Candidate{fix.EditPod(p, PreferAffinity.On(wanted), fix.CostRelax, "make the affinity for "+wanted+" a preference",
		fix.Loses("the pods may run away from %s", wanted), soften(false, same))}
	if meant, ok := p.Nodes.Labels().CorrectKey(term.TopologyKey); ok {
		candidates = append(candidates, correctTopologyKey(p, term.TopologyKey, meant, onTerms(false, same, func(own *v1.PodAffinityTerm) { own.TopologyKey = meant })))
	}
	switch within, beyond := matchingPods(p, term); {
	case len(within) > 0:
		return append(candidates, widenDomain(p, term, within[0], group)...)
	case len(beyond) > 0:
		return append(candidates, reachNamespace(p, term, beyond[0].Namespace)...)
	}
	if meant, ok := p.PodLabels().CorrectSelector(term.LabelSelector); ok {
		corrected := labelindex.Selector(meant).String()
		candidates = append(candidates, fix.EditPod(p, CorrectSelector.On(wanted, corrected), fix.CostTypo,
			fmt.Sprintf("change %s to %s in the affinity term", wanted, corrected), fix.IfMeant("label"),
			onTerms(false, same, func(own *v1.PodAffinityTerm) { own.LabelSelector = meant.DeepCopy() })))
		return candidates
	}
	return append(candidates, selectOtherValues(p, term)...)
}

func correctTopologyKey(p *problem.Problem, key, meant string, edit func(*v1.PodSpec)) fix.Candidate {
	return fix.EditPod(p, CorrectTopologyKey.On(key), fix.CostTypo, fmt.Sprintf("change the topologyKey %s to %s", key, meant), fix.IfMeant("key"), edit)
}

// reachNamespace proposes to make a term cover the namespace in which the pods that it asks for run.
func reachNamespace(p *problem.Problem, term v1.PodAffinityTerm, namespace string) []fix.Candidate {
	candidates := []fix.Candidate{fix.EditPod(p, AddNamespace.On(namespace), fix.CostTypo, fmt.Sprintf("add namespaces: [%s] to the affinity term", namespace),
		fix.IfMeant(labelindex.Selector(term.LabelSelector).String()), onTerms(false, sameTerm(term), func(own *v1.PodAffinityTerm) {
			if len(own.Namespaces) == 0 && own.NamespaceSelector == nil && labelindex.Selector(own.LabelSelector).Matches(labels.Set(p.Pod.Labels)) {
				own.Namespaces = []string{p.Pod.Namespace}
			}
			own.Namespaces = append(own.Namespaces, namespace)
		}))}
	s := term.NamespaceSelector
	if s == nil || len(s.MatchLabels) == 0 || s.MatchLabels[v1.LabelMetadataName] != "" {
		return candidates
	}
	label, wanted := fix.Command{Verb: "label namespace", Names: []string{namespace}}, labels.Set(s.MatchLabels).String()
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		label.Args = append(label.Args, key+"="+s.MatchLabels[key])
	}
	return append(candidates, fix.Single(LabelNamespace.On(namespace, wanted), fix.CostRefine, fix.Change{
		Does:    fmt.Sprintf("label namespace %s with %s", namespace, wanted),
		GivesUp: fix.Loses("whatever else selects namespaces by that label takes in %s", namespace), Prepare: []fix.Command{label},
	}))
}

// widenDomain proposes to bring more nodes into the domain of a pod that a term asks for.
func widenDomain(p *problem.Problem, term v1.PodAffinityTerm, wanted *v1.Pod, group []*problem.Miss) []fix.Candidate {
	node := lookup.Get[*v1.Node](p.Cluster, "", wanted.Spec.NodeName)
	if node == nil {
		return nil
	}
	if value, has := node.Labels[term.TopologyKey]; has && term.TopologyKey != v1.LabelHostname {
		return labelNodes(p, term.TopologyKey, value, group)
	}
	if node.Labels[v1.LabelTopologyZone] == "" {
		return nil
	}
	level := kube.TopologyLevel(term.TopologyKey)
	return []fix.Candidate{fix.EditPod(p, WidenAffinity.On(level), fix.CostRelax-5, "widen the affinity from the "+level+" to the zone",
		fix.Loses("the pods may run anywhere in the same zone"),
		onTerms(false, sameTerm(term), func(own *v1.PodAffinityTerm) { own.TopologyKey = v1.LabelTopologyZone }))}
}

// onTerms returns an edit of the required terms that pass a test.
func onTerms(anti bool, test func(v1.PodAffinityTerm) bool, edit func(*v1.PodAffinityTerm)) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		if required, _ := podspec.AffinityTerms(spec, anti); required != nil {
			for i, term := range *required {
				if test(term) {
					edit(&(*required)[i])
				}
			}
		}
	}
}

// soften returns an edit that turns the required terms that pass a test into strong preferences.
func soften(anti bool, test func(v1.PodAffinityTerm) bool) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		if required, preferred := podspec.AffinityTerms(spec, anti); required != nil {
			for _, term := range lists.Filter(*required, test) {
				*preferred = append(*preferred, v1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
			}
			*required = slices.DeleteFunc(*required, test)
		}
	}
}

// sameTerm returns a test that finds a pod's term in its template. It ignores matchExpressions, since
// the API server adds to those of the pod for each of the matchLabelKeys.
func sameTerm(term v1.PodAffinityTerm) func(v1.PodAffinityTerm) bool {
	return func(other v1.PodAffinityTerm) bool {
		if other.TopologyKey != term.TopologyKey || (other.LabelSelector == nil) != (term.LabelSelector == nil) {
			return false
		}
		return term.LabelSelector == nil || maps.Equal(other.LabelSelector.MatchLabels, term.LabelSelector.MatchLabels)
	}
}
