package admission

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/podsecurity"
)

// An Inference is something that a cluster's pods show about its API server.
type Inference struct {
	Topic     string // the same for inferences of one sort
	Namespace string
	Text      string // for people
}

// A securedNamespace enforces a standard.
type securedNamespace struct {
	standard podsecurity.Standard
	since    time.Time // at the latest; zero if that is unknown
}

// Infer learns from a cluster's own objects where Pod Security lets pass what it otherwise would refuse.
// A pod that breaks its namespace's level shows nothing by itself, since it may be older than the label.
func (c *Chain) Infer(facts []kinds.Object) (inferences []Inference) {
	secured := c.securedNamespaces(facts)
	if len(secured) == 0 {
		return nil
	}
	workloads, newest := map[types.UID]kinds.Object{}, map[types.UID]*v1.Pod{}
	var owners []types.UID
	for _, obj := range facts {
		if _, ok := secured[obj.GetNamespace()]; !ok {
			continue
		}
		pod, isPod := obj.(*v1.Pod)
		// A bare pod may have been made by an exempt person, which says nothing about the next one.
		switch owner := metav1.GetControllerOfNoCopy(obj); {
		case kinds.Of(obj).IsWorkload():
			workloads[obj.GetUID()] = obj
		case !isPod || owner == nil:
		case newest[owner.UID] == nil:
			owners, newest[owner.UID] = append(owners, owner.UID), pod
		case pod.CreationTimestamp.After(newest[owner.UID].CreationTimestamp.Time):
			newest[owner.UID] = pod
		}
	}
	for _, uid := range owners {
		if inference, ok := c.security.inferFrom(newest[uid], workloads[uid], secured[newest[uid].Namespace]); ok {
			inferences = append(inferences, inference)
		}
	}
	c.revision++
	return inferences
}

func (c *Chain) securedNamespaces(facts []kinds.Object) (secured map[string]securedNamespace) {
	for _, obj := range facts {
		if namespace, ok := obj.(*v1.Namespace); ok {
			if standard, refuses := podsecurity.Enforced(namespace.Labels, c.release); refuses {
				put(&secured, namespace.Name, securedNamespace{standard, lastWritten(namespace)})
			}
		}
	}
	return secured
}

func lastWritten(obj kinds.Object) (last time.Time) {
	for _, entry := range obj.GetManagedFields() {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// inferFrom looks at the newest pod of a workload, which is nil if the cluster's objects lack it.
func (s *podSecurity) inferFrom(pod *v1.Pod, workload kinds.Object, namespace securedNamespace) (Inference, bool) {
	// The plugin reads namespaces from a cache, so a pod may slip through just after the label is set.
	const margin = 10 * time.Second
	if podsecurity.Check(namespace.standard, &pod.ObjectMeta, &pod.Spec) != nil {
		if namespace.since.IsZero() || !pod.CreationTimestamp.After(namespace.since.Add(margin)) {
			return Inference{}, false
		}
		put(&s.exempt, exemptionOf(pod), true)
		return Inference{"Pod Security exemptions", pod.Namespace, fmt.Sprintf(
			"pods like %s/%s are taken to be exempt from Pod Security: it breaks the %s level, and was admitted after that was set",
			pod.Namespace, pod.Name, namespace.standard.Level)}, true
	}
	template := kinds.PodTemplate(workload)
	if template == nil || !madeFromTemplate(pod, workload) || podsecurity.Check(namespace.standard, &template.ObjectMeta, &template.Spec) == nil {
		return Inference{}, false
	}
	added := podsecurity.Unstated(&template.Spec) &^ podsecurity.Unstated(&pod.Spec)
	if added == 0 {
		return Inference{}, false
	}
	put(&s.filled, pod.Namespace, s.filled[pod.Namespace]|added)
	return Inference{"security contexts", pod.Namespace, fmt.Sprintf(
		"new pods in namespace %s are taken to get the security context that Pod Security asks for: pod %s has one that its template lacks",
		pod.Namespace, pod.Name)}, true
}

// madeFromTemplate reports whether a pod came from its workload's present template, and not from an earlier one.
func madeFromTemplate(pod *v1.Pod, workload kinds.Object) bool {
	switch w := workload.(type) {
	case *appsv1.StatefulSet:
		return w.Status.ObservedGeneration >= w.Generation && pod.Labels[appsv1.StatefulSetRevisionLabel] == w.Status.UpdateRevision
	case *appsv1.DaemonSet:
		return w.Status.ObservedGeneration >= w.Generation && w.Status.UpdatedNumberScheduled > 0
	}
	// A Job's template cannot change, and a Deployment makes a new ReplicaSet for each of its own.
	return kinds.Of(workload) == kinds.Job || metav1.GetControllerOfNoCopy(workload) != nil || workload.GetGeneration() <= 1
}
