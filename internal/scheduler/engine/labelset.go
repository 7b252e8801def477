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
	p := c.byLabel[l]
	if p == nil {
		p = &indexEntry{}
		c.byLabel[l] = p
	}
	return p
}

func (e *Engine) labelSetOf(obj *corev1.Pod) *labelSet {
	c, f := e.catalog, e.startFingerprint()
	f.text(obj.Namespace)
	f.pairs(obj.Labels)
	if k := c.labelSets[string(f.buf)]; k != nil {
		return k
	}
	k := &labelSet{namespace: e.namespace(obj.Namespace), labels: obj.Labels}
	k.namespace.inUse = true
	c.labelSets[string(f.buf)] = k
	c.everything.add(k)
	for _, l := range f.sorted(obj.Labels) {
		c.indexEntry(l).add(k)
	}
	return k
}

func (p *indexEntry) add(k *labelSet) {
	p.labelSets = append(p.labelSets, k)
	for _, s := range p.selectors {
		s.includeIfMatching(k)
	}
}
