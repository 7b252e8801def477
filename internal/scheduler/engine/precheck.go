package engine

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// precheck stops the pods that are not to be placed at all.
func (e *Engine) precheck(p *Pod) (d Decision, stopped bool) {
	spec := &p.obj.Spec
	if reason := whyUnsupported(p); reason != "" && (p.shape.profile == nil || !gated(p)) {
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

func gated(p *Pod) bool { return len(p.obj.Spec.SchedulingGates) > 0 && p.shape.profile.Gates }

func whyUnsupported(p *Pod) string {
	spec := &p.obj.Spec
	switch {
	case p.shape.profile == nil:
		return fmt.Sprintf("the pod is for the scheduler %q, whose rules berth does not know", spec.SchedulerName)
	case len(spec.ResourceClaims) > 0:
		return fmt.Sprintf("the pod has the resource claim %q, and berth does not allocate devices", spec.ResourceClaims[0].Name)
	case spec.SchedulingGroup != nil:
		return "the pod belongs to a pod group, and berth does not schedule groups"
	case p.shape.selectorError != nil:
		return fmt.Sprintf("the pod has a label selector that is not valid: %v", p.shape.selectorError)
	}
	return ""
}

// plainlySchedulable reports whether screen's answer follows from the pod's shape alone.
func plainlySchedulable(pod *corev1.Pod) bool {
	return len(pod.Spec.SchedulingGates) == 0 && len(pod.Spec.ResourceClaims) == 0 && pod.Spec.SchedulingGroup == nil
}

// deviceClassNeededBy says why a shape is unsupported if a DeviceClass provides one of its resources.
func (e *Engine) deviceClassNeededBy(s *shape) string {
	var resource, class string
	note := func(r, c string) {
		if resource == "" || r < resource || r == resource && c < class {
			resource, class = r, c
		}
	}
	for id := firstScalar; int(id) < len(s.requests.asked); id++ {
		if s.requests.asked[id] == 0 {
			continue
		}
		name := string(e.resources.names[id])
		if implicit, ok := strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix); ok {
			note(name, implicit)
		}
		for _, c := range e.deviceClasses {
			if provided := c.Spec.ExtendedResourceName; provided != nil && *provided == name {
				note(name, c.Name)
			}
		}
	}
	if resource == "" {
		return ""
	}
	return fmt.Sprintf("the pod requests %s, which the DeviceClass %q provides, and berth does not allocate devices", resource, class)
}
