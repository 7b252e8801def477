package rules

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/text/suggest"
)

// UseRelatedResource is the action that asks for what the nodes offer, such as another size of huge page or slice of a GPU.
const UseRelatedResource fix.Action = "UseRelatedResource"

// relatedResources returns what nodes offer of the same sort as a resource that none has, the likeliest first.
func relatedResources(p *problem.Problem, wanted v1.ResourceName) []string {
	offered := sets.New[string]()
	for _, node := range p.Nodes.All {
		for name, amount := range node.Status.Allocatable {
			if amount.Sign() > 0 && name != wanted && areRelated(wanted, name) {
				offered.Insert(string(name))
			}
		}
	}
	related := sets.List(offered)
	slices.SortStableFunc(related, func(a, b string) int {
		return cmp.Or(cmp.Compare(costOfUsing(wanted, a), costOfUsing(wanted, b)), cmp.Compare(sliceMemory(a), sliceMemory(b)))
	})
	return related
}

func areRelated(a, b v1.ResourceName) bool {
	if kube.IsHugePages(a) || kube.IsHugePages(b) {
		return kube.IsHugePages(a) && kube.IsHugePages(b)
	}
	vendorA, deviceA, _ := strings.Cut(string(a), "/")
	vendorB, deviceB, _ := strings.Cut(string(b), "/")
	isGPU := func(device string) bool { return strings.HasPrefix(device, "gpu") || strings.HasPrefix(device, "mig-") }
	sameSort := isGPU(deviceA) && isGPU(deviceB) || strings.HasPrefix(deviceA, deviceB) || strings.HasPrefix(deviceB, deviceA)
	sameVendor := vendorA == vendorB || strings.HasPrefix(vendorB, vendorA+".")
	return kube.IsExtended(b) && (sameVendor && sameSort || suggest.IsTypo(string(a), string(b)))
}

// sliceMemory returns the gigabytes of a MIG slice such as nvidia.com/mig-1g.10gb. Anything else counts as whole.
func sliceMemory(name string) int {
	var parts, gigabytes int
	_, device, _ := strings.Cut(name, "/")
	if _, err := fmt.Sscanf(device, "mig-%dg.%dgb", &parts, &gigabytes); err != nil {
		return math.MaxInt
	}
	return gigabytes
}

func costOfUsing(wanted v1.ResourceName, offered string) fix.Cost {
	switch {
	case sliceMemory(offered) < sliceMemory(string(wanted)):
		return fix.CostRelax
	case suggest.IsTypo(string(wanted), offered):
		return fix.CostTypo
	}
	return fix.CostTune
}

func useRelatedResources(p *problem.Problem, wanted v1.ResourceName) (candidates []fix.Candidate) {
	const mostOffered = 2
	related := relatedResources(p, wanted)
	for _, offered := range related[:min(len(related), mostOffered)] {
		cost, givesUp := costOfUsing(wanted, offered), fix.LosesNothing("if the program can use "+offered)
		if cost == fix.CostRelax {
			givesUp = fix.Loses("the program must fit into a slice of a GPU with %d GB of memory", sliceMemory(offered))
		}
		candidates = append(candidates, fix.EditPod(p, UseRelatedResource.On(string(wanted), offered), cost,
			fmt.Sprintf("ask for %s in place of %s", offered, wanted), givesUp, func(spec *v1.PodSpec) { renameResource(spec, wanted, v1.ResourceName(offered)) }))
	}
	return candidates
}

// renameResource rounds an amount of huge pages up to whole pages of the new size.
func renameResource(spec *v1.PodSpec, from, to v1.ResourceName) {
	unit := int64(1)
	if page, err := resource.ParseQuantity(strings.TrimPrefix(string(to), v1.ResourceHugePagesPrefix)); err == nil {
		unit = max(page.Value(), 1)
	}
	for c := range kube.Containers(spec) {
		for _, list := range []v1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
			if amount, has := list[from]; has {
				delete(list, from)
				list[to] = *podspec.Quantity(to, (amount.Value()+unit-1)/unit*unit+list.Name(to, "").Value())
			}
		}
	}
	medium := func(name v1.ResourceName) v1.StorageMedium {
		return v1.StorageMediumHugePagesPrefix + v1.StorageMedium(strings.TrimPrefix(string(name), v1.ResourceHugePagesPrefix))
	}
	for _, volume := range spec.Volumes {
		if dir := volume.EmptyDir; dir != nil && dir.Medium == medium(from) {
			dir.Medium = medium(to)
		}
	}
}

// idleDevices points at a node that lists a device with a count of 0, and offers nothing like it.
func idleDevices(p *problem.Problem, name v1.ResourceName) []string {
	for _, node := range p.Nodes.All {
		if amount, listed := node.Status.Allocatable[name]; listed && amount.IsZero() && kube.IsExtended(name) && len(relatedResources(p, name)) == 0 {
			return []string{fmt.Sprintf("node %s lists %s with a count of 0, as happens when its device plugin is not running", p.Nodes.Short(node.Name), name)}
		}
	}
	return nil
}
