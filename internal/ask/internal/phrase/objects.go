package phrase

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// Object names an object as a sentence does: Deployment web, pod db-0.
func Object(ref kube.Ref) string {
	if ref.Kind == kinds.Pod.Name {
		return "pod " + ref.Name
	}
	return ref.Kind + " " + ref.Name
}

// MostNamed is how many nodes a sentence names before it only counts them.
const MostNamed = 3

// Nodes names a few nodes, and counts many.
func Nodes(names []string) string {
	if len(names) > MostNamed {
		return Count(len(names), "node")
	}
	return Series(slices.Sorted(slices.Values(names)), "and")
}

// Domains names some values of a topology key: "zones a and b", or "zone-a" where the value says what it is.
func Domains(key string, values []string) string {
	noun := kube.TopologyLevel(key)
	switch {
	case key == v1.LabelHostname:
		return Nodes(values)
	case strings.HasPrefix(values[0], noun):
		return Some(values)
	case noun == key:
		return key + " " + Some(values)
	}
	return Agree(len(values), noun, noun+"s") + " " + Some(values)
}

// MissedNamespace tells why the affinity term of a pod in a namespace misses a pod that has the right labels.
func MissedNamespace(term v1.PodAffinityTerm, namespace string, missed *v1.Pod) string {
	wanted := labelindex.Selector(term.LabelSelector)
	scope := fmt.Sprintf("names no namespace, so it looks for %s only in %s", wanted, namespace)
	switch {
	case term.NamespaceSelector != nil:
		scope = fmt.Sprintf("looks for %s only in namespaces labelled %s", wanted, labelindex.Selector(term.NamespaceSelector))
	case len(term.Namespaces) > 0:
		scope = fmt.Sprintf("looks for %s only in %s", wanted, Some(term.Namespaces))
	}
	return fmt.Sprintf("the affinity term %s, while %s runs in %s", scope, missed.Name, missed.Namespace)
}

// Unstated words the amounts that a quota counts, with the containers that do not state each.
func Unstated(lacking map[v1.ResourceName][]string) string {
	var names, containers []string
	for name, those := range lacking {
		names, containers = append(names, string(name)), append(containers, those...)
	}
	containers = lists.Distinct(containers)
	return fmt.Sprintf("%s for %s %s", Series(lists.Distinct(names), "and"), Agree(len(containers), "container", "containers"), Some(containers))
}

// Together says "on the same node", or "in the same zone" and the like, for a topology key.
func Together(key string) string {
	if key == v1.LabelHostname {
		return "on the same node"
	}
	return "in the same " + kube.TopologyLevel(key)
}
