package validation

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"
)

var deviceTaintEffects = []resourcev1.DeviceTaintEffect{
	resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNone,
}

func (c *checker) resourceSlice(spec *resourcev1.ResourceSliceSpec) {
	c.driverName(spec.Driver, specPath.Child("driver"))
	c.poolName(spec.Pool.Name, specPath.Child("pool", "name"))
	if spec.Pool.ResourceSliceCount <= 0 {
		c.invalid(specPath.Child("pool", "resourceSliceCount"), spec.Pool.ResourceSliceCount, "must be greater than zero")
	}
	if spec.Pool.Generation < 0 {
		c.invalid(specPath.Child("pool", "generation"), spec.Pool.Generation, "must be greater than or equal to zero")
	}
	ways := c.nodeSelection(spec.NodeName, spec.NodeSelector, spec.AllNodes, specPath) + c.trueOrUnset(spec.PerDeviceNodeSelection, specPath.Child("perDeviceNodeSelection"))
	c.exactlyOne(ways, specPath, "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required")
	if spec.NodeSelector != nil && len(spec.NodeSelector.NodeSelectorTerms) > 1 {
		c.invalid(specPath.Child("nodeSelector", "nodeSelectorTerms"), field.OmitValueType{}, "must have exactly one node selector term")
	}
	if spec.SharedCounters != nil && spec.Devices != nil {
		c.invalid(specPath, field.OmitValueType{}, "only one of `sharedCounters` or `devices` is allowed")
	}

	most := resourcev1.ResourceSliceMaxDevices
	if slices.ContainsFunc(spec.Devices, func(d resourcev1.Device) bool { return len(d.Taints)+len(d.ConsumesCounters) > 0 }) {
		most = resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	c.atMost(len(spec.Devices), most, specPath.Child("devices"))
	names := sets.New[string]()
	for i := range spec.Devices {
		c.unique(names, spec.Devices[i].Name, specPath.Child("devices").Index(i))
		c.device(&spec.Devices[i], ptr.Deref(spec.PerDeviceNodeSelection, false), specPath.Child("devices").Index(i))
	}
	c.atMost(len(spec.SharedCounters), resourcev1.ResourceSliceMaxCounterSets, specPath.Child("sharedCounters"))
	names.Clear()
	for i, set := range spec.SharedCounters {
		c.counterSet("name", set.Name, set.Counters, names, specPath.Child("sharedCounters").Index(i))
	}
}

func (c *checker) poolName(name string, path *fieldPath) {
	if c.require(name != "", path, "") && c.noLongerThan(name, resourcev1.PoolNameMaxLength, path) {
		for part := range strings.SplitSeq(name, "/") {
			c.format(part, checkDNSSubdomain, path)
		}
	}
}

// nodeSelection returns in how many ways a slice or a device names its nodes.
func (c *checker) nodeSelection(name *string, selector *v1.NodeSelector, all *bool, path *fieldPath) (ways int) {
	if name != nil {
		ways++
		c.format(*name, checkDNSSubdomain, path.Child("nodeName"))
	}
	if selector != nil {
		ways++
		c.nodeSelector(selector, path.Child("nodeSelector"))
	}
	return ways + c.trueOrUnset(all, path.Child("allNodes"))
}

// trueOrUnset returns 1 for true.
func (c *checker) trueOrUnset(value *bool, path *fieldPath) int {
	switch {
	case value == nil:
	case *value:
		return 1
	default:
		c.invalid(path, false, "must be either unset or set to true")
	}
	return 0
}

func (c *checker) exactlyOne(set int, path *fieldPath, rule string) {
	if c.require(set > 0, path, rule) && set > 1 {
		c.invalid(path, field.OmitValueType{}, rule+", but multiple fields are set")
	}
}

func (c *checker) device(device *resourcev1.Device, selectsNodes bool, path *fieldPath) {
	c.requiredFormat(device.Name, checkDNSLabel, path.Child("name"))
	if count, most := len(device.Attributes)+len(device.Capacity), resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice; count > most {
		c.invalid(path, count, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", most))
	}
	for _, name := range keys(device.Attributes) {
		c.qualifiedName(string(name), path.Child("attributes"))
		c.attribute(device.Attributes[name], path.Child("attributes").Key(string(name)))
	}
	for _, name := range keys(device.Capacity) {
		c.qualifiedName(string(name), path.Child("capacity"))
		switch capacity, at := device.Capacity[name], path.Child("capacity").Key(string(name)).Child("requestPolicy"); {
		case capacity.RequestPolicy == nil:
		case ptr.Deref(device.AllowMultipleAllocations, false):
			c.requestPolicy(capacity.RequestPolicy, capacity.Value, at)
		default:
			c.forbidden(at, "allowMultipleAllocations must be true")
		}
	}
	c.atMost(len(device.Taints), resourcev1.DeviceTaintsMaxLength, path.Child("taints"))
	for i, taint := range device.Taints {
		c.deviceTaint(taint, path.Child("taints").Index(i))
	}
	c.atMost(len(device.ConsumesCounters), resourcev1.ResourceSliceMaxDeviceCounterConsumptionsPerDevice, path.Child("consumesCounters"))
	consumed := sets.New[string]()
	for i, consumption := range device.ConsumesCounters {
		c.counterSet("counterSet", consumption.CounterSet, consumption.Counters, consumed, path.Child("consumesCounters").Index(i))
	}
	if ways := c.nodeSelection(device.NodeName, device.NodeSelector, device.AllNodes, path); selectsNodes {
		c.exactlyOne(ways, path, "exactly one of `nodeName`, `nodeSelector`, or `allNodes` is required when `perDeviceNodeSelection` is set to true in the ResourceSlice spec")
	} else if ways > 0 {
		c.invalid(path, field.OmitValueType{}, "`nodeName`, `nodeSelector` and `allNodes` can only be set if `perDeviceNodeSelection` is set to true in the ResourceSlice spec")
	}
	c.bindingConditions(device, path)
}

// qualifiedName checks the name of an attribute or a capacity, which may have a domain.
func (c *checker) qualifiedName(name string, path *fieldPath) {
	if domain, rest, found := strings.Cut(name, "/"); found {
		c.driverName(domain, path)
		name = rest
	}
	c.noLongerThan(name, resourcev1.DeviceMaxIDLength, path)
	c.format(name, checkCIdentifier, path)
}

var checkCIdentifier = unless(func(name string) bool {
	return name != "" && !strings.Contains(digits, name[:1]) && strings.Trim(name, digits+lowercase+uppercase+"_") == ""
}, content.IsCIdentifier)

func (c *checker) attribute(a resourcev1.DeviceAttribute, path *fieldPath) {
	values := 0
	for _, set := range [...]bool{
		a.IntValue != nil, a.BoolValue != nil, a.StringValue != nil, a.VersionValue != nil,
		a.IntValues != nil, a.BoolValues != nil, a.StringValues != nil, a.VersionValues != nil,
	} {
		if set {
			values++
		}
	}
	if values != 1 {
		c.invalid(path, field.OmitValueType{}, "exactly one value must be specified")
	}
	c.noLongerThan(ptr.Deref(a.StringValue, ""), resourcev1.DeviceAttributeMaxValueLength, path.Child("string"))
	if text := a.VersionValue; text != nil && c.noLongerThan(*text, resourcev1.DeviceAttributeMaxValueLength, path.Child("version")) {
		// The parser also takes a leading "v", which the API server does not.
		if _, err := version.ParseSemantic(*text); err != nil || !strings.Contains(digits, (*text)[:1]) {
			c.invalid(path.Child("version"), *text, "must be a string compatible with semver.org spec 2.0.0")
		}
	}
}

// counterSet checks a slice's set of counters, or what a device takes from one. nameField holds the set's name.
func (c *checker) counterSet(nameField, name string, counters map[string]resourcev1.Counter, seen sets.Set[string], path *fieldPath) {
	c.requiredFormat(name, checkDNSLabel, path.Child(nameField))
	c.unique(seen, name, path)
	c.require(len(counters) > 0, path.Child("counters"), "")
	c.atMost(len(counters), resourcev1.ResourceSliceMaxCountersPerCounterSet, path.Child("counters"))
	for _, counter := range keys(counters) {
		c.format(counter, checkDNSLabel, path.Child("counters"))
	}
}

func (c *checker) bindingConditions(device *resourcev1.Device, path *fieldPath) {
	if len(device.BindingConditions)+len(device.BindingFailureConditions) == 0 {
		return
	}
	seen := sets.New[string]()
	check := func(conditions []string, own, other string) {
		if len(conditions) == 0 {
			c.invalid(path.Child(own), field.OmitValueType{}, own+" are required to use "+other)
		}
		c.atMost(len(conditions), resourcev1.BindingConditionsMaxSize, path.Child(own))
		for i, condition := range conditions {
			c.format(condition, checkLabelKey, path.Child(own).Index(i))
			c.unique(seen, condition, path.Child(own).Index(i))
		}
	}
	check(device.BindingConditions, "bindingConditions", "bindingFailureConditions")
	check(device.BindingFailureConditions, "bindingFailureConditions", "bindingConditions")
}

func (c *checker) requestPolicy(policy *resourcev1.CapacityRequestPolicy, capacity resource.Quantity, path *fieldPath) {
	switch values := policy.ValidValues; {
	case len(values) > 0 && policy.ValidRange != nil:
		c.forbidden(path, `exactly one policy can be specified, cannot specify "validValues" and "validRange" at the same time`)
	case len(values) > 0 && c.require(policy.Default != nil, path.Child("default"), "required when validValues is defined"):
		path = path.Child("validValues")
		for i := range values {
			if i > 0 && values[i].Cmp(values[i-1]) <= 0 {
				c.invalid(path.Index(i), values[i].String(), "values must be sorted in ascending order")
			}
			c.notAbove(&values[i], &capacity, "option is larger than capacity value", path.Index(i))
		}
		if !slices.ContainsFunc(values, policy.Default.Equal) {
			c.invalid(path, policy.Default.String(), "default value is not valid according to the requestPolicy")
		}
	case policy.ValidRange != nil && c.require(policy.Default != nil, path.Child("default"), "required when validRange is defined"):
		c.requestRange(policy.ValidRange, policy.Default, &capacity, path.Child("validRange"))
	}
}

func (c *checker) requestRange(r *resourcev1.CapacityRequestPolicyRange, usual, capacity *resource.Quantity, path *fieldPath) {
	if !c.require(r.Min != nil, path.Child("min"), "required when validRange is defined") {
		return
	}
	c.notAbove(r.Min, capacity, "min is larger than capacity value", path.Child("min"))
	c.notAbove(r.Min, r.Max, "min is larger than max", path.Child("max"))
	c.notAbove(r.Max, capacity, "max is larger than capacity value", path.Child("max"))
	c.notAbove(usual, r.Max, "default is more than max", path.Child("default"))
	if usual.Cmp(*r.Min) < 0 {
		c.invalid(path.Child("default"), usual.String(), "default is less than min: "+r.Min.String())
	}
	if r.Step == nil {
		return
	}
	if r.Step.Sign() <= 0 {
		c.invalid(path.Child("step"), r.Step.String(), "must be greater than zero")
		return
	}
	second := r.Min.DeepCopy()
	second.Add(*r.Step)
	c.notAbove(&second, capacity, "one step is larger than capacity value", path.Child("step"))
	for _, value := range []*resource.Quantity{usual, r.Max} {
		if value != nil && !isOnStep(*value, *r.Min, *r.Step) {
			c.invalid(path.Child("step"), value.String(), fmt.Sprintf("value is not a multiple of a given step (%s) from (%s)", r.Step, r.Min))
		}
	}
}

func isOnStep(value, start, step resource.Quantity) bool {
	scale := resource.Milli
	if units("", value) > float64(resource.MaxMilliValue) || units("", step) > float64(resource.MaxMilliValue) {
		scale = 0
	}
	size := step.ScaledValue(scale)
	return size > 0 && (value.ScaledValue(scale)-start.ScaledValue(scale))%size == 0
}

// notAbove passes if either is nil.
func (c *checker) notAbove(value, limit *resource.Quantity, why string, path *fieldPath) {
	if value != nil && limit != nil && value.Cmp(*limit) > 0 {
		c.invalid(path, value.String(), why+": "+limit.String())
	}
}

func (c *checker) deviceTaint(taint resourcev1.DeviceTaint, path *fieldPath) {
	c.requiredFormat(taint.Key, checkLabelKey, path.Child("key"))
	c.format(taint.Value, checkLabelValue, path.Child("value"))
	requiredOneOf(c, taint.Effect, path.Child("effect"), deviceTaintEffects...)
}

func (c *checker) deviceTaintRule(spec *resourcev1.DeviceTaintRuleSpec) {
	c.deviceTaint(spec.Taint, specPath.Child("taint"))
	selector, path := ptr.Deref(spec.DeviceSelector, resourcev1.DeviceTaintSelector{}), specPath.Child("deviceSelector")
	if selector.Driver != nil {
		c.driverName(*selector.Driver, path.Child("driver"))
	}
	if selector.Pool != nil {
		c.poolName(*selector.Pool, path.Child("pool"))
	}
	if selector.Device != nil {
		c.format(*selector.Device, checkDNSLabel, path.Child("device"))
	}
}
