package validation

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

// placement checks the fields of a pod that say where it may go, and when.
func (c *checker) placement(spec *v1.PodSpec, path *fieldPath) {
	c.labels(spec.NodeSelector, path.Child("nodeSelector"))
	c.optionalFormat(spec.NodeName, checkDNSSubdomain, path.Child("nodeName"))
	c.optionalFormat(spec.PriorityClassName, checkDNSSubdomain, path.Child("priorityClassName"))
	optionalOneOf(c, spec.PreemptionPolicy, path.Child("preemptionPolicy"), v1.PreemptLowerPriority, v1.PreemptNever)
	if spec.RuntimeClassName != nil {
		c.format(*spec.RuntimeClassName, checkDNSSubdomain, path.Child("runtimeClassName"))
	}
	gates := sets.New[string]()
	for i, gate := range spec.SchedulingGates {
		c.format(gate.Name, checkLabelKey, path.Child("schedulingGates").Index(i))
		c.unique(gates, gate.Name, path.Child("schedulingGates").Index(i))
	}
	c.tolerations(spec.Tolerations, path.Child("tolerations"))
	c.spread(spec.TopologySpreadConstraints, path.Child("topologySpreadConstraints"))
	if spec.Affinity == nil {
		return
	}
	path = path.Child("affinity")
	if a := spec.Affinity.NodeAffinity; a != nil {
		c.nodeAffinity(a, path.Child("nodeAffinity"))
	}
	if a := spec.Affinity.PodAffinity; a != nil {
		c.podAffinity(a, path.Child("podAffinity"))
	}
	if a := spec.Affinity.PodAntiAffinity; a != nil {
		c.podAffinity((*v1.PodAffinity)(a), path.Child("podAntiAffinity"))
	}
}

func (c *checker) tolerations(tolerations []v1.Toleration, path *fieldPath) {
	for i, toleration := range tolerations {
		at := path.Index(i)
		c.optionalFormat(toleration.Key, checkLabelKey, at.Child("key"))
		if toleration.Key == "" && toleration.Operator != v1.TolerationOpExists {
			c.invalid(at.Child("operator"), toleration.Operator, "operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
		}
		if toleration.TolerationSeconds != nil && toleration.Effect != v1.TaintEffectNoExecute {
			c.invalid(at.Child("effect"), toleration.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
		switch toleration.Operator {
		case v1.TolerationOpEqual, "":
			c.format(toleration.Value, checkLabelValue, at.Child("value"))
		case v1.TolerationOpExists:
			if toleration.Value != "" {
				c.invalid(at.Child("operator"), toleration.Value, "value must be empty when `operator` is 'Exists'")
			}
		default:
			oneOf(c, toleration.Operator, at.Child("operator"), v1.TolerationOpEqual, v1.TolerationOpExists)
		}
		if toleration.Effect != "" {
			oneOf(c, toleration.Effect, at.Child("effect"), taintEffects...)
		}
	}
}

func (c *checker) weight(weight int32, path *fieldPath) {
	if weight < 1 || weight > 100 {
		c.invalid(path.Child("weight"), weight, "must be in the range 1-100")
	}
}

func (c *checker) nodeAffinity(affinity *v1.NodeAffinity, path *fieldPath) {
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		c.nodeSelector(required, path.Child(requiredTerms))
	}
	for i, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredTerms).Index(i)
		c.weight(preferred.Weight, at)
		c.nodeSelectorTerm(preferred.Preference, at.Child("preference"))
	}
}

func (c *checker) nodeSelector(selector *v1.NodeSelector, path *fieldPath) {
	path = path.Child("nodeSelectorTerms")
	c.require(len(selector.NodeSelectorTerms) > 0, path, "must have at least one node selector term")
	for i, term := range selector.NodeSelectorTerms {
		c.nodeSelectorTerm(term, path.Index(i))
		// Only a required term's values must be label values.
		for j, requirement := range term.MatchExpressions {
			for k, value := range requirement.Values {
				c.format(value, checkLabelValue, path.Index(i).Child("matchExpressions").Index(j).Child("values").Index(k))
			}
		}
	}
}

