package engine

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// SchedulingGates keeps a pod from being tried until its gates are removed.
const SchedulingGates = "SchedulingGates"

// The blockers of a pod that is not tried on any node.
const (
	SchedulingGate BlockerKind = "SchedulingGate"
	NotSupported   BlockerKind = "NotSupported"
)

var gatesRule = rule{name: SchedulingGates, points: PreEnqueue, defaults: func(p *Profile) { p.Gates = true }}

// precheck stops the pods that are not to be placed at all.
func (e *Engine) precheck(p *Pod) (d Decision, stopped bool) {
	spec := &p.obj.Spec
	if reason := e.whyNotTried(p); reason != "" && !gated(p) {
		return e.withMessage(Unsupported, reason), true
	}
	if !gated(p) {
		return Decision{}, false
	}
	gates := make([]string, len(spec.SchedulingGates))
	for i, gate := range spec.SchedulingGates {
		gates[i] = gate.Name
	}
	return Decision{Outcome: Gated, failure: &failure{text: fmt.Sprintf("waiting for scheduling gates: %v", gates)}}, true
}

// preEnqueue stops a pod that a rule would keep out of the queue for now.
func (e *Engine) preEnqueue(p *Pod) (d Decision, stopped bool) {
	for _, r := range p.shape.profile.preEnqueues {
		if b, awaited := r.preEnqueue(e, p); b != nil {
			d = e.withMessage(NotEnqueued, cmp.Or(b.Detail, b.Reason), awaited...)
			d.Node, d.failure.rules, p.summary = p.NominatedNodeName(), []string{r.name}, ""
			return d, true
		}
	}
	return Decision{}, false
}

// IsUnsupported reports whether Schedule would find a pod that has no node Unsupported. It asks no node, but for devices.
func (e *Engine) IsUnsupported(p *Pod) bool {
	if d, stopped := e.precheck(p); stopped {
		return d.Outcome == Unsupported
	}
	if len(e.present) == 0 {
		return false
	}
	a := e.prepare(p, "")
	return a.unsupported != "" || a.fallible != nil && e.Schedule(p).Outcome == Unsupported
}

// gated is false of another scheduler's pod, whose gates are not berth's to read.
func gated(p *Pod) bool {
	return len(p.obj.Spec.SchedulingGates) > 0 && p.shape.profile != nil && p.shape.profile.Gates
}

func whyUnsupported(p *Pod) string {
	spec := &p.obj.Spec
	switch {
	case p.shape.profile == nil:
		return fmt.Sprintf("the pod is for the scheduler %q, whose rules berth does not know", spec.SchedulerName)
	case spec.SchedulingGroup != nil:
		return "the pod belongs to a pod group, and berth does not schedule groups"
	case p.shape.selectorError != nil:
		return fmt.Sprintf("the pod has a label selector that is not valid: %v", p.shape.selectorError)
	}
	return p.shape.profile.whyNeedsExtender(p.obj)
}

// plainlySchedulable reports whether precheck's answer follows from the pod's shape alone.
func plainlySchedulable(pod *corev1.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0 && pod.Spec.SchedulingGroup == nil
}
