// Package strip takes out of objects what placement does not need: what may be secret, for a
// snapshot; what is merely large, for a big dump; and all that the live scheduler does not read.
//
// A snapshot keeps the text that kept.go lists. Other text is replaced by its digest, or dropped from a status.
// Equal values have equal digests and a digest is
// left as it is, so stripping commutes with kubectl's merge: a manifest that is merged into a stripped
// object and stripped again equals that object exactly when it would have equalled the original.
package strip

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
)

// These annotations say what an object has lost. They are stored in users' files, so neither they
// nor what they stand for may ever change; a new rule needs a new value.
const (
	secretsMark = "berth.dev/stripped"
	bulkMark    = "berth.dev/trimmed"
	markV1      = "v1"
	markV2      = "v2"
	// markV3 is on a DeviceClass that keeps its selectors, which are digests under v2.
	markV3 = "v3"
	// markV4 is on an object that keeps its disruption hints, which are digests under v2 and v3.
	markV4 = "v4"
)

// Like strips merged in the ways that live was stripped, so that the two can be compared. It
// returns merged itself if live was not stripped, and changes neither.
func Like(merged, live kinds.Object) kinds.Object {
	marks := live.GetAnnotations()
	switch marks[secretsMark] {
	case markV1:
		merged = keepingRecord(secretsV1(merged), live)
	case markV2, markV3: // A manifest gives a DeviceClass of v2 its selectors back. No pod is replaced for that.
		merged = keepingRecord(secrets(merged, digestText), live)
	case markV4:
		merged = keepingRecord(Secrets(merged), live)
	}
	if pod, ok := merged.(*v1.Pod); ok && marks[bulkMark] == markV1 {
		trimmed := *pod
		trim(&trimmed)
		return &trimmed
	}
	return merged
}

// HidesSelectors reports whether a DeviceClass has digests for selectors, as those of older snapshots do.
func HidesSelectors(class *resourcev1.DeviceClass) bool {
	return slices.ContainsFunc(class.Spec.Selectors, func(s resourcev1.DeviceSelector) bool { return s.CEL != nil && celForm.matches(s.CEL.Expression) })
}

// keepingRecord gives stripped the last-applied annotation of live if the two record the same manifest. The merge
// could not tell, since only one of them had digests.
func keepingRecord(stripped, live kinds.Object) kinds.Object {
	const name = v1.LastAppliedConfigAnnotation
	if was := recorded(live.GetAnnotations()[name]); was != nil && reflect.DeepEqual(was, recorded(stripped.GetAnnotations()[name])) {
		stripped.GetAnnotations()[name] = live.GetAnnotations()[name]
	}
	return stripped
}

// recorded decodes a last-applied annotation, without what kubectl adds to the manifest. It returns nil if there is none.
func recorded(record string) (manifest object) {
	if json.Unmarshal([]byte(record), &manifest) != nil {
		return nil
	}
	metadata, _ := manifest["metadata"].(object)
	delete(metadata, "namespace")
	if annotations, _ := metadata["annotations"].(object); len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return manifest
}

// mark adds an annotation to a copy of the map, which other objects may share.
func mark(obj kinds.Object, name, value string) {
	annotations := make(map[string]string, len(obj.GetAnnotations())+1)
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[name] = value
	obj.SetAnnotations(annotations)
}
