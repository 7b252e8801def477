package engine

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-sched/berth/internal/kube/validation"
)

// A selectorParser remembers the last error. A selector that is not valid matches nothing.
type selectorParser struct{ err error }

func (p *selectorParser) parse(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := validation.ParseSelector(selector)
	if err != nil {
		p.err = err
		return labels.Nothing()
	}
	return parsed
}

// A clause picks pods by their labels, in the namespaces that it lists or selects.
type clause struct {
	labels          labels.Selector
	namespaces      []string
	namespaceLabels labels.Selector // nil selects none
}

func (c *clause) matches(set *labelSet) bool {
	inScope := slices.Contains(c.namespaces, set.namespace.name) ||
		c.namespaceLabels != nil && c.namespaceLabels.Matches(set.namespace.labels)
	return inScope && c.labels.Matches(set.labels)
}

// String words the clause for people. Clauses with the same text pick the same pods.
func (c *clause) String() string {
	if _, selects := c.labels.Requirements(); !selects {
		return "no pod (there is no labelSelector)"
	}
	var places []string
	if len(c.namespaces) > 0 {
		places = append(places, "namespace "+strings.Join(c.namespaces, " or "))
	}
	if s := c.namespaceLabels; s != nil && s.Empty() {
		places = append(places, "any namespace")
	} else if s != nil {
		places = append(places, "namespaces with "+s.String())
	}
	return c.describeLabels() + " in " + strings.Join(places, " or ")
}

func (c *clause) describeLabels() string {
	if c.labels.Empty() {
		return "any pod"
	}
	return c.labels.String()
}

// A selector is the set of placed pods that match all of its clauses.
type selector struct {
	podSet
	clauses []clause
	text    string
	// terms are the affinity terms, of any shape in the catalog, that have this selector.
	terms []*podTerm
}

func (s *selector) selects(set *labelSet) bool { return s.times(&set.podList) > 0 }

func (s *selector) includeIfMatching(set *labelSet) {
	for i := range s.clauses {
		if !s.clauses[i].matches(set) {
			return
		}
	}
	s.include(&set.podList)
	set.selectors = append(set.selectors, s)
}

// selector returns the catalog's selector for the clauses. A new one is tried only on the label sets
// that have a label that it requires, and is indexed under that label for the label sets to come.
// Equal clauses share a selector even if caches are off, since pods with the same term make one blocker.
func (c *catalog) selector(clauses ...clause) *selector {
	texts := make([]string, len(clauses))
	for i := range clauses {
		texts[i] = clauses[i].String()
	}
	text := strings.Join(texts, " and ")
	if s := c.selectors[text]; s != nil {
		return s
	}
	s := &selector{clauses: clauses, text: text}
	c.selectors[text] = s
	for _, cl := range clauses {
		if cl.namespaceLabels != nil && !cl.namespaceLabels.Empty() {
			c.readsNamespaceLabels = true
		}
	}
	for _, p := range c.smallestEntries(clauses) {
		p.selectors = append(p.selectors, s)
		for _, set := range p.labelSets {
			s.includeIfMatching(set)
		}
	}
	return s
}

// smallestEntries returns disjoint entries that between them hold every label set that can match.
func (c *catalog) smallestEntries(clauses []clause) []*indexEntry {
	smallest, fewest := []*indexEntry{&c.everything}, len(c.everything.labelSets)+1
	if c.noCaches {
		return smallest
	}
	for _, cl := range clauses {
		requirements, selects := cl.labels.Requirements()
		if !selects {
			return nil
		}
		for _, r := range requirements {
			if op := r.Operator(); op != selection.In && op != selection.Equals {
				continue
			}
			var entries []*indexEntry
			labelSets := 0
			for _, value := range slices.Compact(slices.Sorted(slices.Values(r.ValuesUnsorted()))) {
				p := c.indexEntry(label{r.Key(), value})
				entries, labelSets = append(entries, p), labelSets+len(p.labelSets)
			}
			if labelSets < fewest {
				smallest, fewest = entries, labelSets
			}
		}
	}
	return smallest
}
