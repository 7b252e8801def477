package engine

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A labelSet is the pods that no selector can tell apart: one namespace, the same labels.
type labelSet struct {
	podList
	namespace *namespace
	labels    labels.Set
	// selectors is every selector in the catalog that matches.
	selectors []*selector

	budgets        []*budget
	budgetsVersion uint64
}

type label struct{ key, value string }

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
	c, fingerprint := e.catalog, e.fingerprinter.labelSet(obj)
	if k := c.labelSets[string(fingerprint)]; k != nil {
		return k
	}
	k := &labelSet{namespace: e.namespace(obj.Namespace), labels: obj.Labels}
	k.namespace.inUse = true
	c.labelSets[string(fingerprint)] = k
	c.everything.add(k)
	for _, l := range e.fingerprinter.sorted(obj.Labels) {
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

type namespace struct {
	name     string
	labels   labels.Set
	declared bool // it has an object
	inUse    bool // a kin in the catalog lives there
}

func (e *Engine) namespace(name string) *namespace {
	ns := e.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name, labels: labels.Set{corev1.LabelMetadataName: name}}
		e.namespaces[name] = ns
	}
	return ns
}

func (e *Engine) setNamespace(name string, obj *corev1.Namespace) {
	ns := e.namespace(name)
	next := labels.Set{}
	if obj != nil {
		maps.Copy(next, obj.Labels)
	}
	next[corev1.LabelMetadataName] = name
	if ns.inUse && e.catalog.readsNamespaceLabels && !maps.Equal(ns.labels, next) {
		e.catalog.stale = true
		e.fire(&e.triggers.cluster)
	}
	ns.labels, ns.declared = next, obj != nil
	if !ns.declared && !ns.inUse {
		delete(e.namespaces, name)
	}
}
