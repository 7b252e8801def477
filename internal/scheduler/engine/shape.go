package engine

import (
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// A shape stands for the pods that scheduling reads alike, apart from their labels and their own fields. Replicas share one.
type shape struct {
	podList
	profile  *profile // nil for a pod of another scheduler
	priority int32
	requests podRequests
	// selectorError is about a label selector that the API server would refuse today.
	selectorError error
	shapeState
}

func (e *Engine) shapeOf(p *podInfo) *shape {
	f := e.startFingerprint()
	f.text(p.obj.Spec.SchedulerName)
	f.number(int64(corev1helpers.PodPriority(p.obj)))
	for _, field := range e.rules.shapeFields {
		field.fingerprint(f, p)
	}
	if s := e.catalog.shapes[string(f.buf)]; s != nil {
		return s
	}
	s := &shape{profile: e.profile(p.obj.Spec.SchedulerName), priority: corev1helpers.PodPriority(p.obj)}
	e.catalog.shapes[string(f.buf)] = s
	for _, field := range e.rules.shapeFields {
		if field.compile == nil {
			continue
		}
		if err := field.compile(e, s, p); s.selectorError == nil {
			s.selectorError = err
		}
	}
	return s
}
