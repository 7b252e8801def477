package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// culprits returns the pods behind an obstacle, on all of its nodes.
func (o obstacle) culprits() (pods []*v1.Pod) {
	seen := map[*engine.Pod]bool{}
	for _, m := range o.nodes {
		// The nodes of one domain share their list.
		if b := m.like(o.Blocker); b != nil && len(b.Pods) > 0 && !seen[b.Pods[0]] {
			seen[b.Pods[0]], pods = true, append(pods, objectsOf(b.Pods)...)
		}
	}
	return pods
}

// namePods calls pods by their workload, as people do.
func (t *trouble) namePods(pods []*v1.Pod) string {
	if len(pods) == 0 {
		return "a nominated pod"
	}
	var names []string
	for _, group := range groupBy(pods, func(p *v1.Pod) kube.Ref { return t.workloadOf(p).Ref }) {
		w := t.workloadOf(group[0])
		name := "a " + w.Name + " pod"
		switch {
		case w.Kind == kinds.Pod.Name:
			name = "pod " + w.Name
		case w.Ref == t.workload.Ref && !slices.ContainsFunc(group, func(p *v1.Pod) bool { return !t.outdated(p) }):
			name += " of the old revision"
		case w.Ref == t.workload.Ref:
			name = "another " + w.Name + " pod"
		}
		if w.Namespace != t.pod.Namespace {
			name += " of namespace " + w.Namespace
		}
		names = append(names, name)
	}
	return strings.Replace(some(names), " and ", " or ", 1)
}

func (t *trouble) portClause(o obstacle) string {
	clause := fmt.Sprintf("host port %d is taken on %s by %s", o.Port, o.where(), t.namePods(o.culprits()))
	if t.pod.Spec.HostNetwork {
		return fmt.Sprintf("%s (hostNetwork makes every containerPort a host port)", clause)
	}
	return clause
}

func (t *trouble) repulsionClause(o obstacle) string {
	culprits := o.culprits()
	where := "on " + o.where()
	if o.TopologyKey != v1.LabelHostname {
		where = "in " + nameDomains(o.TopologyKey, t.domainsOf(o.nodes, o.TopologyKey))
	}
	avoided, _, _ := strings.Cut(o.Selector, " in namespace "+t.pod.Namespace)
	if o.Kind == engine.AntiAffinityOwn {
		return fmt.Sprintf("the pod's anti-affinity allows no %s on the same %s, and there is %s %s", avoided, domainNoun(o.TopologyKey), t.namePods(culprits), where)
	}
	carries := "carries"
	if len(culprits) > 0 && t.isPredecessor(culprits[0]) {
		carries = "still carries"
	}
	return fmt.Sprintf("%s %s %s an anti-affinity against %s that repels this pod", t.namePods(culprits), where, carries, avoided)
}

func (t *trouble) domainsOf(nodes []*miss, key string) (values []string) {
	for _, m := range nodes {
		values = append(values, get[*v1.Node](t.cluster, "", m.node).Labels[key])
	}
	return distinct(values)
}

func (t *trouble) affinityClause(o obstacle) string {
	term := t.affinityTerm(o.Blocker)
	wanted, noun := selectorOf(term.LabelSelector).String(), domainNoun(term.TopologyKey)
	needs := fmt.Sprintf("the pod's affinity needs %s on the same %s", wanted, noun)
	if matching := t.passing(engine.AffinityUnmet); len(matching) > 0 {
		return needs + ", which leaves only " + nameNodes(matching)
	}
	if len(t.nodeLabels()[term.TopologyKey]) == 0 {
		return fmt.Sprintf("the pod's affinity for %s goes by the label %s, which no node has", wanted, term.TopologyKey)
	}
	// With several terms, the one that nothing meets is the one to tell.
	required, _ := termsOf(&t.pod.Spec, false)
	for _, term := range *required {
		if clause := t.unmetTermClause(term); clause != "" {
			return clause
		}
	}
	if len(*required) > 1 {
		return fmt.Sprintf("the pod's %d affinity terms must all be met by one and the same pod, and none near any node is %s", len(*required), o.Selector)
	}
	within, _ := t.companions(term)
	return fmt.Sprintf("%s, but %s runs on %s, which has no label %s", needs, within[0].Name, within[0].Spec.NodeName, term.TopologyKey)
}

