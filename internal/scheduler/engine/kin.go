package engine

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A kin is the pods that no selector can tell apart: one namespace, the same labels.
type kin struct {
	cohort
	namespace *namespace
	labels    labels.Set
	// selectors is every selector in the catalog that matches.
	selectors []*selector

	budgets        []*budget
	budgetsVersion uint64
}

type label struct{ key, value string }

type posting struct {
	kins      []*kin
	selectors []*selector
}

func (c *catalog) posting(l label) *posting {
	p := c.byLabel[l]
	if p == nil {
		p = &posting{}
		c.byLabel[l] = p
	}
	return p
}

func (e *Engine) kinOf(obj *corev1.Pod) *kin {
	c, fingerprint := e.catalog, e.printer.kin(obj)
	if k := c.kins[string(fingerprint)]; k != nil {
		return k
	}
	k := &kin{namespace: e.namespace(obj.Namespace), labels: obj.Labels}
	k.namespace.inhabited = true
	c.kins[string(fingerprint)] = k
	c.everything.file(k)
	for _, l := range e.printer.sorted(obj.Labels) {
		c.posting(l).file(k)
	}
	return k
}

func (p *posting) file(k *kin) {
	p.kins = append(p.kins, k)
	for _, s := range p.selectors {
		s.consider(k)
	}
}

type namespace struct {
	name      string
	labels    labels.Set
	declared  bool // it has an object
	inhabited bool // a kin in the catalog lives there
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
	if ns.inhabited && e.catalog.readsNamespaceLabels && !maps.Equal(ns.labels, next) {
		e.catalog.stale = true
		e.fire(&e.triggers.cluster)
	}
	ns.labels, ns.declared = next, obj != nil
	if !ns.declared && !ns.inhabited {
		delete(e.namespaces, name)
	}
}
