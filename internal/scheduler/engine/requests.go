package engine

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/release"
)

// requestsField and allocatableField are what the rules about resources read. The core adds up each node's requests.
var (
	requestsField = podField{
		fingerprint: writeRequests,
		readsStatus: resizing,
		compile: func(e *Engine, s *shape, p *podInfo) error {
			s.requests = e.resources.requestsOf(p.obj, e.release)
			return nil
		},
	}
	allocatableField = nodeField{
		equal: func(a, b *corev1.Node) bool {
			return maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal)
		},
		update: func(e *Engine, n *node, _ *corev1.Node) {
			if n.obj != nil {
				n.allocatable = e.allocatableOf(n.obj)
				e.usageChanged(n)
			}
		},
		readOnUse: true,
	}
)

func writeRequests(f *fingerprinter, p *podInfo) {
	pod, spec := p.obj, &p.obj.Spec
	f.length(len(spec.InitContainers))
	for i := range spec.InitContainers {
		f.flag(kube.IsSidecar(&spec.InitContainers[i]))
		f.resources(spec.InitContainers[i].Resources.Requests)
	}
	f.length(len(spec.Containers))
	for i := range spec.Containers {
		f.resources(spec.Containers[i].Resources.Requests)
	}
	f.resources(spec.Overhead)
	if f.flag(spec.Resources != nil) {
		f.resources(spec.Resources.Requests)
	}
	if f.flag(resizing(pod)) {
		placed := asCounted(withKnownRequests(pod, f.release), f.release)
		f.resources(kube.PodRequests(placed, withStatus(nil)))
		f.resources(kube.PodRequests(placed, withStatus(assumedOncePlaced(placed))))
	}
}

// A resourceID is a resource's place in an amounts.
type resourceID int

const (
	podSlots resourceID = iota
	cpu                 // in millicores
	memory
	ephemeralStorage
	// NodeResourcesFit scores as if a container without a request had made a small one.
	assumedCPU
	assumedMemory
	firstScalar // extended resources and huge pages, as they turn up
)

var assumedRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("200Mi"),
}

type resourceNames struct {
	ids   map[corev1.ResourceName]resourceID
	names []corev1.ResourceName
}

func newResourceNames() resourceNames {
	r := resourceNames{ids: map[corev1.ResourceName]resourceID{}, names: make([]corev1.ResourceName, firstScalar)}
	for id, name := range []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		r.ids[name], r.names[id] = resourceID(id), name
	}
	return r
}

// id returns false for a name that the scheduler does not count.
func (r *resourceNames) id(name corev1.ResourceName) (resourceID, bool) {
	if id, ok := r.ids[name]; ok {
		return id, true
	}
	text := string(name)
	if !isExtended(name) && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(text, corev1.ResourceHugePagesPrefix) && !strings.HasPrefix(text, corev1.ResourceAttachableVolumesPrefix) {
		return 0, false
	}
	id := resourceID(len(r.names))
	r.ids[name], r.names = id, append(r.names, name)
	return id, true
}

func isExtended(name corev1.ResourceName) bool {
	text := string(name)
	return strings.Contains(text, "/") && !strings.Contains(text, corev1.ResourceDefaultNamespacePrefix) &&
		!strings.HasPrefix(text, corev1.DefaultResourceRequestsPrefix)
}

// amounts holds a number for each resource; those past its end are zero.
type amounts []int64

func (a amounts) of(id resourceID) int64 {
	if int(id) < len(a) {
		return a[id]
	}
	return 0
}

func (a *amounts) put(id resourceID, value int64) {
	if missing := int(id) + 1 - len(*a); missing > 0 {
		*a = append(*a, make(amounts, missing)...)
	}
	(*a)[id] = value
}

func (a *amounts) add(other amounts, times int64) {
	if len(*a) < len(other) {
		a.put(resourceID(len(other)-1), 0)
	}
	for id, value := range other {
		(*a)[id] += times * value
	}
}

func (r *resourceNames) amounts(list corev1.ResourceList) amounts {
	a := make(amounts, firstScalar)
	var unknown []corev1.ResourceName
	for name, quantity := range list {
		switch id, known := r.ids[name]; {
		case !known:
			unknown = append(unknown, name)
		case id == cpu:
			a[cpu] = quantity.MilliValue()
		default:
			a.put(id, quantity.Value())
		}
	}
	// The same input is to give the same ids, so they must not follow the order of a map.
	slices.Sort(unknown)
	for _, name := range unknown {
		if id, counted := r.id(name); counted {
			quantity := list[name]
			a.put(id, quantity.Value())
		}
	}
	return a
}

