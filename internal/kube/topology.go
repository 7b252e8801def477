package kube

import v1 "k8s.io/api/core/v1"

// TopologyLevel returns "node", "zone" or "region" for the well-known topology keys, and any other key as it is.
func TopologyLevel(key string) string {
	switch key {
	case v1.LabelHostname:
		return "node"
	case v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone:
		return "zone"
	case v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion:
		return "region"
	}
	return key
}
