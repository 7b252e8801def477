package randompools

// A Feature is something that a case may exercise.
type Feature string

const (
	noNodes           Feature = "no node at the start"
	existingNodes     Feature = "existing nodes of a pool"
	fixedNodes        Feature = "nodes with no pool"
	missingOffering   Feature = "a type that a zone lacks"
	poolLabel         Feature = "a pool's label"
	openLabel         Feature = "a label whose value a pool leaves open"
	poolTaint         Feature = "a pool's taint"
	startupTaint      Feature = "a startup taint"
	cpuLimit          Feature = "a limit on CPU"
	memoryLimit       Feature = "a limit on memory"
	gpuLimit          Feature = "a limit on an extended resource"
	usedLimit         Feature = "a limit that existing nodes count against"
	overflow          Feature = "a second pool behind one with a limit"
	weights           Feature = "weights"
	narrowSpread      Feature = "a spread on a pool of some zones"
	daemonSet         Feature = "a DaemonSet on every node"
	narrowDaemonSet   Feature = "a DaemonSet on some nodes"
	nearlyWholeNode   Feature = "a pod of nearly a whole node"
	oversized         Feature = "a pod too large for any type"
	extendedResource  Feature = "an extended resource"
	nodeSelector      Feature = "a node selector"
	twoTerms          Feature = "a node affinity with two terms"
	preference        Feature = "a preferred node affinity"
	againstPreference Feature = "a first term that goes against a preference"
	againstSoftTaint  Feature = "a first term that leads to a PreferNoSchedule taint"
	toleration        Feature = "a toleration"
	zoneSpread        Feature = "a spread over zones"
	hostSpread        Feature = "a spread over nodes"
	hostAntiAffinity  Feature = "anti-affinity by node"
	zoneAntiAffinity  Feature = "anti-affinity by zone"
	hostPort          Feature = "a host port"
	zonalClass        Feature = "a storage class of some zones"
	boundVolume       Feature = "a volume that is already in a zone"
	orderedSet        Feature = "a StatefulSet that starts in order"
)

func poolOperator(o operator) Feature { return Feature("a pool's requirement with " + o) }
func podOperator(o operator) Feature  { return Feature("a node affinity with " + o) }

// Features lists all that a few dozen cases should exercise between them.
func Features() []Feature {
	features := []Feature{
		noNodes, existingNodes, fixedNodes, missingOffering, poolLabel, openLabel, poolTaint, startupTaint, cpuLimit, memoryLimit,
		gpuLimit, usedLimit, overflow, weights, narrowSpread, daemonSet, narrowDaemonSet, nearlyWholeNode, oversized, extendedResource,
		nodeSelector, twoTerms, preference, toleration, zoneSpread, hostSpread, hostAntiAffinity, zoneAntiAffinity, hostPort,
		zonalClass, boundVolume, orderedSet, againstPreference, againstSoftTaint, poolOperator(atLeast), poolOperator(atMost),
	}
	for _, o := range []operator{in, notIn, exists, doesNotExist, above, below} {
		features = append(features, poolOperator(o), podOperator(o))
	}
	return features
}
