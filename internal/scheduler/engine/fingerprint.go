package engine

import (
	"encoding/binary"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-sched/berth/internal/kube/release"
)

// A fingerprinter writes values out as a key for a cache, without loss and without allocating.
type fingerprinter struct {
	// release is the engine's, for the fields that not every release reads.
	release release.Release

	buf    []byte
	labels []label
	names  []corev1.ResourceName
}

// startFingerprint empties the engine's one fingerprinter. If caches are off it writes the size
// of the catalog, which grows with each entry, so that no two pods get the same entry.
func (e *Engine) startFingerprint() *fingerprinter {
	f := &e.fingerprinter
	f.buf, f.release = f.buf[:0], e.release
	if e.noCaches {
		f.length(e.catalog.size())
	}
	return f
}

func (f *fingerprinter) resources(list corev1.ResourceList) {
	f.length(len(list))
	if len(list) == 0 {
		return
	}
	// Two look-ups are much cheaper than walking and sorting, and nearly always find everything.
	found := 0
	for _, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if quantity, ok := list[name]; f.flag(ok) {
			f.quantity(&quantity)
			found++
		}
	}
	if found == len(list) {
		return
	}
	f.names = f.names[:0]
	for name := range list {
		f.names = append(f.names, name)
	}
	slices.Sort(f.names)
	for _, name := range f.names {
		quantity := list[name]
		f.text(string(name))
		f.quantity(&quantity)
	}
}

// quantity keeps thousandths, the API's precision, since upstream rounds only after adding up.
func (f *fingerprinter) quantity(q *resource.Quantity) {
	if whole, ok := q.AsInt64(); f.flag(ok) {
		f.number(whole)
		return
	}
	f.number(q.Value())
	f.number(q.MilliValue())
}

func (f *fingerprinter) nodeRequirements(requirements []corev1.NodeSelectorRequirement) {
	f.length(len(requirements))
	for _, r := range requirements {
		f.text(r.Key)
		f.text(string(r.Operator))
		f.texts(r.Values)
	}
}

func (f *fingerprinter) selector(s *metav1.LabelSelector) {
	if !f.flag(s != nil) {
		return
	}
	f.pairs(s.MatchLabels)
	f.length(len(s.MatchExpressions))
	for _, r := range s.MatchExpressions {
		f.text(r.Key)
		f.text(string(r.Operator))
		f.texts(r.Values)
	}
}

func (f *fingerprinter) pairs(m map[string]string) {
	f.length(len(m))
	if len(m) == 0 {
		return
	}
	for _, l := range f.sorted(m) {
		f.text(l.key)
		f.text(l.value)
	}
}

func (f *fingerprinter) sorted(m map[string]string) []label {
	f.labels = f.labels[:0]
	for key, value := range m {
		f.labels = append(f.labels, label{key, value})
	}
	slices.SortFunc(f.labels, func(a, b label) int { return strings.Compare(a.key, b.key) })
	return f.labels
}

func (f *fingerprinter) texts(list []string) {
	f.length(len(list))
	for _, s := range list {
		f.text(s)
	}
}

func (f *fingerprinter) text(s string) {
	f.buf = append(binary.AppendUvarint(f.buf, uint64(len(s))), s...)
}

func (f *fingerprinter) length(n int) { f.buf = binary.AppendUvarint(f.buf, uint64(n)) }

func (f *fingerprinter) number(n int64) { f.buf = binary.AppendVarint(f.buf, n) }

// flag writes and returns b.
func (f *fingerprinter) flag(b bool) bool {
	var bit byte
	if b {
		bit = 1
	}
	f.buf = append(f.buf, bit)
	return b
}
