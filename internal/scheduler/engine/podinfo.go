package engine

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
)

// A podInfo is what the engine derives from a pod's object.
type podInfo struct {
	obj      *corev1.Pod
	shape    *shape
	labelSet *labelSet

	// What differs between replicas stays outside the shape.
	podState
	started     int64    // in Unix nanoseconds; a pod that has not started counts as the newest
	own         fieldSet // the fields for which perPod returned true
	terminating bool
	// shapedByStatus means that its status has a part in its fingerprint.
	shapedByStatus bool
}

// read is quick if the pod is a shallow copy of like, which may be nil. Replicas and the versions of one pod often are.
func (e *Engine) read(obj *corev1.Pod, like *podInfo) podInfo {
	info := &e.scratchInfo
	*info = podInfo{obj: obj, started: math.MaxInt64, terminating: obj.DeletionTimestamp != nil}
	if at := obj.Status.StartTime; at != nil {
		info.started = at.UnixNano()
	}
	for i, f := range e.rules.ownFields {
		if f.perPod(info) {
			info.own |= 1 << i
		}
	}
	for _, f := range e.rules.shapeFields {
		info.shapedByStatus = info.shapedByStatus || f.readsStatus != nil && f.readsStatus(obj)
	}
	comparable := like != nil && !e.noCaches && like.obj.Namespace == obj.Namespace
	if comparable && sameMap(like.obj.Labels, obj.Labels) {
		info.labelSet = like.labelSet
	} else {
		info.labelSet = e.labelSetOf(obj)
	}
	if comparable && !info.shapedByStatus && !like.shapedByStatus && sharesSpec(like.obj, obj) {
		info.shape = like.shape
	} else {
		info.shape = e.shapeOf(info)
	}
	return *info
}

func sameMap(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

// sharesSpec reports whether two pods' specs and owners are made of the very same strings, slices and maps, but for the
// node's name. Objects never change, so they are then equal. It is false for pods that are merely equal.
func sharesSpec(a, b *corev1.Pod) bool {
	spec := b.Spec
	spec.NodeName = a.Spec.NodeName
	return bytes.Equal(bytesOf(&a.Spec), bytesOf(&spec)) && slices.Equal(a.OwnerReferences, b.OwnerReferences)
}

func bytesOf(spec *corev1.PodSpec) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(spec)), unsafe.Sizeof(*spec))
}
