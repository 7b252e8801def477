// Package lookup finds objects in a simulated cluster: by their Go type, or by a name that a user has typed.
package lookup

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-sched/berth/internal/ask/internal/labelindex"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// Get returns the object of type T with this name, or nil.
func Get[T kinds.Object](c *sim.Cluster, namespace, name string) T {
	var none T
	obj, _ := c.Get(kinds.Of(none), namespace, name).(T)
	return obj
}

// List returns the objects of type T in a namespace, or in all if it is "", in order of name.
func List[T kinds.Object](c *sim.Cluster, namespace string) (objects []T) {
	var none T
	for _, obj := range c.List(kinds.Of(none), namespace) {
		objects = append(objects, obj.(T))
	}
	return objects
}

// InScope reports whether the affinity term of a pod in namespace own covers the pods of namespace other.
func InScope(c *sim.Cluster, term v1.PodAffinityTerm, own, other string) bool {
	if term.NamespaceSelector == nil {
		return slices.Contains(term.Namespaces, other) || len(term.Namespaces) == 0 && own == other
	}
	set := labels.Set{v1.LabelMetadataName: other}
	if namespace := Get[*v1.Namespace](c, "", other); namespace != nil {
		set = labels.Merge(set, namespace.Labels)
	}
	return slices.Contains(term.Namespaces, other) || labelindex.Selector(term.NamespaceSelector).Matches(set)
}

// Workload finds the workload that a user has named, and returns the name with its kind filled in.
// A name without a kind is taken for a pod's, or failing that for a workload's.
func Workload(c *sim.Cluster, ref kube.Ref) (kube.Ref, sim.Workload, error) {
	if ref.Kind == "" {
		for _, kind := range slices.Backward(kinds.All) {
			ref.Kind = kind.Name
			if w, found := c.Workload(ref); found {
				return ref, w, nil
			}
		}
		ref.Kind = kinds.Pod.Name
	}
	if w, found := c.Workload(ref); found {
		return ref, w, nil
	}
	return ref, sim.Workload{}, notFound(c, ref)
}

// notFound suggests what may have been meant: the name in another namespace or of another kind, or a name like it.
func notFound(c *sim.Cluster, ref kube.Ref) error {
	spell := func(r kube.Ref) string {
		name := strings.ToLower(r.Kind) + "/" + r.Name
		if r.Namespace != ref.Namespace {
			name += " -n " + r.Namespace
		}
		return name
	}
	candidates := map[string]kube.Ref{}
	consider := func(r kube.Ref) {
		if _, taken := candidates[r.Name]; !taken || r.Namespace == ref.Namespace {
			candidates[r.Name] = r
		}
	}
	if ref.Kind == kinds.Pod.Name {
		for _, pod := range c.List(kinds.Pod, "") {
			consider(kube.RefOf(pod))
		}
	}
	for _, w := range c.Workloads() {
		consider(w.Ref)
	}
	hint := ""
	if name, ok := suggest.Nearest(ref.Name, slices.Sorted(maps.Keys(candidates))); ok {
		hint = fmt.Sprintf(" (did you mean %s?)", spell(candidates[name]))
	}
	if findings := c.Findings(); len(findings) > 0 && findings[0].Kind == sim.StepRefused {
		hint += "; a manifest or a step was refused: " + findings[0].Message
	}
	return fmt.Errorf("there is no %s in namespace %s%s", phrase.Object(ref), ref.Namespace, hint)
}

// Again returns a workload as it is now, or as it was if it is gone.
func Again(c *sim.Cluster, w sim.Workload) sim.Workload {
	if now, ok := c.Workload(w.Ref); ok {
		return now
	}
	return w
}
