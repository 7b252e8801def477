package validation

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube"
)

// A namedList is a resource list with the name of its field.
type namedList struct {
	name      string
	resources v1.ResourceList
}

// limitLists has a limit's four bounds in rising order, and then its ratio.
func limitLists(item *v1.LimitRangeItem) []namedList {
	return []namedList{
		{"min", item.Min}, {"defaultRequest", item.DefaultRequest}, {"default", item.Default}, {"max", item.Max},
		{"maxLimitRequestRatio", item.MaxLimitRequestRatio},
	}
}

func (c *checker) limitRange(limitRange *v1.LimitRange) {
	types := sets.New[string]()
	for i := range limitRange.Spec.Limits {
		item, path := &limitRange.Spec.Limits[i], specPath.Child("limits").Index(i)
		c.format(string(item.Type), checkLabelKey, path.Child("type"))
		if !strings.Contains(string(item.Type), "/") {
			oneOf(c, item.Type, path.Child("type"), v1.LimitTypeContainer, v1.LimitTypePod, v1.LimitTypePersistentVolumeClaim)
		}
		c.unique(types, string(item.Type), path.Child("type"))
		checkName := checkContainerResourceName
		if item.Type != v1.LimitTypeContainer && item.Type != v1.LimitTypePod {
			checkName = checkResourceName
		}
		for _, list := range limitLists(item) {
			for _, name := range keys(list.resources) {
				c.format(string(name), checkName, path.Child(list.name).Key(string(name)))
			}
			if item.Type == v1.LimitTypePod && len(list.resources) > 0 && strings.HasPrefix(list.name, "default") {
				c.forbidden(path.Child(list.name), "may not be specified when `type` is 'Pod'")
			}
		}
		if item.Type == v1.LimitTypePersistentVolumeClaim {
			_, least := item.Min[v1.ResourceStorage]
			_, most := item.Max[v1.ResourceStorage]
			c.require(least || most, path, "either minimum or maximum storage value is required, but neither was provided")
		}
		c.limitOrder(item, path)
		c.limitRatios(item, path.Child("maxLimitRequestRatio"))
	}
}

