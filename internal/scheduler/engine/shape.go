package engine

import (
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// A shape is what scheduling reads from a pod, other than its labels. Replicas share one.
type shape struct {
	podList
	profile  *profile // nil for a pod of another scheduler
	priority int32
	preempts bool
	owner    ownerKey

	requests podRequests
	ports    []hostPort
	images   []string
	features []string

	tolerations    []corev1.Toleration
	tolerationsKey string
	nodeRules      nodeRules
	podRules       podRules
	spread         []spreadConstraint

	// selectorError is a selector that the API server would refuse today.
	selectorError error
}

func (e *Engine) shapeOf(pod *corev1.Pod, pinned bool) *shape {
	fingerprint := e.fingerprinter.shape(pod, pinned)
	if s := e.catalog.shapes[string(fingerprint)]; s != nil {
		return s
	}
	key := string(fingerprint)
	s := e.compileShape(pod, pinned)
	e.catalog.shapes[key] = s
	return s
}

func (e *Engine) compileShape(pod *corev1.Pod, pinned bool) *shape {
	s := &shape{
		profile:     e.profile(pod.Spec.SchedulerName),
		priority:    corev1helpers.PodPriority(pod),
		preempts:    ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever,
		owner:       spreadOwnerOf(pod),
		requests:    e.resources.requestsOf(pod),
		ports:       hostPortsOf(pod),
		images:      imagesOf(pod),
		features:    append([]string(nil), e.fingerprinter.features.needed(&pod.Spec)...),
		tolerations: pod.Spec.Tolerations,
		nodeRules:   compileNodeRules(&pod.Spec, pinned),
	}
	e.fingerprinter.buf = e.fingerprinter.buf[:0]
	e.fingerprinter.tolerations(s.tolerations)
	s.tolerationsKey = string(e.fingerprinter.buf)
	e.indexPorts(s)
	e.compilePodRules(s, pod)
	s.compileSpread(pod)
	return s
}
