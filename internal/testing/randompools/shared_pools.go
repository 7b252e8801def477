package randompools

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
)

const (
	// teamLabel is among a pool's labels, and tierLabel among its requirements.
	teamLabel = "example.com/team"
	tierLabel = "example.com/tier"
)

var (
	teams        = []string{"shop", "data", "web"}
	tiers        = []string{"gold", "silver", "bronze"}
	costly       = v1.Taint{Key: "example.com/costly", Effect: v1.TaintEffectPreferNoSchedule}
	sharedTaints = []v1.Taint{
		{Key: "example.com/batch", Value: "true", Effect: v1.TaintEffectNoSchedule},
		{Key: "example.com/risky", Effect: v1.TaintEffectNoExecute},
		costly,
	}
)

func (g *generator) addSharedPools(withNodes bool) {
	for i := range 1 + g.IntN(4) {
		p := pool{name: fmt.Sprintf("shared-%d", i), weight: pick(g, 0, 0, 10, 50)}
		// Every requirement lets this type in, so that the pool can buy something.
		model := pick(g, g.Types...)
		for range g.IntN(3) {
			p.requirements = append(p.requirements, g.requirementMetBy(model))
		}
		chosen := map[string]string{}
		if g.sometimes(2, openLabel) {
			tier := pick(g, require(tierLabel, in, "gold", "silver"), require(tierLabel, notIn, "bronze"), require(tierLabel, exists), require(tierLabel, doesNotExist))
			p.requirements = append(p.requirements, tier)
			if tier.Operator != doesNotExist {
				chosen[tierLabel] = "gold"
			}
		}
		for _, r := range p.requirements {
			g.use(poolOperator(r.Operator))
		}
		if g.sometimes(2, poolLabel) {
			p.labels = map[string]string{teamLabel: pick(g, teams...)}
		}
		if (i > 0 || g.oneIn(4)) && g.sometimes(2, poolTaint) {
			p.taints = []v1.Taint{pick(g, sharedTaints...)}
			g.softTaint = g.softTaint || p.taints[0] == costly
		}
		g.addPool(p)
		if withNodes {
			g.addPoolNodes(p, g.IntN(3), model, chosen)
		}
	}
}

func (g *generator) requirementMetBy(model *v1.Node) requirement {
	if g.oneIn(3) {
		cores := int(model.Status.Capacity.Cpu().Value())
		return pick(g,
			require(coresLabel, above, strconv.Itoa(cores/2)), require(coresLabel, below, strconv.Itoa(cores*2)),
			require(coresLabel, atLeast, strconv.Itoa(cores)), require(coresLabel, atMost, strconv.Itoa(cores)))
	}
	keys := []string{v1.LabelInstanceTypeStable, familyLabel, v1.LabelArchStable}
	if !g.evenZones {
		keys = append(keys, v1.LabelTopologyZone, v1.LabelTopologyZone)
	}
	key := pick(g, keys...)
	values := some(g, g.valuesOf(key))
	if slices.Contains(values, model.Labels[key]) {
		return require(key, in, values...)
	}
	if g.oneIn(2) {
		return require(key, in, append(values, model.Labels[key])...)
	}
	return require(key, notIn, values...)
}
