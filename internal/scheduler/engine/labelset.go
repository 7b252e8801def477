package engine

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A labelSet stands for the pods that no selector can tell apart: those of one namespace with the same labels.
type labelSet struct {
	podList
	namespace *namespace
	labels    labels.Set
	// selectors is every selector in the catalog that matches.
	selectors []*selector

	// budgets cover its pods, as of this selectorsVersion.
	budgets        []*budget
	budgetsVersion uint64
}

type label struct{ key, value string }

// An indexEntry is what the catalog has under one label.
type indexEntry struct {
	labelSets []*labelSet
	selectors []*selector
}

func (c *catalog) indexEntry(l label) *indexEntry {
	entry := c.byLabel[l]
	if entry == nil {
		entry = &indexEntry{}
		c.byLabel[l] = entry
	}
	return entry
}

func (e *Engine) labelSetOf(obj *corev1.Pod) *labelSet {
	c, f := e.catalog, e.startFingerprint()
	f.text(obj.Namespace)
	f.pairs(obj.Labels)
	if set := c.labelSets[string(f.buf)]; set != nil {
		return set
	}
	set := &labelSet{namespace: e.namespace(obj.Namespace), labels: obj.Labels}
	set.namespace.inUse = true
	c.labelSets[string(f.buf)] = set
	c.everything.add(set)
	for _, l := range f.sorted(obj.Labels) {
		c.indexEntry(l).add(set)
	}
	return set
}

func (entry *indexEntry) add(set *labelSet) {
	entry.labelSets = append(entry.labelSets, set)
	for _, s := range entry.selectors {
		s.includeIfMatching(set)
	}
}