func (r *resourceNames) allocatable(obj *corev1.Node) amounts {
	a := r.amounts(obj.Status.Allocatable)
	a[assumedCPU], a[assumedMemory] = a[cpu], a[memory]
	return a
}

// podRequests is what a pod asks of a node's resources. Upstream takes three views of it, which differ
// for a pod that is being resized or has pod-level requests, and in what they assume.
type podRequests struct {
	asked  amounts // must be free for it to fit
	scored amounts // what NodeResourcesFit scores: the containers' requests only
	held   amounts // what it takes up once placed, and what balance is scored on
	key    string  // equal where all three are
}

func (r *resourceNames) requestsOf(pod *corev1.Pod, kubernetes release.Release) podRequests {
	pod = withKnownRequests(pod, kubernetes)
	view := func(pod *corev1.Pod, options resourcehelper.PodResourcesOptions) amounts {
		a := r.amounts(kube.PodRequests(pod, options))
		a[podSlots], a[assumedCPU], a[assumedMemory] = 1, a[cpu], a[memory]
		return a
	}
	asked := view(pod, resourcehelper.PodResourcesOptions{})
	d := podRequests{asked: asked, scored: asked, held: asked}
	if resizing(pod) || omitsRequests(pod) || resourcehelper.IsPodLevelRequestsSet(pod) {
		d.scored = view(pod, resourcehelper.PodResourcesOptions{SkipPodLevelResources: true, NonMissingContainerRequests: assumedRequests})
		placed := asCounted(pod, kubernetes)
		d.held = view(placed, withStatus(nil))
		assumed := view(placed, withStatus(assumedOncePlaced(placed)))
		d.held[assumedCPU], d.held[assumedMemory] = assumed[cpu], assumed[memory]
	}

	key := make([]byte, 0, 96)
	for _, a := range [...]amounts{d.asked, d.scored, d.held} {
		key = binary.AppendVarint(key, int64(len(a)))
		for _, value := range a {
			key = binary.AppendVarint(key, value)
		}
	}
	d.key = string(key)
	return d
}

// withKnownRequests returns the pod, or a copy without its pod-level resources if the release ignores those.
func withKnownRequests(pod *corev1.Pod, r release.Release) *corev1.Pod {
	if pod.Spec.Resources == nil || r.Has(release.PodLevelResources) {
		return pod
	}
	known := *pod
	known.Spec.Resources = nil
	return &known
}

// assumedOncePlaced returns the requests to assume for each container that lacks them.
// With pod-level requests, upstream assumes only those that the whole pod lacks.
func assumedOncePlaced(pod *corev1.Pod) corev1.ResourceList {
	if !resourcehelper.IsPodLevelRequestsSet(pod) {
		return assumedRequests
	}
	assumed := maps.Clone(assumedRequests)
	for name := range kube.PodRequests(pod, withStatus(nil)) {
		delete(assumed, name)
	}
	return assumed
}

func withStatus(assumed corev1.ResourceList) resourcehelper.PodResourcesOptions {
	return resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
		NonMissingContainerRequests:                    assumed,
	}
}

func omitsRequests(pod *corev1.Pod) bool {
	omits := func(c corev1.Container) bool {
		_, hasCPU := c.Resources.Requests[corev1.ResourceCPU]
		_, hasMemory := c.Resources.Requests[corev1.ResourceMemory]
		return !hasCPU || !hasMemory
	}
	return slices.ContainsFunc(pod.Spec.Containers, omits) || slices.ContainsFunc(pod.Spec.InitContainers, omits)
}

// quantity words an amount as a manifest would.
func (r *resourceNames) quantity(id resourceID, amount int64) resource.Quantity {
	if id == cpu {
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	powerOfTwo := resource.NewQuantity(amount, resource.BinarySI)
	decimal := resource.NewQuantity(amount, resource.DecimalSI)
	inBytes := id == memory || id == ephemeralStorage || strings.HasPrefix(string(r.names[id]), corev1.ResourceHugePagesPrefix)
	if inBytes && len(powerOfTwo.String()) <= len(decimal.String()) {
		return *powerOfTwo
	}
	return *decimal
}

// RequestedOn returns what the pods that are bound to a node, or reserved on it, request together.
func (e *Engine) RequestedOn(nodeName string) corev1.ResourceList {
	requested := corev1.ResourceList{}
	if n := e.nodes[nodeName]; n != nil {
		for i, amount := range n.used {
			if id := resourceID(i); amount != 0 && id != assumedCPU && id != assumedMemory {
				requested[e.resources.names[id]] = e.resources.quantity(id, amount)
			}
		}
	}
	return requested
}
