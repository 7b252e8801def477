package capacity

import (
	"context"
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/sim"
)

// Where the count stops although more would fit. The last two are the most that Kubernetes supports in a cluster.
const (
	mostNodesWithoutLimit = 100
	mostNodes             = 5000
	mostPods              = 150_000
)

// growWithPools returns the problem of the first pod too many, or nil if it stopped counting before there was one.
// Each try starts afresh, since a pool that is asked for a few pods at a time would spend its limit on small nodes.
func (g *growth) growWithPools(ctx context.Context) (*problem.Problem, error) {
	for total := 1; ; total = min(2*total, mostPods) {
		g.trial.Rollback()
		g.asked, g.placed = 0, map[string]int{}
		p, err := g.grow(ctx, total)
		if p != nil || err != nil {
			return p, err
		}
		added := g.trial.Added()
		unlimited := slices.ContainsFunc(added, func(n sim.AddedNode) bool { return n.Unlimited })
		if total == mostPods || len(added) >= mostNodes || unlimited && len(added) >= mostNodesWithoutLimit {
			return nil, nil
		}
	}
}

// whyCountingStopped words the end of a count that nothing stopped.
func (g *growth) whyCountingStopped() string {
	for _, n := range g.trial.Added() {
		if n.Unlimited {
			return "Nothing that berth knows of: " + n.Pool.String() + " has no limit, so berth stopped counting."
		}
	}
	return "Nothing that berth knows of: it stopped counting at a size beyond what Kubernetes supports."
}
