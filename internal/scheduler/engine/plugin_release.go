package engine

import (
	"slices"

	"github.com/berth-sched/berth/internal/kube/release"
)

// IsIn reports whether the release's default profile has the plugin.
func (p Plugin) IsIn(kubernetes release.Release) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool { return r.name == p.Name && r.isIn(kubernetes) })
}
