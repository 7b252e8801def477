package nodepools

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
)

// requirements are conditions on labels that must all hold, by key.
type requirements map[string][]v1.NodeSelectorRequirement

// formerKeys are deprecated labels, which Karpenter reads as their successors.
var formerKeys = map[string]string{
	v1.LabelFailureDomainBetaZone: v1.LabelTopologyZone, v1.LabelFailureDomainBetaRegion: v1.LabelTopologyRegion,
	v1.LabelInstanceType: v1.LabelInstanceTypeStable, "beta.kubernetes.io/arch": v1.LabelArchStable, "beta.kubernetes.io/os": v1.LabelOSStable,
}

func currentKey(key string) string {
	if current, ok := formerKeys[key]; ok {
		return current
	}
	return key
}

func (rs requirements) add(key string, operator v1.NodeSelectorOperator, values ...string) {
	rs[key] = append(rs[key], v1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values})
}

// unmet returns the first requirement that a label's value, or its absence, does not meet.
func (rs requirements) unmet(key, value string, has bool) *v1.NodeSelectorRequirement {
	for i := range rs[key] {
		if !meets(&rs[key][i], value, has) {
			return &rs[key][i]
		}
	}
	return nil
}

func (rs requirements) allow(key, value string) bool { return rs.unmet(key, value, true) == nil }

// listed returns the values that are allowed, if a requirement lists them.
func (rs requirements) listed(key string) (values []string, ok bool) {
	for _, r := range rs[key] {
		if r.Operator == v1.NodeSelectorOpIn {
			return rs.among(key, r.Values), true
		}
	}
	return nil, false
}

// among returns those of the values that are allowed, each once.
func (rs requirements) among(key string, values []string) (allowed []string) {
	for _, value := range values {
		if rs.allow(key, value) && !slices.Contains(allowed, value) {
			allowed = append(allowed, value)
		}
	}
	return allowed
}

// examples returns values that the requirements name, or that lie just within their bounds.
func (rs requirements) examples(key string) (values []string) {
	for _, r := range rs[key] {
		switch bound, isNumber := boundOf(&r); {
		case r.Operator == v1.NodeSelectorOpIn:
			values = append(values, r.Values...)
		case isNumber && r.Operator != v1.NodeSelectorOpNotIn:
			for _, n := range []int64{bound, bound + 1, max(bound-1, 0)} {
				values = append(values, strconv.FormatInt(n, 10))
			}
		}
	}
	return values
}

func boundOf(r *v1.NodeSelectorRequirement) (int64, bool) {
	if len(r.Values) != 1 {
		return 0, false
	}
	bound, err := strconv.ParseInt(r.Values[0], 10, 64)
	return bound, err == nil
}

func meets(r *v1.NodeSelectorRequirement, value string, has bool) bool {
	switch r.Operator {
	case v1.NodeSelectorOpIn:
		return has && slices.Contains(r.Values, value)
	case v1.NodeSelectorOpNotIn:
		return !has || !slices.Contains(r.Values, value)
	case v1.NodeSelectorOpExists:
		return has
	case v1.NodeSelectorOpDoesNotExist:
		return !has
	}
	bound, isNumber := boundOf(r)
	number, err := strconv.ParseInt(value, 10, 64)
	if !has || !isNumber || err != nil {
		return false
	}
	switch r.Operator {
	case v1.NodeSelectorOpGt:
		return number > bound
	case v1.NodeSelectorOpLt:
		return number < bound
	case karpenter.NodeSelectorOpGte:
		return number >= bound
	}
	return r.Operator == karpenter.NodeSelectorOpLte && number <= bound
}

// isProviderLabel reports whether a label describes the machine, so that Karpenter's cloud provider knows its values.
// Any other label is known to Karpenter only if the NodePool names it.
func isProviderLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasPrefix(domain, "karpenter.") || isZoneLabel(key) || slices.Contains([]string{
		v1.LabelTopologyRegion, v1.LabelInstanceTypeStable, v1.LabelArchStable, v1.LabelOSStable, v1.LabelWindowsBuild,
		"topology.k8s.aws/zone-id",
	}, currentKey(key)) || domain == "eks.amazonaws.com" && strings.Contains(key, "/instance-")
}

// isZoneLabel reports whether a label is the zone, or a storage driver's own copy of it.
func isZoneLabel(key string) bool {
	return currentKey(key) == v1.LabelTopologyZone || strings.HasPrefix(key, "topology.") && strings.HasSuffix(key, "/zone")
}
