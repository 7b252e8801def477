package admission_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// A document is an object as JSON has it.
type document = map[string]any

// A location is one value in a document, and the way to change it.
type location struct {
	path, key string
	value     any
	set       func(any)
	remove    func()
}

// locationsOf lists the values in a fixed order, leaving out those that say what and where the object is.
func locationsOf(path, key string, value any, set func(any)) (locations []location) {
	switch v := value.(type) {
	case document:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if slices.Contains([]string{"apiVersion", "kind", "namespace", "mountPath", "hostIP", "uid", "resourceVersion"}, name) {
				continue
			}
			s := location{path + "." + name, name, v[name], func(x any) { v[name] = x }, func() { delete(v, name) }}
			locations = append(append(locations, s), locationsOf(s.path, name, s.value, s.set)...)
		}
	case []any:
		for i := range v {
			s := location{fmt.Sprintf("%s[%d]", path, i), key, v[i], func(x any) { v[i] = x }, func() { set(slices.Delete(v, i, i+1)) }}
			locations = append(append(locations, s), locationsOf(s.path, key, s.value, s.set)...)
		}
	}
	return locations
}

var (
	oddNumbers = []int64{-1, 0, 1, 2, 53, 80, 100, 101, 65535, 65536, 100001}
	oddStrings = []string{
		"", "a", "A", "a b", "-a", "a.b", "a_b", "a/b", "a/b/c", "1", "0", "-1", "0.5", "1500u", "3", "50m", "3Mi", "3Gi", "0%", "101%",
		"system-node-critical", strings.Repeat("x", 63), strings.Repeat("x", 64),
	}
	oddKeys = []string{
		"app", "rev", "A b", "a/b/c", "cpu", "memory", "gpu", "pods", "storage", "hugepages-1Gi", "hugepages-x", "example.com/gpu",
		"kubernetes.io/battery", "requests.example.com/gpu", "requests.storage", "limits.ephemeral-storage", "job-name",
	}
	// freeFormMaps are the fields whose keys are the user's to choose.
	freeFormMaps = []string{
		"labels", "matchLabels", "nodeSelector", "requests", "limits", "overhead", "podFixed", "hard", "capacity", "allocatable",
		"min", "max", "default", "defaultRequest", "maxLimitRequestRatio",
	}
	// otherValues are valid somewhere, and in no document.
	otherValues = map[string][]any{
		"effect": {"PreferNoSchedule"}, "operator": {"Lt"}, "protocol": {"SCTP"}, "type": {"Recreate", "OnDelete"},
		"scopes": {"BestEffort", "Terminating", "VolumeAttributesClass"}, "scopeName": {"BestEffort", "CrossNamespacePodAffinity"},
		"completionMode": {"NonIndexed"}, "matchLabelKeys": {"role", "tier"}, "value": {int64(1000000001)},
	}
)

// A mutator changes documents at random. Besides odd values, it tries those that the same field has elsewhere.
type mutator struct{ seen map[string][]any }

func newMutator(corpus []document) *mutator {
	m := &mutator{seen: map[string][]any{}}
	for _, doc := range corpus {
		for _, s := range locationsOf("", "", doc, nil) {
			// Whole specs and metadata would bring in what the kind does not have.
			if !slices.Contains([]string{"spec", "metadata", "status", "template"}, s.key) {
				m.seen[s.key] = append(m.seen[s.key], s.value)
			}
		}
	}
	for key, values := range otherValues {
		m.seen[key] = append(m.seen[key], values...)
	}
	return m
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// mutate changes one value, and says how.
func (m *mutator) mutate(random *rand.Rand, doc document) string {
	s := pick(random, locationsOf("", "", doc, nil))
	value := s.value
	switch roll := random.IntN(10); {
	case roll < 2:
		s.remove()
		return "removed " + s.path
	case roll < 5 && len(m.seen[s.key]) > 0:
		value = runtime.DeepCopyJSONValue(pick(random, m.seen[s.key]))
	default:
		value = distort(random, s.key, value)
	}
	s.set(value)
	return fmt.Sprintf("set %s to %#v", s.path, value)
}

func distort(random *rand.Rand, key string, value any) any {
	switch v := value.(type) {
	case bool:
		return !v
	case int64:
		return pick(random, oddNumbers)
	case string:
		return pick(random, oddStrings)
	case []any:
		if len(v) > 0 {
			return append(v, runtime.DeepCopyJSONValue(pick(random, v)))
		}
	case document:
		if slices.Contains(freeFormMaps, key) {
			v[pick(random, oddKeys)] = pick(random, []string{"1", "0.5", "1Gi"})
			return v
		}
		return document{}
	}
	return value
}
