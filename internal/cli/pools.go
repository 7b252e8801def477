package cli

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/sim"
)

// parseGroups reads the values of --pool.
func parseGroups(values []string) (groups []sim.NodeGroup, _ error) {
	for _, value := range values {
		g, err := sim.ParseNodeGroup(value)
		if err != nil {
			return nil, fmt.Errorf("--pool %q: %w", value, err)
		}
		if slices.ContainsFunc(groups, func(other sim.NodeGroup) bool { return other.Pool() == g.Pool() }) {
			return nil, fmt.Errorf("--pool names %s twice", g.Selector)
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// checkGroups refuses a group that has nothing to grow by, and warns of one that is smaller than its min.
func checkGroups(groups []sim.NodeGroup, objects []*manifest.Object, types nodetype.Catalog) (warnings []string, _ error) {
	for _, g := range groups {
		members := map[string]bool{}
		for _, o := range objects {
			if node, ok := o.Object.(*v1.Node); ok && g.Has(node) {
				members[node.Name] = true
			}
		}
		if len(members) == 0 && !slices.ContainsFunc(types, func(t nodetype.Type) bool { return g.Has(t.Node) }) {
			return nil, fmt.Errorf("--pool: no node matches %q, and no type of --node-types", g.Selector)
		}
		if len(members) < g.Min {
			warnings = append(warnings, fmt.Sprintf("%s has %d of its min=%d nodes; like cluster-autoscaler, berth adds nodes only for pods that wait", g.Pool(), len(members), g.Min))
		}
	}
	return warnings, nil
}