// unmetTermClause is "" if some pod meets the term.
func (t *trouble) unmetTermClause(term v1.PodAffinityTerm) string {
	wanted := selectorOf(term.LabelSelector).String()
	within, beyond := t.companions(term)
	switch {
	case term.LabelSelector == nil:
		return "the pod's affinity term has no labelSelector, so no pod meets it"
	case len(within) > 0:
		return ""
	case len(beyond) > 0:
		return describeScope(term, t.pod.Namespace, beyond[0])
	}
	clause := fmt.Sprintf("the pod's affinity needs %s on the same %s, and no such pod runs", wanted, domainNoun(term.TopologyKey))
	index := t.podLabels()
	if waiting := index.matching(selectorOf(term.LabelSelector)); len(waiting) > 0 && t.workloadOf(waiting[0]).Ref != t.workload.Ref {
		return fmt.Sprintf("%s (%s is itself Pending)", clause, waiting[0].Name)
	}
	if meant, ok := index.correctSelector(term.LabelSelector); ok {
		return fmt.Sprintf("%s (the pods spell it %s)", clause, selectorOf(meant))
	}
	for _, key := range slices.Sorted(maps.Keys(term.LabelSelector.MatchLabels)) {
		if values := index.values(key); len(values) > 0 && !slices.Contains(values, term.LabelSelector.MatchLabels[key]) && len(values) <= 3 && key != "app" {
			return fmt.Sprintf("%s (%s is %s)", clause, key, series(values, "or"))
		}
	}
	return clause
}

// describeScope tells why a term of a pod in some namespace misses a pod that has the right labels.
func describeScope(term v1.PodAffinityTerm, namespace string, missed *v1.Pod) string {
	wanted := selectorOf(term.LabelSelector)
	scope := fmt.Sprintf("names no namespace, so it looks for %s only in %s", wanted, namespace)
	switch {
	case term.NamespaceSelector != nil:
		scope = fmt.Sprintf("looks for %s only in namespaces labelled %s", wanted, selectorOf(term.NamespaceSelector))
	case len(term.Namespaces) > 0:
		scope = fmt.Sprintf("looks for %s only in %s", wanted, some(term.Namespaces))
	}
	return fmt.Sprintf("the affinity term %s, while %s runs in %s", scope, missed.Name, missed.Namespace)
}

// inScope reports whether the term of a pod in one namespace looks into another.
func inScope(c *sim.Cluster, term v1.PodAffinityTerm, own, other string) bool {
	if term.NamespaceSelector == nil {
		return slices.Contains(term.Namespaces, other) || len(term.Namespaces) == 0 && own == other
	}
	set := labels.Set{v1.LabelMetadataName: other}
	if namespace := get[*v1.Namespace](c, "", other); namespace != nil {
		set = labels.Merge(set, namespace.Labels)
	}
	return slices.Contains(term.Namespaces, other) || selectorOf(term.NamespaceSelector).Matches(set)
}

func (t *trouble) unlabelledClause(o obstacle) string {
	if len(t.nodeLabels()[o.TopologyKey]) == 0 {
		return fmt.Sprintf("the pod must spread by the label %s, which no node has", o.TopologyKey)
	}
	subject := o.who("is", "are")
	if len(o.nodes) == 1 && len(t.cluster.PodsOn(o.nodes[0].node)) == 0 {
		subject = "the empty " + subject
	}
	return fmt.Sprintf("%s shut out of the spread because %s no %s label", subject, agree(len(o.nodes), "it has", "they have"), o.TopologyKey)
}

func (t *trouble) skewClause(o obstacle) string {
	key, peers := o.TopologyKey, t.workload.Name+" pod"
	if o.Index < 0 {
		return "on " + o.nodes[0].node + " the scheduler's default spread is broken: " + o.Detail
	}
	constraint := t.pod.Spec.TopologySpreadConstraints[o.Index]
	if t.workload.Kind == kinds.Pod.Name || !selectorOf(constraint.LabelSelector).Matches(labels.Set(t.pod.Labels)) {
		peers = selectorOf(constraint.LabelSelector).String() + " pod"
	}
	domains := t.domainsOf(o.nodes, key)
	capped := fmt.Sprintf("maxSkew %d caps %s at %d%s", constraint.MaxSkew, nameDomains(key, domains), o.Emptiest.Pods+int(constraint.MaxSkew), agree(len(domains), "", " each"))
	if o.Emptiest.Value == "" {
		return fmt.Sprintf("there are fewer %s domains than minDomains %d, so the lowest count is taken as 0 and %s", domainNoun(key), ptr.Deref(constraint.MinDomains, 1), capped)
	}
	emptiest := nameDomains(key, []string{o.Emptiest.Value})
	closed := !slices.ContainsFunc(t.survey.misses, func(m *miss) bool {
		return get[*v1.Node](t.cluster, "", m.node).Labels[key] == o.Emptiest.Value && !m.has(append(of(engine.UntoleratedTaint, engine.Cordoned), selectionKinds...)...)
	})
	if closed {
		return fmt.Sprintf("%s can take no %s but counts as a spread domain with %d, so %s", emptiest, peers, o.Emptiest.Pods, capped)
	}
	return fmt.Sprintf("with %s stuck at %s %s", emptiest, count(o.Emptiest.Pods, peers), capped)
}
