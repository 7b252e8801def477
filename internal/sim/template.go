package sim

import (
	"encoding/binary"
	"hash/fnv"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/dump"
)

// sameTemplate compares templates, apart from the label that a Deployment adds.
func sameTemplate(a, b *v1.PodTemplateSpec) bool {
	a, b = shallowCopy(a), shallowCopy(b)
	a.Labels, b.Labels = without(a.Labels, templateHashLabel), without(b.Labels, templateHashLabel)
	return equality.Semantic.DeepEqual(a, b)
}

// templateHash is the pod-template-hash that Kubernetes gives a template.
func templateHash(template *v1.PodTemplateSpec, collisions *int32) string {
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
	return encodeHash(h.Sum32())
}

// hashAhead works out the hashes of new Deployments on another core, since each costs as much as
// making twenty pods. The caller waits for it after syncing the owners.
func hashAhead(owners []*owner) (wait func()) {
	var hashes []func() string
	for _, o := range owners {
		if d, ok := o.obj.(*appsv1.Deployment); ok && len(o.children) == 0 && len(owners) > 1 {
			template := d.Spec.Template.DeepCopy() // Printing a quantity writes to it.
			o.cache.hash = sync.OnceValue(func() string { return templateHash(template, d.Status.CollisionCount) })
			hashes = append(hashes, o.cache.hash)
		}
	}
	if len(hashes) == 0 {
		return func() {}
	}
	var worker sync.WaitGroup
	worker.Go(func() {
		for _, hash := range hashes {
			hash()
		}
	})
	return worker.Wait
}

func encodeHash(sum uint32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum), 10))
}
