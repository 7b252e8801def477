package workload

import (
	"encoding/binary"
	"hash/fnv"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"

	"github.com/berth-sched/berth/internal/sim/store"
)

// The labels by which a pod names its template: that of a Deployment's, and that of a StatefulSet's or a DaemonSet's.
const (
	TemplateHashLabel = appsv1.DefaultDeploymentUniqueLabelKey
	RevisionLabel     = appsv1.ControllerRevisionHashLabelKey
)

// SameTemplate compares templates, apart from the label that a Deployment adds.
func SameTemplate(a, b *v1.PodTemplateSpec) bool {
	a, b = store.Copy(a), store.Copy(b)
	a.Labels, b.Labels = store.Without(a.Labels, TemplateHashLabel), store.Without(b.Labels, TemplateHashLabel)
	return equality.Semantic.DeepEqual(a, b)
}

// TemplateHash is the pod-template-hash that Kubernetes gives a template.
func TemplateHash(template *v1.PodTemplateSpec, collisions *int32) string {
	// The hash covers Go's representation, so it must be that of an object read from an API server.
	var served v1.PodTemplateSpec
	if wire, err := template.DeepCopy().Marshal(); err != nil || served.Unmarshal(wire) != nil {
		served = *template
	}
	h := fnv.New32a()
	h.Write([]byte(dump.ForHash(served)))
	if collisions != nil {
		h.Write(binary.LittleEndian.AppendUint64(nil, uint64(uint32(*collisions))))
	}
	return EncodeHash(h.Sum32())
}

// EncodeHash writes a hash as it stands in names and labels.
func EncodeHash(sum uint32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum), 10))
}
