package restore

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sandbox/kubelets"
)

// builtInFinalizers are those that kube-controller-manager removes. Any other would block a deletion for ever.
var builtInFinalizers = []string{"kubernetes.io/pv-protection", "kubernetes.io/pvc-protection", batchv1.JobTrackingFinalizer, resourcev1.Finalizer}

// adapt changes a stored object into one that an API server will create, with the same meaning. It returns a
// warning if the user should know.
func adapt(obj kinds.Object) (warning string) {
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return !slices.Contains(builtInFinalizers, name) }))

	switch o := obj.(type) {
	case *v1.Node:
		// A silent node has no kubelet to say this, and its volumes must stay attached all the same.
		metav1.SetMetaDataAnnotation(&o.ObjectMeta, kubelets.ManagedAttachAnnotation, "true")
		return silenceIfUnready(o)
	case *v1.Pod:
		if reason := kubelets.FailureOf(o); reason != "" && o.Status.Phase == v1.PodPending {
			metav1.SetMetaDataAnnotation(&o.ObjectMeta, kubelets.WaitingReasonAnnotation, reason)
		}
		o.Spec.EphemeralContainers, o.Status.EphemeralContainerStatuses = nil, nil
		unmergeLabelKeys(&o.Spec)
		o.Status.ObservedGeneration = 0
		for i := range o.Status.Conditions {
			o.Status.Conditions[i].ObservedGeneration = 0
		}
	case *v1.Service:
		releaseAddresses(&o.Spec)
	case *batchv1.Job:
		// The selector and the pods' labels hold the old uid, which the server accepts only as the user's own choice.
		if o.Spec.Selector != nil {
			o.Spec.ManualSelector = new(true)
		}
		o.Status.UncountedTerminatedPods = nil
	}
	return ""
}

func silenceIfUnready(node *v1.Node) string {
	if !kube.IsDown(node) {
		return ""
	}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, kubelets.SilentAnnotation, "true")
	return "was not Ready, and stays so until its annotation " + kubelets.SilentAnnotation + " is removed"
}

// releaseAddresses lets the server allocate from its own ranges.
func releaseAddresses(spec *v1.ServiceSpec) {
	if spec.ClusterIP != v1.ClusterIPNone {
		spec.ClusterIP = ""
	}
	spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.HealthCheckNodePort = nil, nil, nil, 0
	for i := range spec.Ports {
		spec.Ports[i].NodePort = 0
	}
}

// unmergeLabelKeys takes out of a pod's selectors what its first API server added for matchLabelKeys. The next one adds
// that again, and refuses a key that is there twice.
func unmergeLabelKeys(spec *v1.PodSpec) {
	for _, constraint := range spec.TopologySpreadConstraints {
		dropKeys(constraint.LabelSelector, constraint.MatchLabelKeys)
	}
	for term := range kube.PodAffinityTerms(spec) {
		dropKeys(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
	}
}

// dropKeys removes the last expression on each key, which is where the server appends its own.
func dropKeys(selector *metav1.LabelSelector, keys []string) {
	if selector == nil {
		return
	}
	for _, key := range keys {
		for i, expression := range slices.Backward(selector.MatchExpressions) {
			if expression.Key == key && len(expression.Values) == 1 {
				selector.MatchExpressions = slices.Delete(selector.MatchExpressions, i, i+1)
				break
			}
		}
	}
}
