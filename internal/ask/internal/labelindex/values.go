// Package labelindex knows which labels are in use. It finds pods by them, and corrects selectors that misspell them.
package labelindex

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// Values holds the values that are in use for each key.
type Values map[string]map[string]bool

// Add notes that a label is in use.
func (v Values) Add(key, value string) {
	if v[key] == nil {
		v[key] = map[string]bool{}
	}
	v[key][value] = true
}

// Of returns the values of a key, in order.
func (v Values) Of(key string) []string { return slices.Sorted(maps.Keys(v[key])) }

// renamedKeys are those that Kubernetes has replaced, and that old manifests still select.
var renamedKeys = map[string]string{
	"node-role.kubernetes.io/master": "node-role.kubernetes.io/control-plane",
	"beta.kubernetes.io/os":          v1.LabelOSStable,
	"beta.kubernetes.io/arch":        v1.LabelArchStable,
	v1.LabelInstanceType:             v1.LabelInstanceTypeStable,
}

// CorrectKey returns the key in use that was probably meant. It also knows the well-known keys that people write without their prefix.
func (v Values) CorrectKey(key string) (string, bool) {
	for _, known := range []string{v1.LabelHostname, v1.LabelTopologyZone, v1.LabelTopologyRegion} {
		if _, short, _ := strings.Cut(known, "/"); v[key] == nil && v[known] != nil && (key == short || strings.HasSuffix(key, ".io/"+short)) {
			return known, true
		}
	}
	if successor := renamedKeys[key]; v[key] == nil && v[successor] != nil {
		return successor, true
	}
	if meant, ok := suggest.Meant(key, v); ok || v[key] != nil {
		return meant, ok
	}
	// A key may lack the prefix of the one in use, or have one too many.
	for _, known := range slices.Sorted(maps.Keys(v)) {
		if strings.HasSuffix(known, "/"+key) || strings.HasSuffix(key, "/"+known) {
			return known, true
		}
	}
	return "", false
}

// Related returns the values in use that have all the words of one that is not, or only some of
// them and no others: redis-cache and redis, for example, but not non-spot and spot.
func (v Values) Related(key, value string) []string {
	if v[key][value] {
		return nil
	}
	written := sets.New(suggest.Words(value)...)
	return lists.Filter(v.Of(key), func(known string) bool {
		words := sets.New(suggest.Words(known)...)
		opposite := words.SymmetricDifference(written).HasAny("no", "non", "not", "without", "anti")
		return len(words) > 0 && len(written) > 0 && !opposite && (words.IsSuperset(written) || written.IsSuperset(words))
	})
}

// correctLabel returns a key and its values with their typos corrected, and whether there were any.
func (v Values) correctLabel(key string, values []string) (string, []string, bool) {
	meantKey, changed := v.CorrectKey(key)
	if !changed {
		meantKey = key
	}
	meant := slices.Clone(values)
	for i, value := range values {
		if word, ok := suggest.Meant(value, v[meantKey]); ok && (!slices.Contains(values, word) || strings.EqualFold(value, word)) {
			meant[i], changed = word, true
		}
	}
	return meantKey, meant, changed
}

// CorrectRequirement returns a copy of a requirement with its typos corrected, and whether there were any.
func (v Values) CorrectRequirement(r *v1.NodeSelectorRequirement) (v1.NodeSelectorRequirement, bool) {
	meant := *r
	var changed bool
	meant.Key, meant.Values, changed = v.correctLabel(r.Key, r.Values)
	return meant, changed
}

// CorrectSelector returns a copy of a selector with its typos corrected, and whether there were any.
func (v Values) CorrectSelector(s *metav1.LabelSelector) (*metav1.LabelSelector, bool) {
	if s == nil {
		return nil, false
	}
	meant, corrected := s.DeepCopy(), false
	for key, value := range s.MatchLabels {
		if meantKey, values, changed := v.correctLabel(key, []string{value}); changed {
			delete(meant.MatchLabels, key)
			meant.MatchLabels[meantKey], corrected = values[0], true
		}
	}
	for i := range meant.MatchExpressions {
		r := &meant.MatchExpressions[i]
		var changed bool
		r.Key, r.Values, changed = v.correctLabel(r.Key, r.Values)
		corrected = corrected || changed
	}
	return meant, corrected
}
