package store

import (
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
)

// Copy is how a stored object is changed. The copy shares every map and slice with the original, so
// those must be replaced and never written to.
func Copy[T any](obj *T) *T {
	out := *obj
	return &out
}

// With returns a copy of labels or annotations with more keys and values, given in turn.
func With(base map[string]string, pairs ...string) map[string]string {
	out := make(map[string]string, len(base)+len(pairs)/2)
	maps.Copy(out, base)
	for pair := range slices.Chunk(pairs, 2) {
		out[pair[0]] = pair[1]
	}
	return out
}

// Without returns a copy of labels or annotations that lacks a key.
func Without(base map[string]string, key string) map[string]string {
	out := maps.Clone(base)
	delete(out, key)
	return out
}

// SameLabels is quick for the copies of one pod, which share their map.
func SameLabels(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

// WithCondition returns a copy of a pod that has a condition, in place of any of the same type.
func WithCondition(obj *v1.Pod, condition v1.PodCondition) *v1.Pod {
	obj = Copy(obj)
	obj.Status.Conditions = slices.Clone(obj.Status.Conditions)
	if old := kube.PodCondition(obj, condition.Type); old != nil {
		*old = condition
	} else {
		obj.Status.Conditions = append(obj.Status.Conditions, condition)
	}
	return obj
}
