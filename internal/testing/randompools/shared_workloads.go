package randompools

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// addSharedWorkload adds a workload that takes its chances with the shared pools.
func (g *generator) addSharedWorkload(i int) {
	w := newWorkload(fmt.Sprintf("app-%02d", i), g.requests())
	for _, taint := range sharedTaints {
		if g.sometimes(3, toleration) {
			w.Tolerations = append(w.Tolerations, pick(g,
				v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists},
				v1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect},
				v1.Toleration{Key: taint.Key, Value: "other"}))
		}
	}
	terms := g.chooseNodes(w)
	// The package comment says why Karpenter may buy nothing for these, which then run only where there is room to spare.
	raced := terms > 1 && (g.softTaint || w.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution != nil)
	stateful := g.oneIn(5)
	// Karpenter spreads over the zones of a pod's first term, and the scheduler over those of all, whatever its volumes.
	if g.evenZones && terms < 2 && !stateful && g.sometimes(3, zoneSpread) {
		w.spreadOver(v1.LabelTopologyZone, 1+g.IntN(2))
	}
	switch {
	case g.sometimes(8, hostSpread):
		w.spreadOver(v1.LabelHostname, 1+g.IntN(2))
	case g.sometimes(8, hostAntiAffinity):
		w.keepApart(v1.LabelHostname)
	case !stateful && g.sometimes(8, zoneAntiAffinity):
		w.keepApart(v1.LabelTopologyZone)
		raced = raced || g.softTaint
	case g.sometimes(12, hostPort):
		w.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 8080, HostPort: 8080}}
	}
	if stateful {
		g.addStatefulSet(w, 1+g.IntN(3))
	} else {
		g.addDeployment(w, 1+g.IntN(4))
	}
	if raced {
		g.Compared = g.Compared[:len(g.Compared)-1]
	}
}

func (g *generator) requests() v1.ResourceList {
	switch {
	case g.sometimes(16, oversized):
		return pick(g, amounts(16000, 1024), amounts(500, 64<<10))
	case g.sometimes(6, nearlyWholeNode):
		// Whether this fits is up to the DaemonSets.
		room := pick(g, g.Types...).Status.Allocatable
		return pick(g,
			amounts(room.Cpu().MilliValue()-pick[int64](g, 0, 100, 300, 600), 256),
			amounts(100, room.Memory().Value()>>20-pick[int64](g, 0, 128, 640)))
	case g.sometimes(8, extendedResource):
		requests := amounts(500, 1024)
		requests[gpu] = *resource.NewQuantity(pick[int64](g, 1, 1, 2, 3), resource.DecimalSI)
		return requests
	}
	return amounts(pick[int64](g, 100, 250, 500, 1000, 3000, 6000), pick[int64](g, 128, 512, 2048, 6144, 20480))
}

// chooseNodes may narrow a workload's nodes, and returns how many terms its node affinity requires.
func (g *generator) chooseNodes(w *workload) (terms int) {
	if g.sometimes(5, nodeSelector) {
		key, values := g.label()
		w.NodeSelector = map[string]string{key: pick(g, values...)}
	}
	affinity := &v1.NodeAffinity{}
	if g.oneIn(3) {
		required := []v1.NodeSelectorTerm{g.term()}
		if g.sometimes(3, twoTerms) {
			required = append(required, g.term())
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution, terms = &v1.NodeSelector{NodeSelectorTerms: required}, len(required)
		for _, term := range required {
			g.use(podOperator(term.MatchExpressions[0].Operator))
		}
	}
	if g.sometimes(8, preference) {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []v1.PreferredSchedulingTerm{{Weight: 50, Preference: g.term()}}
	}
	w.Affinity.NodeAffinity = affinity
	return terms
}

func (g *generator) term() v1.NodeSelectorTerm {
	key, values := g.label()
	custom := pick(g, teamLabel, tierLabel)
	return v1.NodeSelectorTerm{MatchExpressions: []requirement{pick(g,
		require(key, in, some(g, values)...), require(key, notIn, some(g, values)...),
		require(key, in, some(g, values)...), require(key, notIn, some(g, values)...),
		require(custom, exists), require(custom, doesNotExist),
		require(coresLabel, above, pick(g, "2", "8", "16")), require(coresLabel, below, pick(g, "2", "4", "16")))}}
}

// label picks one that a pod may select, and returns it with its values.
func (g *generator) label() (key string, values []string) {
	switch key = pick(g, teamLabel, tierLabel, NodePoolLabel, v1.LabelTopologyZone, v1.LabelArchStable, v1.LabelInstanceTypeStable, familyLabel); key {
	case teamLabel:
		return key, teams
	case tierLabel:
		return key, tiers
	case NodePoolLabel:
		return key, []string{"shared-0", "shared-1", "shared-2"}
	}
	return key, g.valuesOf(key)
}