func (c *checker) limitOrder(item *v1.LimitRangeItem, path *fieldPath) {
	bounds := limitLists(item)[:4]
	for i, low := range bounds {
		for _, name := range keys(low.resources) {
			for _, high := range bounds[i+1:] {
				if most, ok := high.resources[name]; ok && most.Cmp(low.resources[name]) < 0 {
					c.invalid(path.Child(low.name).Key(string(name)), amount(low.resources, name),
						fmt.Sprintf("%s value %s is greater than %s value %s", low.name, amount(low.resources, name), high.name, &most))
				}
			}
		}
	}
	for _, name := range keys(item.DefaultRequest) {
		if limit, ok := item.Default[name]; ok && !kube.MayOvercommit(name) && !limit.Equal(item.DefaultRequest[name]) {
			c.invalid(path.Child("defaultRequest").Key(string(name)), amount(item.DefaultRequest, name),
				fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", &limit, amount(item.DefaultRequest, name), name))
		}
	}
}

func (c *checker) limitRatios(item *v1.LimitRangeItem, path *fieldPath) {
	for _, name := range keys(item.MaxLimitRequestRatio) {
		ratio := item.MaxLimitRequestRatio[name]
		least, hasMin := item.Min[name]
		most, hasMax := item.Max[name]
		if ratio.CmpInt64(1) < 0 {
			c.invalid(path.Key(string(name)), ratio.String(), fmt.Sprintf("ratio %s is less than 1", &ratio))
		}
		if widest := kube.Thousandths(most) / kube.Thousandths(least); hasMin && hasMax && kube.Thousandths(ratio) > widest*1000 {
			c.invalid(path.Key(string(name)), ratio.String(), fmt.Sprintf("ratio %s is greater than max/min = %f", &ratio, widest))
		}
	}
}

// isComputeQuota reports whether name is a plain quota on what containers ask for, such as limits.cpu.
func isComputeQuota(name v1.ResourceName) bool {
	for _, prefix := range []string{"", "requests.", "limits."} {
		if rest, ok := strings.CutPrefix(string(name), prefix); ok && slices.Contains(kube.ComputeResources, v1.ResourceName(rest)) {
			return true
		}
	}
	return false
}

func isStandardQuota(name v1.ResourceName) bool {
	return isComputeQuota(name) || slices.Contains(kube.ObjectCountQuotas, name) || name == v1.ResourceRequestsStorage ||
		kube.IsHugePages(name) || strings.HasPrefix(string(name), v1.ResourceRequestsHugePagesPrefix)
}

func checkResourceName(value string) []string {
	if name := v1.ResourceName(value); !strings.Contains(value, "/") && !isStandardQuota(name) && name != v1.ResourceStorage {
		return []string{"must be a standard resource type or fully qualified"}
	}
	return checkLabelKey(value)
}

func checkQuotaResourceName(value string) []string {
	if !strings.Contains(value, "/") && !isStandardQuota(v1.ResourceName(value)) {
		return []string{"must be a standard resource for quota"}
	}
	return checkLabelKey(value)
}

func (c *checker) quota(spec *v1.ResourceQuotaSpec) {
	c.resourceList(spec.Hard, checkQuotaResourceName, specPath.Child("hard"))
	c.scopes(spec.Scopes, spec.Hard, specPath.Child("scopes"))
	if spec.ScopeSelector == nil {
		return
	}
	path := specPath.Child("scopeSelector", "matchExpressions")
	var scopes []v1.ResourceQuotaScope
	for i, requirement := range spec.ScopeSelector.MatchExpressions {
		scopes = append(scopes, requirement.ScopeName)
		at := path.Index(i)
		if requirement.ScopeName == v1.ResourceQuotaScopePriorityClass || requirement.ScopeName == v1.ResourceQuotaScopeVolumeAttributesClass {
			oneOf(c, requirement.Operator, at.Child("operator"), v1.ScopeSelectorOpIn, v1.ScopeSelectorOpNotIn, v1.ScopeSelectorOpExists, v1.ScopeSelectorOpDoesNotExist)
		} else {
			oneOf(c, requirement.Operator, at.Child("operator"), v1.ScopeSelectorOpExists)
		}
		if requirement.Operator == v1.ScopeSelectorOpIn || requirement.Operator == v1.ScopeSelectorOpNotIn {
			c.require(len(requirement.Values) > 0, at.Child("values"), "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
		} else if len(requirement.Values) > 0 {
			c.invalid(at.Child("values"), requirement.Values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector")
		}
	}
	c.scopes(scopes, spec.Hard, path)
}

func (c *checker) scopes(scopes []v1.ResourceQuotaScope, hard v1.ResourceList, path *fieldPath) {
	for _, scope := range scopes {
		oneOf(c, scope, path, v1.ResourceQuotaScopeTerminating, v1.ResourceQuotaScopeNotTerminating,
			v1.ResourceQuotaScopeBestEffort, v1.ResourceQuotaScopeNotBestEffort, v1.ResourceQuotaScopePriorityClass,
			v1.ResourceQuotaScopeCrossNamespacePodAffinity, v1.ResourceQuotaScopeVolumeAttributesClass)
		for _, name := range keys(hard) {
			if isStandardQuota(name) && !scopeCovers(scope, name) {
				c.invalid(path, scope, "unsupported scope applied to resource "+string(name))
			}
		}
	}
	if has := sets.New(scopes...); has.HasAll(v1.ResourceQuotaScopeBestEffort, v1.ResourceQuotaScopeNotBestEffort) ||
		has.HasAll(v1.ResourceQuotaScopeTerminating, v1.ResourceQuotaScopeNotTerminating) {
		c.invalid(path, scopes, "conflicting scopes")
	}
}

func scopeCovers(scope v1.ResourceQuotaScope, name v1.ResourceName) bool {
	switch scope {
	case v1.ResourceQuotaScopeBestEffort:
		return name == v1.ResourcePods
	case v1.ResourceQuotaScopeVolumeAttributesClass:
		return name == v1.ResourcePersistentVolumeClaims || name == v1.ResourceRequestsStorage
	}
	return name == v1.ResourcePods || slices.Contains(kube.CPUAndMemoryQuotas, name)
}
