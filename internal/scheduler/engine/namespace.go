package engine

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type namespace struct {
	name     string
	labels   labels.Set
	declared bool // it has an object
	inUse    bool // a label set in the catalog is in it
}

func (e *Engine) namespace(name string) *namespace {
	ns := e.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name, labels: labels.Set{corev1.LabelMetadataName: name}}
		e.namespaces[name] = ns
	}
	return ns
}

// namespaceWatch is for the rules that select pods by their namespace's labels.
var namespaceWatch = watching((*Engine).setNamespace)

func (e *Engine) setNamespace(obj *corev1.Namespace, exists bool) {
	name := obj.Name
	ns := e.namespace(name)
	next := labels.Set{}
	if exists {
		maps.Copy(next, obj.Labels)
	}
	next[corev1.LabelMetadataName] = name
	if ns.inUse && e.catalog.readsNamespaceLabels && !maps.Equal(ns.labels, next) {
		e.catalog.stale = true
		e.fire(&e.triggers.cluster)
	}
	ns.labels, ns.declared = next, exists
	if !ns.declared && !ns.inUse {
		delete(e.namespaces, name)
	}
}
