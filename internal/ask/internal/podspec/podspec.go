// Package podspec reads pods, and the pod specs inside workloads.
package podspec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// Of returns the pod spec in a pod or a workload, or nil.
func Of(obj kinds.Object) *v1.PodSpec {
	if pod, ok := obj.(*v1.Pod); ok {
		return &pod.Spec
	}
	if template := kinds.PodTemplate(obj); template != nil {
		return &template.Spec
	}
	return nil
}

// AffinityTerms points at the required and preferred terms of pod affinity, or of anti-affinity. Both are nil if the pod has no such rule.
func AffinityTerms(spec *v1.PodSpec, anti bool) (required *[]v1.PodAffinityTerm, preferred *[]v1.WeightedPodAffinityTerm) {
	switch a := spec.Affinity; {
	case a != nil && anti && a.PodAntiAffinity != nil:
		return &a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	case a != nil && !anti && a.PodAffinity != nil:
		return &a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return nil, nil
}

// Revision returns the hash of the template that a pod was made from, or "" if its controller keeps no revisions.
func Revision(pod *v1.Pod) string {
	return cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[appsv1.ControllerRevisionHashLabelKey])
}

// Names returns the names of pods.
func Names(pods []*v1.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return names
}

// AsWritten returns a pod or a Job as its manifest has it, or as near to that as the cluster knows.
func AsWritten(stored kinds.Object) kinds.Object {
	kind := kinds.Of(stored)
	written := kind.New()
	record := stored.GetAnnotations()[v1.LastAppliedConfigAnnotation]
	if json.Unmarshal([]byte(record), written) == nil && written.GetName() == stored.GetName() && isWhole(written) {
		return written
	}
	written = kind.New()
	written.SetName(stored.GetName())
	written.SetNamespace(stored.GetNamespace())
	written.SetLabels(maps.Clone(stored.GetLabels()))
	switch stored := stored.(type) {
	case *v1.Pod:
		written.(*v1.Pod).Spec = *stored.Spec.DeepCopy()
	case *resourcev1.ResourceClaim:
		written.(*resourcev1.ResourceClaim).Spec = *stored.Spec.DeepCopy()
	case *resourcev1.ResourceClaimTemplate:
		written.(*resourcev1.ResourceClaimTemplate).Spec = *stored.Spec.DeepCopy()
	case *batchv1.Job:
		job := written.(*batchv1.Job)
		job.Spec = *stored.Spec.DeepCopy()
		if kube.GeneratedJobLabels(job) != nil {
			job.Spec.Selector = nil
			DropJobLabels(job.Labels)
			DropJobLabels(job.Spec.Template.Labels)
		}
	}
	return written
}

// isWhole is false for a record that has lost its contents, or that is in another version of the API.
func isWhole(written kinds.Object) bool {
	if spec := kube.ResourceClaimSpec(written); spec != nil {
		return len(spec.Devices.Requests) > 0 && written.GetObjectKind().GroupVersionKind().GroupVersion() == resourcev1.SchemeGroupVersion
	}
	return len(Of(written).Containers) > 0
}

// DropJobLabels removes the labels by which the API server ties pods to one Job.
func DropJobLabels(labels map[string]string) {
	for key := range kube.GeneratedJobLabels(&batchv1.Job{}) {
		delete(labels, key)
	}
}

// KeepsDataInPod reports whether a spec, which may be nil, has a volume that goes with its pod, other than in memory or named as scratch space.
func KeepsDataInPod(spec *v1.PodSpec) bool {
	isScratch := func(word string) bool {
		return slices.Contains([]string{"tmp", "temp", "scratch", "run", "shm", "socket"}, word)
	}
	return spec != nil && slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool {
		return (v.Ephemeral != nil || v.EmptyDir != nil && v.EmptyDir.Medium == v1.StorageMediumDefault) && !slices.ContainsFunc(suggest.Words(v.Name), isScratch)
	})
}
