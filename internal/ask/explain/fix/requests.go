package fix

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
)

// LowerRequest is the action of LowerRequests.
const LowerRequest Action = "LowerRequest"

// LowerRequests proposes to lower a pod's request for a resource, if it can be lowered. The strengths
// go down from ceiling in even steps, and include the amount that is likeliest to fit.
func LowerRequests(p *problem.Problem, admitted *v1.PodSpec, name v1.ResourceName, ceiling, likeliest int64) []Candidate {
	const steps = 20
	needs := podspec.Amount(name, podspec.Requests(admitted)[name])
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
	target, mildest := p.Target(), cuts[0].cost()
	guaranteed := (name == v1.ResourceCPU || name == v1.ResourceMemory) && isGuaranteed(admitted)
	return []Candidate{{ID: LowerRequest.On(string(name)), Cost: mildest, Strongest: len(cuts) - 1, At: func(strength int) Change {
		c := cuts[strength]
		change := EditSpec(target, c.describe(), c.loss(), c.apply)
		change.Extra = c.cost() - mildest
		if guaranteed {
			change.GivesUp.Clause += "; the Guaranteed QoS class, unless you lower the limit too"
		}
		return change
	}}}
}

func isGuaranteed(spec *v1.PodSpec) bool {
	for c := range kube.Containers(spec) {
		for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
			limit, limited := c.Resources.Limits[name]
			if request, stated := c.Resources.Requests[name]; !limited || stated && !request.Equal(limit) {
				return false
			}
		}
	}
	return true
}

// A cut caps the requests of a pod's containers for one resource, so that the largest are lowered first.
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
			return podspec.Amount(name, requests[name]) > limit
		}
		for container := range kube.Containers(admitted) {
			if note(container.Resources.Requests) {
				c.containers = append(c.containers, container.Name)
			}
		}
		c.podLevel = admitted.Resources != nil && note(admitted.Resources.Requests)
		return c
	}
	unit := roundingUnit(name, total)
	// Each probe copies only the fields that bear on the pod's request.
	skeleton := v1.PodSpec{Overhead: admitted.Overhead}
	outline := func(containers []v1.Container) (outlines []v1.Container) {
		for _, c := range containers {
			outlines = append(outlines, v1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: *c.Resources.DeepCopy()})
		}
		return outlines
	}
	units := sort.Search(int(total/unit), func(i int) bool {
		skeleton.InitContainers, skeleton.Containers, skeleton.Resources = outline(admitted.InitContainers), outline(admitted.Containers), admitted.Resources.DeepCopy()
		at(int64(i+1) * unit).apply(&skeleton)
		return podspec.Amount(name, podspec.Requests(&skeleton)[name]) > total
	})
	return at(int64(units) * unit), units > 0
}

// roundingUnit is the step in which people would write an amount of about this size.
func roundingUnit(name v1.ResourceName, size int64) int64 {
	const mebibyte = 1 << 20
	switch {
	case name == v1.ResourceCPU && size >= 1000:
		return 100
	case name == v1.ResourceCPU:
		return 10
	case kube.IsExtended(name):
		return 1
	case size >= 4096*mebibyte:
		return 256 * mebibyte
	case size >= 256*mebibyte:
		return 16 * mebibyte
	}
	return 2 * mebibyte
}

func (c cut) apply(spec *v1.PodSpec) {
	set := func(r *v1.ResourceRequirements) {
		if r.Requests == nil {
			r.Requests = v1.ResourceList{}
		}
		r.Requests[c.name] = *podspec.Quantity(c.name, c.cap)
		// These cannot be overcommitted, so their limit must equal the request.
		if _, limited := r.Limits[c.name]; limited && (kube.IsExtended(c.name) || kube.IsHugePages(c.name)) {
			r.Limits[c.name] = r.Requests[c.name]
		}
	}
	for container := range kube.Containers(spec) {
		if slices.Contains(c.containers, container.Name) {
			set(&container.Resources)
		}
	}
	if c.podLevel && spec.Resources != nil {
		set(spec.Resources)
	}
}

func (c cut) describe() string {
	whose := phrase.Agree(len(c.containers), "container ", "containers ") + phrase.Some(c.containers)
	if c.podLevel {
		whose = "the pod"
	}
	return fmt.Sprintf("lower the %s request of %s from %s to %s", c.name, whose, &c.from, podspec.Quantity(c.name, c.cap))
}

// share returns by how many hundredths the largest request is cut.
func (c cut) share() int64 {
	from := podspec.Amount(c.name, c.from)
	return int64(math.Round(100 * float64(from-c.cap) / float64(from)))
}

// cost is that of a new node for about a quarter of the cpu, and a fifth of what a program cannot do without.
// To cut a count of devices is never a trim.
func (c cut) cost() Cost {
	const least, forAllCPU, forAll Cost = CostTune - 5, 60, 75
	switch {
	case c.name == v1.ResourceCPU:
		return least + forAllCPU.ByShare(c.share(), 100)
	case kube.IsExtended(c.name):
		return CostRelax + CostRelax.ByShare(c.share(), 100)
	}
	return least + forAll.ByShare(c.share(), 100)
}

func (c cut) loss() Loss {
	share := fmt.Sprintf("%d%%", min(max(c.share(), 1), 99))
	switch c.name {
	case v1.ResourceCPU:
		return Loses("%s of the cpu that the pods can count on when their node is busy", share)
	case v1.ResourceMemory, v1.ResourceEphemeralStorage:
		return Loses("%s of the %s request, and a pod that uses more than it requests is among the first to be evicted", share, c.name)
	}
	return Loses("the pods must make do with %s less %s", share, c.name)
}
