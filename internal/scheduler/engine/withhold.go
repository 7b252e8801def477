package engine

import corev1 "k8s.io/api/core/v1"

// Withhold makes Unsupported each pod for which why gives a reason. It is for a caller who knows that the engine has not been
// shown all that decides a pod. Pods that the queue takes for equivalent must get the same answer.
func (e *Engine) Withhold(why func(*corev1.Pod) string) { e.withheld = why }

// Reconsider wakes every pod, once the answers of that function may have changed.
func (e *Engine) Reconsider() { e.fire(&e.triggers.cluster) }

// whyNotTried says why a pod is Unsupported whatever the nodes, or is "".
func (e *Engine) whyNotTried(p *Pod) string {
	if why := whyUnsupported(p); why != "" || e.withheld == nil {
		return why
	}
	return e.withheld(p.obj)
}
