package randompools

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// reservedLabel, as a label and as a taint, keeps a workload and its nodes to each other.
const reservedLabel = "example.com/reserved"

func reservedWorkload(name string, requests v1.ResourceList) *workload {
	w := newWorkload(name, requests)
	w.NodeSelector = map[string]string{reservedLabel: name}
	w.Tolerations = []v1.Toleration{{Key: reservedLabel, Value: name}}
	return w
}

func (w *workload) reservedPool(suffix string, requirements ...requirement) pool {
	return pool{
		name: w.name + suffix, requirements: requirements, labels: w.NodeSelector,
		taints: []v1.Taint{{Key: reservedLabel, Value: w.name, Effect: v1.TaintEffectNoSchedule}},
	}
}

func sameType(model *v1.Node) requirement {
	return require(v1.LabelInstanceTypeStable, in, model.Labels[v1.LabelInstanceTypeStable])
}

// addLimitedPools adds a workload that may want more than its pools can give. Each pool has one type, since the room
// that a limit leaves would otherwise depend on the sizes that are bought.
func (g *generator) addLimitedPools(withNodes bool) {
	w := reservedWorkload("limited", amounts(pick[int64](g, 700, 1000, 3000), pick[int64](g, 512, 2048)))
	pools := 1
	if g.sometimes(3, overflow) {
		pools++
	}
	for i := range pools {
		model := pick(g, g.Types...)
		p := w.reservedPool(fmt.Sprintf("-%d", i), sameType(model))
		p.weight = pick(g, 0, 20, 40)
		name, feature := v1.ResourceCPU, cpuLimit
		if _, hasGPUs := model.Status.Capacity[gpu]; hasGPUs {
			name, feature = gpu, gpuLimit
		} else if g.oneIn(2) {
			name, feature = v1.ResourceMemory, memoryLimit
		}
		g.use(feature)
		// The limit is half a node to three and a half.
		one := model.Status.Capacity[name]
		p.limits = v1.ResourceList{name: *resource.NewQuantity(one.Value()*int64(1+g.IntN(7))/2, one.Format)}
		g.addPool(p)
		if withNodes && g.sometimes(2, usedLimit) {
			g.addPoolNodes(p, 1+g.IntN(2), model, nil)
		}
	}
	if g.oneIn(3) {
		w.keepApart(v1.LabelHostname)
	}
	g.addDeployment(w, 4+g.IntN(12))
}

// addWeightedPools adds two pools that could each hold a workload. Its pods keep apart, so the pods of a DaemonSet on
// one of the pools count the nodes that came from it.
func (g *generator) addWeightedPools() {
	if !g.sometimes(2, weights) {
		return
	}
	w := reservedWorkload("weighted", amounts(500, 256))
	w.keepApart(v1.LabelHostname)
	order := g.Perm(2)
	for i, rank := range order {
		p := w.reservedPool(fmt.Sprintf("-%d", i), require(familyLabel, in, pick(g, "c", "r", "a")))
		p.weight = 30 * rank
		g.addPool(p)
	}
	g.addDeployment(w, 1+g.IntN(3))

	counter := reservedWorkload("weighted-0-nodes", amounts(10, 16))
	counter.NodeSelector, counter.Tolerations = map[string]string{NodePoolLabel: "weighted-0"}, w.Tolerations
	g.addDaemonSet(counter)
	g.Compared = append(g.Compared, "daemonset/"+counter.name)
}

// addReluctantWorkloads adds workloads with two terms of node affinity, whose pool meets one, but not as they would like.
// Karpenter gives up on a term before it gives up on a preference, so the order of the terms decides.
func (g *generator) addReluctantWorkloads() {
	term := func(family string) v1.NodeSelectorTerm {
		return v1.NodeSelectorTerm{MatchExpressions: []requirement{require(familyLabel, in, family)}}
	}
	for i, feature := range []Feature{againstPreference, againstSoftTaint} {
		w := reservedWorkload(fmt.Sprintf("reluctant-%d", i), amounts(500, 256))
		p := w.reservedPool("", require(familyLabel, in, "c", "r"))
		terms := []v1.NodeSelectorTerm{term("a"), term("c")}
		if g.sometimes(2, feature) {
			slices.Reverse(terms)
		}
		affinity := &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}
		if feature == againstPreference {
			affinity.PreferredDuringSchedulingIgnoredDuringExecution = []v1.PreferredSchedulingTerm{{Weight: 50, Preference: term("r")}}
		} else {
			p.taints, g.softTaint = append(p.taints, costly), true
		}
		w.Affinity.NodeAffinity = affinity
		g.addPool(p)
		g.addDeployment(w, 2)
	}
}

// addSpreadPool adds a workload that spreads over zones, on a pool that lacks some. Its pods keep apart, so that none
// runs unless Karpenter buys a node for it.
func (g *generator) addSpreadPool() {
	if !g.sometimes(2, narrowSpread) {
		return
	}
	w := reservedWorkload("spread", amounts(500, 256))
	w.keepApart(v1.LabelHostname)
	w.spreadOver(v1.LabelTopologyZone, 1+g.IntN(2))
	if g.oneIn(2) {
		w.TopologySpreadConstraints[0].NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
	}
	g.addPool(w.reservedPool("", require(v1.LabelTopologyZone, in, some(g, zones)...)))
	g.addDeployment(w, 3+g.IntN(4))
	if g.softTaint {
		g.Doubled = "deployment/" + w.name
	}
}

// addFixedNodes adds a workload whose nodes no pool can add to.
func (g *generator) addFixedNodes() {
	g.use(fixedNodes)
	w := reservedWorkload("fixed", amounts(pick[int64](g, 1000, 3000), 512))
	p := w.reservedPool("")
	for i := range 1 + g.IntN(2) {
		g.addNode(fmt.Sprintf("fixed-%d", i), pick(g, g.Types...), p.labels, p.taints)
	}
	g.addDeployment(w, 2+g.IntN(6))
}
