package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
)

// podSecurity holds what the PodSecurity plugin reads.
type podSecurity struct {
	enforced map[string]podsecurity.Standard // only for namespaces that refuse something

	// These are inferred from a cluster's pods, and then stay as they are.
	exempt map[exemption]bool
	filled map[string]podsecurity.Settings // what something adds to the pods of each namespace
}

// An exemption covers pods that the server lets pass. Its configuration names namespaces, runtime classes
// and users, and cannot be read, so an exemption is as narrow as the pod that showed it.
type exemption struct {
	namespace    string
	runtimeClass string // "" for any
	ownerKind    string // stands for the user of an operator; "" for any
}

func exemptionOf(pod *v1.Pod) exemption {
	e := exemption{namespace: pod.Namespace, runtimeClass: ptr.Deref(pod.Spec.RuntimeClassName, "")}
	// To exempt the user of one of Kubernetes' own controllers would exempt everybody, so that is not what was done.
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !kinds.Named(owner.Kind).IsWorkload() {
		e.ownerKind = owner.Kind
	}
	return e
}

func (s *podSecurity) exempts(pod *v1.Pod) bool {
	e := exemptionOf(pod)
	return s.exempt[e] || s.exempt[exemption{e.namespace, "", ""}] ||
		s.exempt[exemption{e.namespace, e.runtimeClass, ""}] || s.exempt[exemption{e.namespace, "", e.ownerKind}]
}

// enforce takes note of a namespace's labels.
func (c *Chain) enforce(namespace string, labels map[string]string) {
	standard, refuses := podsecurity.Enforced(labels, c.release)
	switch before, refused := c.security.enforced[namespace]; {
	case refuses && standard != before:
		put(&c.security.enforced, namespace, standard)
		c.revision++
	case refused && !refuses:
		delete(c.security.enforced, namespace)
		c.revision++
	}
}

func (c *Chain) checkPodSecurity(pod *v1.Pod) *denial {
	standard, enforced := c.security.enforced[pod.Namespace]
	if !enforced || c.security.exempts(pod) {
		return nil
	}
	if violation := podsecurity.Check(standard, &pod.ObjectMeta, &pod.Spec); violation != nil {
		return &denial{kube.Ref{Kind: kinds.Namespace.Name, Name: pod.Namespace}, violation}
	}
	return nil
}

// checkUpdatedPodSecurity lets a pod that is older than its namespace's level change, but for its images.
func (c *Chain) checkUpdatedPodSecurity(old, updated *v1.Pod) *denial {
	sameImage := func(a, b *v1.Container) bool { return a.Image == b.Image }
	if slices.EqualFunc(slices.Collect(kube.Containers(&old.Spec)), slices.Collect(kube.Containers(&updated.Spec)), sameImage) {
		return nil
	}
	return c.checkPodSecurity(updated)
}
