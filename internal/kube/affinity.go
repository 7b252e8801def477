package kube

import (
	"iter"

	v1 "k8s.io/api/core/v1"
)

// PodAffinityTerms yields every term, required or preferred, of affinity and of anti-affinity.
func PodAffinityTerms(spec *v1.PodSpec) iter.Seq[v1.PodAffinityTerm] {
	return func(yield func(v1.PodAffinityTerm) bool) {
		if spec.Affinity == nil {
			return
		}
		for _, affinity := range [...]*v1.PodAffinity{spec.Affinity.PodAffinity, (*v1.PodAffinity)(spec.Affinity.PodAntiAffinity)} {
			if affinity == nil {
				continue
			}
			for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(term) {
					return
				}
			}
			for _, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
				if !yield(preferred.PodAffinityTerm) {
					return
				}
			}
		}
	}
}
