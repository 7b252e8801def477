// Package strip takes out of objects what placement does not need: what may be secret, for a
// snapshot; what is merely large, for a big dump; and all that the live scheduler does not read.
//
// A secret value is replaced by its digest. Equal values have equal digests and a digest is
// left as it is, so stripping commutes with kubectl's merge: a manifest that is merged into a stripped
// object and stripped again equals that object exactly when it would have equalled the original.
package strip

import (
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// These annotations say what an object has lost. They are stored in users' files, so neither they
// nor what they stand for may ever change; a new rule needs a new value.
const (
	secretsMark = "berth.dev/stripped"
	bulkMark    = "berth.dev/trimmed"
	markValue   = "v1"
)

// Like strips merged in the ways that live was stripped, so that the two can be compared. It
// returns merged itself if live was not stripped, and changes neither.
func Like(merged, live kinds.Object) kinds.Object {
	marks := live.GetAnnotations()
	if marks[secretsMark] == markValue {
		merged = Secrets(merged)
	}
	if pod, ok := merged.(*v1.Pod); ok && marks[bulkMark] == markValue {
		trimmed := *pod
		Bulk(&trimmed)
		return &trimmed
	}
	return merged
}

// mark adds an annotation to a copy of the map, which other objects may share.
func mark(obj kinds.Object, name string) {
	annotations := make(map[string]string, len(obj.GetAnnotations())+1)
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[name] = markValue
	obj.SetAnnotations(annotations)
}
