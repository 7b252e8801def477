// Package templatehash names a pod template as Kubernetes' controllers do.
package templatehash

import (
	"encoding/binary"
	"hash/fnv"
	"reflect"
	"strconv"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

var (
	templatePrinter = sync.OnceValue(func() printer { return printerOf(reflect.TypeFor[v1.PodTemplateSpec](), served) })
	buffers         = sync.Pool{New: func() any { return new([]byte) }}
)

// Of returns the pod-template-hash of a template, which it does not change.
func Of(template *v1.PodTemplateSpec, collisions *int32) string {
	text := buffers.Get().(*[]byte)
	defer buffers.Put(text)
	*text = templatePrinter()(append((*text)[:0], "(v1.PodTemplateSpec)"...), reflect.ValueOf(template).Elem())
	if collisions != nil {
		*text = binary.LittleEndian.AppendUint64(*text, uint64(uint32(*collisions)))
	}
	h := fnv.New32a()
	h.Write(*text)
	return Encode(h.Sum32())
}

// Encode writes a hash as it stands in names and labels.
func Encode(sum uint32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum), 10))
}
