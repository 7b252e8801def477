package diagnose

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// A vocabulary is the labels that are in use: the values of each key.
type vocabulary map[string]map[string]bool

func (v vocabulary) learn(key, value string) {
	if v[key] == nil {
		v[key] = map[string]bool{}
	}
	v[key][value] = true
}

func vocabularyOf(nodes []*v1.Node) vocabulary {
	v := vocabulary{}
	for _, node := range nodes {
		for key, value := range node.Labels {
			v.learn(key, value)
		}
	}
	return v
}

// nodeLabels is of the nodes as they were before any fix was tried.
func (d *Doctor) nodeLabels() vocabulary {
	if d.vocabulary == nil {
		d.vocabulary = vocabularyOf(d.nodes)
	}
	return d.vocabulary
}

func (v vocabulary) values(key string) []string { return slices.Sorted(maps.Keys(v[key])) }

// isSlip reports whether one word is the other but for letter case or one letter. Words that differ
// as the members of a series do, such as node01 and node02 or zone-a and zone-b, are no slips.
func isSlip(written, meant string) bool {
	if strings.EqualFold(written, meant) {
		return written != meant
	}
	if max(len(written), len(meant)) < 3 || !suggest.OneEdit(written, meant) {
		return false
	}
	letters := func(word string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsDigit(r) {
				return -1
			}
			return r
		}, word)
	}
	last := len(written) - 1
	suffixed := len(written) == len(meant) && written[:last] == meant[:last] && !unicode.IsLetter(rune(written[last-1]))
	return letters(written) != letters(meant) && !suffixed
}

// slipOf returns the word that is in use, if written is not and is a slip for it.
func slipOf[V any](written string, inUse map[string]V) (meant string, found bool) {
	if _, used := inUse[written]; used {
		return "", false
	}
	for word := range inUse {
		if (!found || word < meant) && isSlip(written, word) {
			meant, found = word, true
		}
	}
	return meant, found
}

// correctKey also knows the well-known keys that people write without their prefix.
func (v vocabulary) correctKey(key string) (string, bool) {
	for _, known := range []string{v1.LabelHostname, v1.LabelTopologyZone, v1.LabelTopologyRegion} {
		if _, short, _ := strings.Cut(known, "/"); v[key] == nil && v[known] != nil && (key == short || strings.HasSuffix(key, ".io/"+short)) {
			return known, true
		}
	}
	return slipOf(key, v)
}

// correctLabel returns a key and its values with their slips put right, if there are any.
func (v vocabulary) correctLabel(key string, values []string) (string, []string, bool) {
	meantKey, changed := v.correctKey(key)
	if !changed {
		meantKey = key
	}
	meant := slices.Clone(values)
	for i, value := range values {
		if word, ok := slipOf(value, v[meantKey]); ok && (!slices.Contains(values, word) || strings.EqualFold(value, word)) {
			meant[i], changed = word, true
		}
	}
	return meantKey, meant, changed
}

func (v vocabulary) correct(r *v1.NodeSelectorRequirement) (v1.NodeSelectorRequirement, bool) {
	meant := *r
	var changed bool
	meant.Key, meant.Values, changed = v.correctLabel(r.Key, r.Values)
	return meant, changed
}

// correctSelector returns a copy of a selector with its slips put right, if there are any.
func (v vocabulary) correctSelector(s *metav1.LabelSelector) (*metav1.LabelSelector, bool) {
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

// A podIndex finds pods by their labels, in every namespace.
type podIndex struct {
	vocabulary
	all      []*v1.Pod
	labelled map[[2]string][]*v1.Pod
}

func indexPods(c *sim.Cluster) *podIndex {
	x := &podIndex{vocabulary: vocabulary{}, labelled: map[[2]string][]*v1.Pod{}}
	for _, pod := range c.SamplePods() {
		x.all = append(x.all, pod)
		for key, value := range pod.Labels {
			x.learn(key, value)
			x.labelled[[2]string{key, value}] = append(x.labelled[[2]string{key, value}], pod)
		}
	}
	return x
}

func (t *trouble) podLabels() *podIndex {
	if t.pods == nil {
		t.pods = indexPods(t.cluster)
	}
	return t.pods
}

func (x *podIndex) matching(selector labels.Selector) []*v1.Pod {
	candidates := x.all
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if values := r.ValuesUnsorted(); len(values) == 1 && (r.Operator() == selection.Equals || r.Operator() == selection.In) {
			if pods := x.labelled[[2]string{r.Key(), values[0]}]; len(pods) < len(candidates) {
				candidates = pods
			}
		}
	}
	return filter(candidates, func(pod *v1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
}
