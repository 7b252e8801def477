package validation

import (
	"bytes"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-sched/berth/internal/kube"
)

func (c *checker) deviceClass(spec *resourcev1.DeviceClassSpec) {
	c.deviceSelectors(spec.Selectors, specPath.Child("selectors"))
	c.atMost(len(spec.Config), resourcev1.DeviceConfigMaxSize, specPath.Child("config"))
	for i, config := range spec.Config {
		c.opaqueConfig(config.Opaque, specPath.Child("config").Index(i).Child("opaque"))
	}
	if name := spec.ExtendedResourceName; name != nil && (!kube.IsExtended(v1.ResourceName(*name)) || !isLabelKey(*name)) {
		c.invalid(specPath.Child("extendedResourceName"), *name, "must be a valid extended resource name")
	}
}

func (c *checker) resourceClaimTemplate(spec *resourcev1.ResourceClaimTemplateSpec) {
	path := specPath.Child("metadata")
	c.labels(spec.Labels, path.Child("labels"))
	c.annotations(spec.Annotations, path.Child("annotations"))
	for _, member := range [][2]string{{"name", spec.Name}, {"generateName", spec.GenerateName}, {"namespace", spec.Namespace}} {
		if member[1] != "" {
			c.forbidden(path.Child(member[0]), "cannot be set")
		}
	}
	c.deviceClaim(&spec.Spec.Devices, specPath.Child("spec", "devices"))
}

func (c *checker) deviceClaim(claim *resourcev1.DeviceClaim, path *fieldPath) {
	if !c.atMost(len(claim.Requests), resourcev1.DeviceRequestsMaxSize, path.Child("requests")) {
		return
	}
	names := sets.New[string]()
	for i := range claim.Requests {
		c.deviceRequest(&claim.Requests[i], names, path.Child("requests").Index(i))
	}
	c.atMost(len(claim.Constraints), resourcev1.DeviceConstraintsMaxSize, path.Child("constraints"))
	for i, constraint := range claim.Constraints {
		at := path.Child("constraints").Index(i)
		c.requestNames(constraint.Requests, names, at.Child("requests"))
		switch {
		case constraint.MatchAttribute != nil:
			c.fullyQualifiedName(string(*constraint.MatchAttribute), at.Child("matchAttribute"))
		case constraint.DistinctAttribute != nil:
			c.fullyQualifiedName(string(*constraint.DistinctAttribute), at.Child("distinctAttribute"))
		default:
			c.require(false, at.Child("matchAttribute"), "")
		}
	}
	c.atMost(len(claim.Config), resourcev1.DeviceConfigMaxSize, path.Child("config"))
	for i, config := range claim.Config {
		c.requestNames(config.Requests, names, path.Child("config").Index(i).Child("requests"))
		c.opaqueConfig(config.Opaque, path.Child("config").Index(i).Child("opaque"))
	}
}

// deviceRequest adds the names by which the request and its alternatives can be referred to.
func (c *checker) deviceRequest(request *resourcev1.DeviceRequest, names sets.Set[string], path *fieldPath) {
	const oneForm = "exactly one of `exactly` or `firstAvailable` is required"
	c.requiredFormat(request.Name, checkDNSLabel, path.Child("name"))
	c.unique(names, request.Name, path)
	switch exactly, alternatives := request.Exactly, request.FirstAvailable; {
	case exactly != nil && len(alternatives) > 0:
		c.invalid(path, field.OmitValueType{}, oneForm+", but multiple fields are set")
	case exactly != nil:
		c.wantedDevices(&resourcev1.DeviceSubRequest{
			DeviceClassName: exactly.DeviceClassName, Selectors: exactly.Selectors,
			AllocationMode: exactly.AllocationMode, Count: exactly.Count, Tolerations: exactly.Tolerations,
		}, path.Child("exactly"))
	case c.require(len(alternatives) > 0, path, oneForm) && c.atMost(len(alternatives), resourcev1.FirstAvailableDeviceRequestMaxSize, path.Child("firstAvailable")):
		for i := range alternatives {
			at := path.Child("firstAvailable").Index(i)
			c.requiredFormat(alternatives[i].Name, checkDNSLabel, at.Child("name"))
			c.unique(names, request.Name+"/"+alternatives[i].Name, at)
			c.wantedDevices(&alternatives[i], at)
		}
	}
}

// wantedDevices checks what an exact request and an alternative have in common.
func (c *checker) wantedDevices(request *resourcev1.DeviceSubRequest, path *fieldPath) {
	c.requiredFormat(request.DeviceClassName, checkDNSSubdomain, path.Child("deviceClassName"))
	c.deviceSelectors(request.Selectors, path.Child("selectors"))
	switch mode := request.AllocationMode; {
	case mode == resourcev1.DeviceAllocationModeAll && request.Count != 0:
		c.invalid(path.Child("count"), request.Count, fmt.Sprintf("must not be specified when allocationMode is '%s'", mode))
	case mode == resourcev1.DeviceAllocationModeExactCount && request.Count <= 0:
		c.invalid(path.Child("count"), request.Count, "must be greater than zero")
	default:
		oneOf(c, mode, path.Child("allocationMode"), resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount)
	}
	for i, toleration := range request.Tolerations {
		at := path.Child("tolerations").Index(i)
		c.optionalFormat(toleration.Key, checkLabelKey, at.Child("key"))
		oneOf(c, toleration.Operator, at.Child("operator"), resourcev1.DeviceTolerationOpEqual, resourcev1.DeviceTolerationOpExists)
		if toleration.Operator == resourcev1.DeviceTolerationOpExists && toleration.Value != "" {
			c.invalid(at.Child("value"), toleration.Value, "must be empty for operator `Exists`")
		} else {
			c.format(toleration.Value, checkLabelValue, at.Child("value"))
		}
		if toleration.Effect != "" {
			oneOf(c, toleration.Effect, at.Child("effect"), deviceTaintEffects...)
		}
	}
}

func (c *checker) requestNames(named []string, known sets.Set[string], path *fieldPath) {
	seen := sets.New[string]()
	for i, name := range named {
		c.unique(seen, name, path.Index(i))
		if !known.Has(name) {
			c.invalid(path.Index(i), name, "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'")
		}
	}
}

func (c *checker) fullyQualifiedName(name string, path *fieldPath) {
	if c.qualifiedName(name, path); !strings.Contains(name, "/") {
		c.invalid(path, name, "a fully qualified name must be a domain and a name separated by a slash")
	}
}

func (c *checker) opaqueConfig(config *resourcev1.OpaqueDeviceConfiguration, path *fieldPath) {
	if !c.require(config != nil, path, "") {
		return
	}
	c.driverName(config.Driver, path.Child("driver"))
	if raw := bytes.TrimSpace(config.Parameters.Raw); c.require(len(raw) > 0, path.Child("parameters"), "") && raw[0] != '{' {
		c.invalid(path.Child("parameters"), field.OmitValueType{}, "must be a valid JSON object")
	}
}

// claimWithoutSharing is selectorsWithoutSharing for all of a claim's requests.
func (c *checker) claimWithoutSharing(claim *resourcev1.DeviceClaim, path *fieldPath) {
	for i, request := range claim.Requests {
		at := path.Child("requests").Index(i)
		if request.Exactly != nil {
			c.selectorsWithoutSharing(request.Exactly.Selectors, at.Child("exactly", "selectors"))
		}
		for j := range request.FirstAvailable {
			c.selectorsWithoutSharing(request.FirstAvailable[j].Selectors, at.Child("firstAvailable").Index(j).Child("selectors"))
		}
	}
}
