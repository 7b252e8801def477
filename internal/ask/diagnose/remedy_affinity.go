package diagnose

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// termsOf returns a pod's required and preferred terms of affinity, or of anti-affinity. Both are nil if it has no such rule.
func termsOf(spec *v1.PodSpec, anti bool) (required *[]v1.PodAffinityTerm, preferred *[]v1.WeightedPodAffinityTerm) {
	switch a := spec.Affinity; {
	case a != nil && anti && a.PodAntiAffinity != nil:
		return &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	case a != nil && !anti && a.PodAffinity != nil:
		return &a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return nil, nil
}

// onTerms returns an edit of the required terms that pass a test.
func onTerms(anti bool, test func(v1.PodAffinityTerm) bool, edit func(*v1.PodAffinityTerm)) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		if required, _ := termsOf(spec, anti); required != nil {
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
		if required, preferred := termsOf(spec, anti); required != nil {
			for _, term := range filter(*required, test) {
				*preferred = append(*preferred, v1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
			}
			*required = slices.DeleteFunc(*required, test)
		}
	}
}

// sameTerm finds a pod's term in its template, whose selector lacks what matchLabelKeys adds.
func sameTerm(term v1.PodAffinityTerm) func(v1.PodAffinityTerm) bool {
	return func(other v1.PodAffinityTerm) bool {
		if other.TopologyKey != term.TopologyKey || (other.LabelSelector == nil) != (term.LabelSelector == nil) {
			return false
		}
		return term.LabelSelector == nil || maps.Equal(other.LabelSelector.MatchLabels, term.LabelSelector.MatchLabels)
	}
}

func selectorOf(s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

func (t *trouble) affinityTerm(b *engine.Blocker) v1.PodAffinityTerm {
	required, _ := termsOf(&t.pod.Spec, b.Kind == engine.AntiAffinityOwn)
	return (*required)[b.Index]
}

func (t *trouble) affinityRemedies(b *engine.Blocker, group []*miss) []remedy {
	term := t.affinityTerm(b)
	wanted, same := selectorOf(term.LabelSelector).String(), sameTerm(term)
	remedies := []remedy{t.editPod(costRelax, "make the affinity for "+wanted+" a preference", "the pods may run away from "+wanted, soften(false, same))}
	add := func(cost cost, does, givesUp string, edit func(*v1.PodAffinityTerm)) {
		remedies = append(remedies, t.editPod(cost, does, givesUp, onTerms(false, same, edit)))
	}
	if meant, ok := t.nodeLabels().correctKey(term.TopologyKey); ok {
		add(costSlip, fmt.Sprintf("change the topologyKey %s to %s", term.TopologyKey, meant), "nothing, if that is the key that was meant",
			func(own *v1.PodAffinityTerm) { own.TopologyKey = meant })
	}
	within, beyond := t.companions(term)
	switch {
	case len(within) > 0:
		return append(remedies, t.widenRemedies(term, within[0], group)...)
	case len(beyond) > 0:
		home, own := beyond[0].Namespace, t.pod.Namespace
		add(costSlip, fmt.Sprintf("add namespaces: [%s] to the affinity term", home), "nothing, if that is the "+wanted+" that was meant", func(term *v1.PodAffinityTerm) {
			if len(term.Namespaces) == 0 && term.NamespaceSelector == nil && selectorOf(term.LabelSelector).Matches(labels.Set(t.pod.Labels)) {
				term.Namespaces = []string{own}
			}
			term.Namespaces = append(term.Namespaces, home)
		})
		if s := term.NamespaceSelector; s != nil && len(s.MatchLabels) > 0 && s.MatchLabels[v1.LabelMetadataName] == "" {
			words := []string{"label", "namespace", home}
			for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
				words = append(words, key+"="+s.MatchLabels[key])
			}
			does := fmt.Sprintf("label namespace %s with %s", home, labels.Set(s.MatchLabels))
			remedies = append(remedies, single(does, costRefine, change{
				does: does, givesUp: "whatever else selects namespaces by that label takes in " + home, prepare: []string{t.kubectl("", words...)},
			}))
		}
	default:
		if meant, ok := t.podLabels().correctSelector(term.LabelSelector); ok {
			add(costSlip, fmt.Sprintf("change %s to %s in the affinity term", wanted, selectorOf(meant)), "nothing, if that is the label that was meant",
				func(own *v1.PodAffinityTerm) { own.LabelSelector = meant.DeepCopy() })
		}
	}
	return remedies
}

// widenRemedies bring more nodes into the domain of a pod that the troubled one must be near.
func (t *trouble) widenRemedies(term v1.PodAffinityTerm, companion *v1.Pod, group []*miss) []remedy {
	node := get[*v1.Node](t.cluster, "", companion.Spec.NodeName)
	if node == nil {
		return nil
	}
	if value, has := node.Labels[term.TopologyKey]; has && term.TopologyKey != v1.LabelHostname {
		return t.setLabelRemedies(term.TopologyKey, value, group)
	}
	if node.Labels[v1.LabelTopologyZone] == "" {
		return nil
	}
	return []remedy{t.editPod(costRelax-5, "widen the affinity from the "+domainNoun(term.TopologyKey)+" to the zone", "the pods may run anywhere in the same zone",
		onTerms(false, sameTerm(term), func(own *v1.PodAffinityTerm) { own.TopologyKey = v1.LabelTopologyZone }))}
}

// companions returns the placed pods with the labels that a term asks for: those in its namespaces, and the others.
func (t *trouble) companions(term v1.PodAffinityTerm) (within, beyond []*v1.Pod) {
	for _, pod := range t.podLabels().matching(selectorOf(term.LabelSelector)) {
		switch {
		case pod.Spec.NodeName == "":
		case inScope(t.cluster, term, t.pod.Namespace, pod.Namespace):
			within = append(within, pod)
		default:
			beyond = append(beyond, pod)
		}
	}
	return within, beyond
}

func (t *trouble) antiAffinityRemedies(b *engine.Blocker) (remedies []remedy) {
	noun := domainNoun(b.TopologyKey)
	if b.Kind == engine.AntiAffinityOwn {
		term := t.affinityTerm(b)
		avoided := selectorOf(term.LabelSelector).String()
		if b.TopologyKey != v1.LabelHostname {
			remedies = append(remedies, t.editPod(costRelax-5, "narrow the anti-affinity from the "+noun+" to the node",
				fmt.Sprintf("the pods may share a %s with %s, though not a node", noun, avoided),
				onTerms(true, sameTerm(term), func(own *v1.PodAffinityTerm) { own.TopologyKey = v1.LabelHostname })))
		}
		return append(remedies, t.editPod(costRelax, "make the anti-affinity against "+avoided+" a preference",
			fmt.Sprintf("the pods may share a %s with %s", noun, avoided), soften(true, sameTerm(term))))
	}
	if len(b.Pods) == 0 {
		return nil
	}
	other := t.workloadOf(b.Pods[0].Object())
	if other.Ref == t.workload.Ref || other.Object == nil {
		return nil
	}
	own := labels.Set(t.pod.Labels)
	does := "make the anti-affinity of " + title(other.Ref) + " a preference"
	c := editing(other.Ref, does, fmt.Sprintf("%s restarts, and may share a %s with what it avoids", title(other.Ref), noun),
		soften(true, func(term v1.PodAffinityTerm) bool {
			return term.TopologyKey == b.TopologyKey && selectorOf(term.LabelSelector).Matches(own)
		}))
	if other.Kind == kinds.Pod.Name {
		return []remedy{single(does, costDisrupt+10, c)}
	}
	return []remedy{single(does, costDisrupt, c)}
}
