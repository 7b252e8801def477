package engine

import corev1 "k8s.io/api/core/v1"

// CatalogSize returns how many shapes, label sets and selectors are kept.
func (e *Engine) CatalogSize() int { return e.catalog.size() }

// Fingerprints compares pods in an engine of its own, which compiles no shape.
type Fingerprints struct{ engine *Engine }

func NewFingerprints() *Fingerprints {
	e := New(Options{})
	for i, f := range e.rules.shapeFields {
		e.rules.shapeFields[i] = &podField{fingerprint: f.fingerprint}
	}
	return &Fingerprints{e}
}

// Same reports whether an engine would give both pods one shape.
func (f *Fingerprints) Same(a, b *corev1.Pod) bool {
	return f.engine.read(a, nil).shape == f.engine.read(b, nil).shape
}
