package podspec

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

var storageKinds = []*kinds.Kind{
	kinds.PersistentVolumeClaim, kinds.PersistentVolume, kinds.StorageClass, kinds.CSIDriver, kinds.CSINode, kinds.CSIStorageCapacity,
}

// ReferredKinds returns those among some kinds whose objects a pod, or a workload's template, names or selects.
// A simulation that lacks them would take their absence for a cause.
func ReferredKinds(obj kinds.Object, among []*kinds.Kind) (referred []*kinds.Kind) {
	spec := Of(obj)
	if spec == nil {
		return nil
	}
	set, isSet := obj.(*appsv1.StatefulSet)
	if isSet && len(set.Spec.VolumeClaimTemplates) > 0 ||
		slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }) {
		referred = append(referred, storageKinds...)
	}
	// A pod that has been admitted has had its classes resolved.
	if spec.PriorityClassName != "" && spec.Priority == nil {
		referred = append(referred, kinds.PriorityClass)
	}
	if spec.RuntimeClassName != nil && spec.Priority == nil {
		referred = append(referred, kinds.RuntimeClass)
	}
	if selectsNamespaces(spec, false) || selectsNamespaces(spec, true) {
		referred = append(referred, kinds.Namespace)
	}
	return slices.DeleteFunc(referred, func(kind *kinds.Kind) bool { return !slices.Contains(among, kind) })
}

func selectsNamespaces(spec *v1.PodSpec, anti bool) bool {
	required, _ := AffinityTerms(spec, anti)
	return required != nil && slices.ContainsFunc(*required, func(term v1.PodAffinityTerm) bool { return term.NamespaceSelector != nil })
}