func (c *checker) nodeSelectorTerm(term v1.NodeSelectorTerm, path *fieldPath) {
	for i, requirement := range term.MatchExpressions {
		at, count := path.Child("matchExpressions").Index(i), len(requirement.Values)
		c.format(requirement.Key, checkLabelKey, at.Child("key"))
		switch requirement.Operator {
		case v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn:
			c.require(count > 0, at.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
		case v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist:
			if count > 0 {
				c.forbidden(at.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
			}
		case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
			c.require(count == 1, at.Child("values"), "must be specified single value when `operator` is 'Lt' or 'Gt'")
		default:
			oneOf(c, requirement.Operator, at.Child("operator"), v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn,
				v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt)
		}
	}
	for i, requirement := range term.MatchFields {
		at := path.Child("matchFields").Index(i)
		oneOf(c, requirement.Key, at.Child("key"), metav1.ObjectNameField)
		oneOf(c, requirement.Operator, at.Child("operator"), v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn)
		c.require(len(requirement.Values) == 1, at.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
		for j, value := range requirement.Values {
			c.format(value, checkDNSSubdomain, at.Child("values").Index(j))
		}
	}
}

func (c *checker) podAffinity(affinity *v1.PodAffinity, path *fieldPath) {
	for i, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
		c.podAffinityTerm(term, path.Child(requiredTerms).Index(i))
	}
	for i, preferred := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredTerms).Index(i)
		c.weight(preferred.Weight, at)
		c.podAffinityTerm(preferred.PodAffinityTerm, at.Child("podAffinityTerm"))
	}
}

func (c *checker) podAffinityTerm(term v1.PodAffinityTerm, path *fieldPath) {
	c.selector(term.LabelSelector, path.Child("labelSelector"))
	c.selector(term.NamespaceSelector, path.Child("namespaceSelector"))
	for i, name := range term.Namespaces {
		c.format(name, checkDNSLabel, path.Child("namespaces").Index(i))
	}
	if c.require(term.TopologyKey != "", path.Child("topologyKey"), "can not be empty") {
		c.format(term.TopologyKey, checkLabelKey, path.Child("topologyKey"))
	}
	c.matchLabelKeys(term.MatchLabelKeys, term.LabelSelector, path.Child("matchLabelKeys"))
	c.labelKeys(term.MismatchLabelKeys, term.LabelSelector, path.Child("mismatchLabelKeys"))
	for i, key := range term.MatchLabelKeys {
		if slices.Contains(term.MismatchLabelKeys, key) {
			c.invalid(path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

func (c *checker) labelKeys(keys []string, selector *metav1.LabelSelector, path *fieldPath) {
	if len(keys) > 0 && selector == nil {
		c.forbidden(path, "must not be specified when labelSelector is not set")
	}
	for i, key := range keys {
		c.format(key, checkLabelKey, path.Index(i))
	}
}

// matchLabelKeys lets the selector name a key once, because admission itself joins the key to it. So a
// template that has the key in both places is accepted, and each of its pods is then refused.
func (c *checker) matchLabelKeys(keys []string, selector *metav1.LabelSelector, path *fieldPath) {
	c.labelKeys(keys, selector, path)
	c.keysInSelector(keys, selector, 1, path)
}

// keysInSelector objects to each key that the selector names more often than is allowed.
func (c *checker) keysInSelector(keys []string, selector *metav1.LabelSelector, allowed int, path *fieldPath) {
	if selector == nil {
		return
	}
	for i, key := range keys {
		mentions := 0
		if _, ok := selector.MatchLabels[key]; ok {
			mentions++
		}
		for _, requirement := range selector.MatchExpressions {
			if requirement.Key == key {
				mentions++
			}
		}
		if mentions > allowed {
			c.invalid(path.Index(i), key, "exists in both matchLabelKeys and labelSelector")
		}
	}
}

func (c *checker) spread(constraints []v1.TopologySpreadConstraint, path *fieldPath) {
	seen := sets.New[string]()
	for i, constraint := range constraints {
		at := path.Index(i)
		if constraint.MaxSkew < 1 {
			c.invalid(at.Child("maxSkew"), constraint.MaxSkew, "must be greater than zero")
		}
		c.require(constraint.TopologyKey != "", at.Child("topologyKey"), "can not be empty")
		oneOf(c, constraint.WhenUnsatisfiable, at.Child("whenUnsatisfiable"), v1.DoNotSchedule, v1.ScheduleAnyway)
		c.unique(seen, "{"+constraint.TopologyKey+", "+string(constraint.WhenUnsatisfiable)+"}", at.Child("topologyKey"))
		switch domains := constraint.MinDomains; {
		case domains == nil:
		case *domains < 1:
			c.invalid(at.Child("minDomains"), *domains, "must be greater than zero")
		case constraint.WhenUnsatisfiable != v1.DoNotSchedule:
			c.invalid(at.Child("minDomains"), *domains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not "+string(constraint.WhenUnsatisfiable))
		}
		optionalOneOf(c, constraint.NodeAffinityPolicy, at.Child("nodeAffinityPolicy"), v1.NodeInclusionPolicyHonor, v1.NodeInclusionPolicyIgnore)
		optionalOneOf(c, constraint.NodeTaintsPolicy, at.Child("nodeTaintsPolicy"), v1.NodeInclusionPolicyHonor, v1.NodeInclusionPolicyIgnore)
		c.selector(constraint.LabelSelector, at.Child("labelSelector"))
		c.matchLabelKeys(constraint.MatchLabelKeys, constraint.LabelSelector, at.Child("matchLabelKeys"))
	}
}
