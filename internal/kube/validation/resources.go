package validation

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/berth-sched/berth/internal/kube"
)

func checkContainerResourceName(value string) []string {
	name := v1.ResourceName(value)
	switch problems := checkLabelKey(value); {
	case len(problems) > 0:
		return problems
	case !strings.Contains(value, "/") && !slices.Contains(kube.ComputeResources, name) && !kube.IsHugePages(name):
		return []string{"must be a standard resource for containers"}
	case !kube.IsNative(name) && !kube.IsExtended(name):
		return []string{"doesn't follow extended resource name standard"}
	}
	return nil
}

func checkPodLevelResourceName(value string) []string {
	if !podresource.IsSupportedPodLevelResource(v1.ResourceName(value)) {
		return []string{`supported values: "cpu", "hugepages-", "memory"`}
	}
	return checkLabelKey(value)
}

func (c *checker) quantity(name v1.ResourceName, quantity resource.Quantity, path *fieldPath) {
	if quantity.Sign() < 0 {
		c.invalid(path, quantity.String(), "must be greater than or equal to 0")
	}
	if slices.Contains(kube.ObjectCountQuotas, name) || kube.IsExtended(name) {
		if whole := quantity.DeepCopy(); !whole.RoundUp(0) {
			c.invalid(path, quantity.String(), "must be an integer")
		}
	}
}

func (c *checker) resourceList(list v1.ResourceList, checkName func(string) []string, path *fieldPath) {
	for _, name := range keys(list) {
		c.format(string(name), checkName, path.Key(string(name)))
		c.quantity(name, list[name], path.Key(string(name)))
	}
}

func (c *checker) requirements(resources *v1.ResourceRequirements, checkName func(string) []string, path *fieldPath) {
	c.resourceList(resources.Limits, checkName, path.Child("limits"))
	c.resourceList(resources.Requests, checkName, path.Child("requests"))
	for _, name := range keys(resources.Requests) {
		request := resources.Requests[name]
		switch limit, limited := resources.Limits[name]; {
		case !limited:
			c.require(kube.MayOvercommit(name), path.Child("limits"), "Limit must be set for non overcommitable resources")
		case !kube.MayOvercommit(name) && !request.Equal(limit):
			c.invalid(path.Child("requests"), request.String(), "must be equal to "+string(name)+" limit of "+limit.String())
		case request.Cmp(limit) > 0:
			c.invalid(path.Child("requests"), request.String(), "must be less than or equal to "+string(name)+" limit of "+limit.String())
		}
	}
	c.hugePages(resources, path)
}

func (c *checker) hugePages(resources *v1.ResourceRequirements, path *fieldPath) {
	huge, ordinary := false, false
	for _, list := range []namedList{{"limits", resources.Limits}, {"requests", resources.Requests}} {
		for _, name := range keys(list.resources) {
			ordinary = ordinary || name == v1.ResourceCPU || name == v1.ResourceMemory
			if !kube.IsHugePages(name) {
				continue
			}
			huge = true
			if quantity := list.resources[name]; !wholePages(name, quantity) {
				c.invalid(path.Child(list.name).Key(string(name)), quantity.String(), quantity.String()+" is not positive integer multiple of "+string(name))
			}
		}
	}
	if huge && !ordinary {
		c.forbidden(path, "HugePages require cpu or memory")
	}
}

func wholePages(name v1.ResourceName, quantity resource.Quantity) bool {
	size := strings.TrimPrefix(string(name), v1.ResourceHugePagesPrefix)
	// No page size has an exponent, and a long negative one would take for ever to parse.
	if strings.Contains(size, "-") {
		return false
	}
	page, err := resource.ParseQuantity(size)
	return err == nil && page.Sign() > 0 && units(name, page) <= maxRequested && page.RoundUp(0) && quantity.Value()%page.Value() == 0
}

func (c *checker) overhead(overhead v1.ResourceList, path *fieldPath) {
	c.requirements(&v1.ResourceRequirements{Limits: overhead}, checkContainerResourceName, path)
}

// podResources checks what is asked for the pod as a whole against what its containers ask.
func (c *checker) podResources(spec *v1.PodSpec, specPath *fieldPath) {
	c.overhead(spec.Overhead, specPath.Child("overhead"))
	own, path := spec.Resources, specPath.Child("resources")
	if own == nil {
		return
	}
	if spec.OS != nil && spec.OS.Name == v1.Windows {
		c.forbidden(path, "may not be set for a windows pod")
	}
	if own.Claims != nil {
		c.forbidden(path.Child("claims"), "claims may not be set for Resources at pod-level")
	}
	c.requirements(own, checkPodLevelResourceName, path)

	covers := func(kind string, own, sum v1.ResourceList) {
		for _, name := range keys(sum) {
			if have, ok := own[name]; ok && have.Cmp(sum[name]) < 0 {
				c.invalid(path.Child(kind).Key(string(name)), have.String(), "must be greater than or equal to aggregate container "+kind+" of "+amount(sum, name))
			}
		}
	}
	pod := &v1.Pod{Spec: *spec}
	covers("requests", own.Requests, podresource.AggregateContainerRequests(pod, podresource.PodResourcesOptions{}))
	hugePages := podresource.AggregateContainerLimits(pod, podresource.PodResourcesOptions{})
	maps.DeleteFunc(hugePages, func(name v1.ResourceName, _ resource.Quantity) bool { return !kube.IsHugePages(name) })
	covers("limits", own.Limits, hugePages)
	for i := range spec.Containers {
		limits := spec.Containers[i].Resources.Limits
		for _, name := range keys(limits) {
			if most, ok := own.Limits[name]; ok && most.Cmp(limits[name]) < 0 {
				c.invalid(specPath.Child("containers").Index(i).Child("resources", "limits").Key(string(name)), amount(limits, name),
					"must be less than or equal to pod limits of "+most.String())
			}
		}
	}
}
