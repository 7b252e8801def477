// Package strip takes out of objects what placement does not need: what may be secret, for a
// snapshot, and what is merely large, for a big dump.
//
// A secret value gives way to its digest, in place. Equal values have equal digests and a digest is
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

// Like takes out of merged whatever was taken out of live, so that the two can be compared. It
// returns merged itself if live is whole, and changes neither.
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

// mark leaves the old map alone, since other objects may share it.
func mark(obj kinds.Object, name string) {
	annotations := make(map[string]string, len(obj.GetAnnotations())+1)
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[name] = markValue
	obj.SetAnnotations(annotations)
}
