package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/admission"
)

func requestsOf(spec *v1.PodSpec) v1.ResourceList {
	return kube.PodRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
}

// amountOf counts cpu in thousandths, and all else in ones.
func amountOf(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

func quantityOf(name v1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case admission.IsExtended(name) || name == v1.ResourcePods:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
	return resource.NewQuantity(amount, resource.BinarySI)
}

// grain is the step in which people would write an amount of about this size.
func grain(name v1.ResourceName, size int64) int64 {
	const mebibyte = 1 << 20
	switch {
	case name == v1.ResourceCPU && size >= 1000:
		return 100
	case name == v1.ResourceCPU:
		return 10
	case admission.IsExtended(name):
		return 1
	case size >= 4096*mebibyte:
		return 256 * mebibyte
	case size >= 256*mebibyte:
		return 16 * mebibyte
	}
	return 2 * mebibyte
}

func containersOf(spec *v1.PodSpec) (containers []*v1.Container) {
	for _, list := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

func isSidecar(c v1.Container) bool {
	return kube.IsSidecar(&c)
}

func (t *trouble) requestRemedies(b *engine.Blocker) (remedies []remedy) {
	if b.Resource == v1.ResourcePods {
		return nil
	}
	if sidecars, init := sidecarsBeforeInit(&t.pod.Spec, b.Resource); init != nil {
		does := fmt.Sprintf("list init container %s before %s", init.Name, some(containerNames(sidecars)))
		remedies = append(remedies, t.editPod(costRefine, does, init.Name+" runs before the sidecars have started", sidecarsLast))
	}
	var free, largest int64
	for _, m := range t.survey.misses {
		for _, own := range m.blockers {
			if own.Resource == b.Resource {
				free = max(free, amountOf(b.Resource, own.Free))
				largest = max(largest, amountOf(b.Resource, get[*v1.Node](t.cluster, "", m.node).Status.Allocatable[b.Resource]))
			}
		}
	}
	return append(remedies, t.lowerRequest(&t.pod.Spec, b.Resource, largest, free)...)
}

// lowerRequest goes down from ceiling in steps, one of which is at the likeliest amount.
func (t *trouble) lowerRequest(admitted *v1.PodSpec, name v1.ResourceName, ceiling, likeliest int64) []remedy {
	const steps = 20
	needs := amountOf(name, requestsOf(admitted)[name])
	top := min(needs-1, ceiling)
	totals := []int64{likeliest}
	for i := range int64(steps) {
		totals = append(totals, top/steps*(steps-i)+top%steps*(steps-i)/steps)
	}
	var cuts []cut
	slices.SortFunc(totals, func(a, b int64) int { return cmp.Compare(b, a) })
	for _, total := range totals {
		if c, ok := cutTo(admitted, name, total); ok && total < needs && (len(cuts) == 0 || c.cap < cuts[len(cuts)-1].cap) {
			cuts = append(cuts, c)
		}
	}
	if len(cuts) == 0 {
		return nil
	}
	price := costTune
	if top < needs/2 {
		price = costRelax
	}
	target := t.subject()
	return []remedy{{name: "lower the " + string(name) + " request", cost: price, strongest: len(cuts) - 1, dose: func(strength int) change {
		c := cuts[strength]
		return editing(target, c.describe(), c.risk(), c.apply)
	}}}
}

// A cut lowers to one amount every request for a resource that is above it, so that the largest give way first.
type cut struct {
	name       v1.ResourceName
	cap        int64
	containers []string
	podLevel   bool
	from       resource.Quantity // the largest request
}

// cutTo returns the mildest cut that brings a pod down to a total.
func cutTo(admitted *v1.PodSpec, name v1.ResourceName, total int64) (cut, bool) {
	at := func(limit int64) cut {
		c := cut{name: name, cap: limit}
		note := func(requests v1.ResourceList) bool {
			if request := requests[name]; request.Cmp(c.from) > 0 {
				c.from = request
			}
			return amountOf(name, requests[name]) > limit
		}
		for _, container := range containersOf(admitted) {
			if note(container.Resources.Requests) {
				c.containers = append(c.containers, container.Name)
			}
		}
		c.podLevel = admitted.Resources != nil && note(admitted.Resources.Requests)
		return c
	}
	unit := grain(name, total)
	// Only what a cut changes is copied.
	skeleton := v1.PodSpec{Overhead: admitted.Overhead}
	outline := func(containers []v1.Container) (outlines []v1.Container) {
		for _, c := range containers {
			outlines = append(outlines, v1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: *c.Resources.DeepCopy()})
		}
		return outlines
	}
	grains := sort.Search(int(total/unit), func(i int) bool {
		skeleton.InitContainers, skeleton.Containers, skeleton.Resources = outline(admitted.InitContainers), outline(admitted.Containers), admitted.Resources.DeepCopy()
		at(int64(i+1) * unit).apply(&skeleton)
		return amountOf(name, requestsOf(&skeleton)[name]) > total
	})
	return at(int64(grains) * unit), grains > 0
}

func (c cut) apply(spec *v1.PodSpec) {
	set := func(r *v1.ResourceRequirements) {
		if r.Requests == nil {
			r.Requests = v1.ResourceList{}
		}
		r.Requests[c.name] = *quantityOf(c.name, c.cap)
		// These cannot be overcommitted, so their limit must equal the request.
		if _, limited := r.Limits[c.name]; limited && (admission.IsExtended(c.name) || strings.HasPrefix(string(c.name), v1.ResourceHugePagesPrefix)) {
			r.Limits[c.name] = r.Requests[c.name]
		}
	}
	for _, container := range containersOf(spec) {
		if slices.Contains(c.containers, container.Name) {
			set(&container.Resources)
		}
	}
	if c.podLevel && spec.Resources != nil {
		set(spec.Resources)
	}
}

func (c cut) describe() string {
	whose := agree(len(c.containers), "container ", "containers ") + some(c.containers)
	if c.podLevel {
		whose = "the pod"
	}
	return fmt.Sprintf("lower the %s request of %s from %s to %s", c.name, whose, &c.from, quantityOf(c.name, c.cap))
}

func (c cut) risk() string {
	switch c.name {
	case v1.ResourceCPU:
		return "the pods get less cpu when their node is busy"
	case v1.ResourceMemory, v1.ResourceEphemeralStorage:
		return fmt.Sprintf("a pod that uses more %s than it requests is among the first to be evicted", c.name)
	}
	return "the pods must make do with less " + string(c.name)
}

// sidecarsBeforeInit returns the init container that sets the pod's request because sidecars
// already run beside it, and those sidecars.
func sidecarsBeforeInit(spec *v1.PodSpec, name v1.ResourceName) (sidecars []v1.Container, init *v1.Container) {
	reordered := *spec
	reordered.InitContainers = slices.Clone(spec.InitContainers)
	sidecarsLast(&reordered)
	if amountOf(name, requestsOf(&reordered)[name]) >= amountOf(name, requestsOf(spec)[name]) {
		return nil, nil
	}
	var started []v1.Container
	var beside, peak int64
	for i, c := range spec.InitContainers {
		switch amount := amountOf(name, c.Resources.Requests[name]); {
		case isSidecar(c) && amount > 0:
			started, beside = append(started, c), beside+amount
		case !isSidecar(c) && beside+amount > peak:
			sidecars, init, peak = started, &spec.InitContainers[i], beside+amount
		}
	}
	return sidecars, init
}

func sidecarsLast(spec *v1.PodSpec) {
	spec.InitContainers = append(filter(spec.InitContainers, func(c v1.Container) bool { return !isSidecar(c) }), filter(spec.InitContainers, isSidecar)...)
}

func containerNames(containers []v1.Container) (names []string) {
	for _, c := range containers {
		names = append(names, c.Name)
	}
	return names
}

func (t *trouble) portRemedies(b *engine.Blocker) []remedy {
	does := fmt.Sprintf("drop host port %d", b.Port)
	if t.pod.Spec.HostNetwork {
		does = fmt.Sprintf("turn off hostNetwork and host port %d", b.Port)
	}
	return []remedy{t.editPod(costRelax, does, "the pods cannot be reached at their node's address, so they need a Service", func(spec *v1.PodSpec) {
		spec.HostNetwork = false
		for _, c := range containersOf(spec) {
			for i := range c.Ports {
				if c.Ports[i].HostPort == b.Port {
					c.Ports[i].HostPort = 0
				}
			}
		}
	})}
}
