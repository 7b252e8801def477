package engine

import (
	"encoding/binary"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-sched/berth/internal/kube"
)

// A fingerprinter writes out what scheduling reads from a pod, without loss and without
// allocating. Pods with the same fingerprint share a shape, so whatever compileShape reads
// must be written here. Each result is good until the next call.
type fingerprinter struct {
	buf      []byte
	labels   []label
	names    []corev1.ResourceName
	features featureProbe
}

func (f *fingerprinter) labelSet(pod *corev1.Pod) []byte {
	f.buf = f.buf[:0]
	f.text(pod.Namespace)
	f.pairs(pod.Labels)
	return f.buf
}

func (f *fingerprinter) shape(pod *corev1.Pod, pinned bool) []byte {
	f.buf = f.buf[:0]
	spec := &pod.Spec
	f.text(pod.Namespace)
	f.text(spec.SchedulerName)
	f.number(int64(ptr.Deref(spec.Priority, 0)))
	f.text(string(ptr.Deref(spec.PreemptionPolicy, "")))
	owner := spreadOwnerOf(pod)
	f.text(owner.kind)
	f.text(owner.name)

	f.containers(spec.InitContainers)
	f.containers(spec.Containers)
	f.resources(spec.Overhead)
	if f.flag(spec.Resources != nil) {
		f.resources(spec.Resources.Requests)
	}
	if f.flag(resizing(pod)) {
		f.resources(kube.PodRequests(pod, withStatus(nil)))
		f.resources(kube.PodRequests(pod, withStatus(assumedOncePlaced(pod))))
	}
	for i := range spec.Volumes {
		if image := spec.Volumes[i].Image; image != nil {
			f.flag(true)
			f.text(image.Reference)
		}
	}
	f.flag(false)

	f.tolerations(spec.Tolerations)
	f.pairs(spec.NodeSelector)
	if f.flag(spec.Affinity != nil) {
		f.nodeAffinity(spec.Affinity.NodeAffinity, pinned)
		if a := spec.Affinity.PodAffinity; f.flag(a != nil) {
			f.podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
		if a := spec.Affinity.PodAntiAffinity; f.flag(a != nil) {
			f.podTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
		}
	}
	f.spread(spec.TopologySpreadConstraints)
	f.texts(f.features.needed(spec))
	return f.buf
}

func (f *fingerprinter) containers(containers []corev1.Container) {
	f.length(len(containers))
	for i := range containers {
		c := &containers[i]
		f.text(c.Image)
		f.flag(kube.IsSidecar(c))
		f.resources(c.Resources.Requests)
		for j := range c.Ports {
			if port := &c.Ports[j]; port.HostPort > 0 {
				f.number(int64(port.HostPort))
				f.text(port.HostIP)
				f.text(string(port.Protocol))
			}
		}
		f.number(0)
	}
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

func (f *fingerprinter) tolerations(tolerations []corev1.Toleration) {
	f.length(len(tolerations))
	for i := range tolerations {
		t := &tolerations[i]
		f.text(t.Key)
		f.text(string(t.Operator))
		f.text(t.Value)
		f.text(string(t.Effect))
	}
}

func (f *fingerprinter) nodeAffinity(affinity *corev1.NodeAffinity, pinned bool) {
	if !f.flag(affinity != nil) {
		return
	}
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; f.flag(required != nil) {
		f.length(len(required.NodeSelectorTerms))
		for _, term := range required.NodeSelectorTerms {
			f.nodeRequirements(term.MatchExpressions)
			if !f.flag(pinned) {
				f.nodeRequirements(term.MatchFields)
			}
		}
	}
	f.length(len(affinity.PreferredDuringSchedulingIgnoredDuringExecution))
	for _, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		f.number(int64(term.Weight))
		f.nodeRequirements(term.Preference.MatchExpressions)
		f.nodeRequirements(term.Preference.MatchFields)
	}
}

func (f *fingerprinter) nodeRequirements(requirements []corev1.NodeSelectorRequirement) {
	f.length(len(requirements))
	for _, r := range requirements {
		f.text(r.Key)
		f.text(string(r.Operator))
		f.texts(r.Values)
	}
}

func (f *fingerprinter) podTerms(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	f.length(len(required))
	for i := range required {
		f.podTerm(&required[i])
	}
	f.length(len(preferred))
	for i := range preferred {
		f.number(int64(preferred[i].Weight))
		f.podTerm(&preferred[i].PodAffinityTerm)
	}
}

// podTerm leaves out matchLabelKeys, which the API server has already joined to the selector.
func (f *fingerprinter) podTerm(term *corev1.PodAffinityTerm) {
	f.text(term.TopologyKey)
	f.selector(term.LabelSelector)
	f.texts(term.Namespaces)
	f.selector(term.NamespaceSelector)
}

func (f *fingerprinter) spread(constraints []corev1.TopologySpreadConstraint) {
	f.length(len(constraints))
	for i := range constraints {
		c := &constraints[i]
		f.text(c.TopologyKey)
		f.text(string(c.WhenUnsatisfiable))
		f.number(int64(c.MaxSkew))
		f.number(int64(ptr.Deref(c.MinDomains, 1)))
		f.text(string(ptr.Deref(c.NodeAffinityPolicy, "")))
		f.text(string(ptr.Deref(c.NodeTaintsPolicy, "")))
		f.selector(c.LabelSelector)
		f.texts(c.MatchLabelKeys)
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
