package validation

import (
	"regexp"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
)

// The bounds in Karpenter's CustomResourceDefinition.
const (
	maxPoolWeight       = 100
	maxPoolRequirements = 100
	maxMinValues        = 50
)

var nodeClassPath = templatePath.Child("spec", "nodeClassRef")

// nodePool finds what Karpenter's CustomResourceDefinition refuses, and what would keep Karpenter from using the pool.
// It leaves alone the words of spec.disruption, which newer releases add to and berth does not read.
func (c *checker) nodePool(spec *karpenter.NodePoolSpec) {
	c.labels(spec.Template.Labels, templatePath.Child("metadata", "labels"))
	for _, key := range keys(spec.Template.Labels) {
		c.poolLabel(key, templatePath.Child("metadata", "labels").Key(key))
	}
	node, path := &spec.Template.Spec, templatePath.Child("spec")
	c.taints(node.Taints, path.Child("taints"))
	c.taints(node.StartupTaints, path.Child("startupTaints"))
	if c.require(node.Requirements != nil, path.Child("requirements"), "write [] for a pool that takes any type") &&
		c.atMost(len(node.Requirements), maxPoolRequirements, path.Child("requirements")) {
		for i := range node.Requirements {
			c.poolRequirement(&node.Requirements[i], path.Child("requirements").Index(i))
		}
	}
	if class := node.NodeClassRef; c.require(class != nil, nodeClassPath, "") {
		c.require(class.Group != "", nodeClassPath.Child("group"), "")
		c.require(class.Kind != "", nodeClassPath.Child("kind"), "")
		c.require(class.Name != "", nodeClassPath.Child("name"), "")
	}
	if spec.Weight != nil && (*spec.Weight < 1 || *spec.Weight > maxPoolWeight) {
		c.invalid(specPath.Child("weight"), *spec.Weight, "must be from 1 to "+strconv.Itoa(maxPoolWeight))
	}
	for _, name := range keys(spec.Limits) {
		if limit := spec.Limits[name]; limit.Sign() < 0 {
			c.invalid(specPath.Child("limits").Key(string(name)), limit.String(), "must be greater than or equal to 0")
		}
	}
	if spec.Replicas != nil {
		c.staticPool(spec)
	}
}

func (c *checker) staticPool(spec *karpenter.NodePoolSpec) {
	if *spec.Replicas < 0 {
		c.invalid(specPath.Child("replicas"), *spec.Replicas, "must be greater than or equal to 0")
	}
	if spec.Weight != nil {
		c.forbidden(specPath.Child("weight"), "a pool with replicas has no weight")
	}
	for _, name := range keys(spec.Limits) {
		if name != karpenter.ResourceNodes {
			c.forbidden(specPath.Child("limits").Key(string(name)), "a pool with replicas can limit only nodes")
		}
	}
}

// poolLabel refuses the labels that Karpenter or the kubelet sets on each node.
func (c *checker) poolLabel(key string, path *fieldPath) {
	domain, _, _ := strings.Cut(key, "/")
	if key == v1.LabelHostname || strings.HasSuffix(domain, karpenter.GroupName) && key != karpenter.CapacityTypeLabel {
		c.invalid(path, key, "Karpenter keeps this label for itself")
	}
}

var wholeNumber = regexp.MustCompile(`^\+?[0-9]{1,18}$`)

func (c *checker) poolRequirement(r *karpenter.Requirement, path *fieldPath) {
	c.requiredFormat(r.Key, checkLabelKey, path.Child("key"))
	c.poolLabel(r.Key, path.Child("key"))
	requiredOneOf(c, r.Operator, path.Child("operator"), v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn, v1.NodeSelectorOpExists,
		v1.NodeSelectorOpDoesNotExist, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt, karpenter.NodeSelectorOpGte, karpenter.NodeSelectorOpLte)
	values := path.Child("values")
	switch r.Operator {
	case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt, karpenter.NodeSelectorOpGte, karpenter.NodeSelectorOpLte:
		if len(r.Values) != 1 || !wholeNumber.MatchString(r.Values[0]) {
			c.invalid(values, r.Values, "must be one whole number, not below 0, when `operator` is '"+string(r.Operator)+"'")
		}
		return
	case v1.NodeSelectorOpIn:
		if c.require(len(r.Values) > 0, values, "must be specified when `operator` is 'In'") && r.MinValues != nil && *r.MinValues > len(r.Values) {
			c.invalid(path.Child("minValues"), *r.MinValues, "must not be more than the number of `values`")
		}
	}
	for i, value := range r.Values {
		c.format(value, checkLabelValue, values.Index(i))
	}
	if r.MinValues != nil && (*r.MinValues < 1 || *r.MinValues > maxMinValues) {
		c.invalid(path.Child("minValues"), *r.MinValues, "must be from 1 to "+strconv.Itoa(maxMinValues))
	}
}

func (c *checker) nodePoolUpdate(old, updated *karpenter.NodePoolSpec) {
	if (old.Replicas == nil) != (updated.Replicas == nil) {
		c.forbidden(specPath.Child("replicas"), "cannot be added to a pool, or taken from it")
	}
	if was, now := old.Template.Spec.NodeClassRef, updated.Template.Spec.NodeClassRef; was != nil && now != nil {
		c.immutable(now.Group, was.Group, nodeClassPath.Child("group"))
		c.immutable(now.Kind, was.Kind, nodeClassPath.Child("kind"))
	}
}
