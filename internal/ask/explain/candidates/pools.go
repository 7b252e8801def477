package candidates

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/explain/rules"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// The actions that let a NodePool grow.
const (
	RaiseLimit    fix.Action = "RaiseLimit"
	RaiseReplicas fix.Action = "RaiseReplicas"
)

// forPools proposes what would let a pool add a node.
func forPools(p *problem.Problem) (candidates []fix.Candidate) {
	for _, r := range p.Pools {
		switch r.Cause {
		case sim.PoolLimitReached:
			if r.Limit.Pool.Kind == sim.KarpenterPool {
				candidates = append(candidates, raiseLimit(p, r.Limit))
			}
		case sim.PoolStatic:
			candidates = append(candidates, raiseReplicas(p, lookup.Get[*karpenter.NodePool](p.Cluster, "", r.Pool.Name)))
		case sim.PoolTaint:
			candidates = append(candidates, rules.ToleratePool(p, r.Taint)...)
		case sim.PoolTooSmall:
			if free := podspec.Amount(r.Resource, r.Free()); free > 0 && slices.Contains(kube.ComputeResources, r.Resource) {
				candidates = append(candidates, fix.LowerRequests(p, &p.Pod.Spec, r.Resource, free, free)...)
			}
		}
	}
	return candidates
}

func growsPool(c fix.Candidate) bool { return c.Action == RaiseLimit || c.Action == RaiseReplicas }

// growPool makes room for one more node at each strength. change words that, and returns the patch of the pool's spec.
func growPool(p *problem.Problem, id fix.ID, pool string, change func(nodes int) (does, patch string)) fix.Candidate {
	ref := kube.Ref{Kind: kinds.NodePool.Name, Name: pool}
	most := min(max(trial.Shortfall(p.Workload), 1)+p.Leaving+p.Peers, mostNewNodes)
	return fix.Candidate{ID: id, Cost: fix.CostNodes, Strongest: most - 1, At: func(strength int) fix.Change {
		does, patch := change(strength + 1)
		return fix.Change{
			Does: does, GivesUp: fix.LosesNothing(""), Touches: []kube.Ref{ref},
			Extra:   min(costPerDoubling.ByDoubling(int64(strength+1), 1), fix.CostRelax-fix.CostNodes-1),
			Prepare: []fix.Command{fix.OnObject("patch", ref, "--type", "merge", "-p", `{"spec":`+patch+`}`)},
		}
	}}
}

func raiseLimit(p *problem.Problem, limit *sim.PoolLimit) fix.Candidate {
	return growPool(p, RaiseLimit.On(limit.Pool.Name, string(limit.Resource)), limit.Pool.Name, func(nodes int) (string, string) {
		raised := limit.Needs.DeepCopy()
		raised.Mul(int64(nodes))
		raised.Add(limit.Used)
		amount := roundedUp(limit.Resource, raised)
		return fmt.Sprintf("raise the limit on %s of %s from %s to %s", limit.Resource, limit.Pool, &limit.Max, amount),
			fmt.Sprintf(`{"limits":{%q:%q}}`, limit.Resource, amount)
	})
}

// roundedUp writes bytes as whole gibibytes.
func roundedUp(name v1.ResourceName, amount resource.Quantity) string {
	const gibibyte = 1 << 30
	if name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage {
		return amount.String()
	}
	return fmt.Sprintf("%dGi", (amount.Value()+gibibyte-1)/gibibyte)
}

func raiseReplicas(p *problem.Problem, pool *karpenter.NodePool) fix.Candidate {
	return growPool(p, RaiseReplicas.On(pool.Name), pool.Name, func(nodes int) (string, string) {
		replicas := *pool.Spec.Replicas + int64(nodes)
		return fmt.Sprintf("raise the replicas of NodePool %s from %d to %d", pool.Name, *pool.Spec.Replicas, replicas), fmt.Sprintf(`{"replicas":%d}`, replicas)
	})
}

// besideAutoscalers drops the candidates that make no sense where nodes come from pools: those that add nodes to a
// NodePool by hand, and those that change a node which only the plan has. Nodes for a group come by raising its max.
func besideAutoscalers(p *problem.Problem, candidates []fix.Candidate) (kept []fix.Candidate) {
	if !p.Cluster.HasPools() {
		return candidates
	}
	added := map[string]bool{}
	for _, n := range p.Cluster.AddedNodes() {
		added[n.Name] = true
	}
	unfit := func(c fix.Command) bool {
		if model := lookup.Get[*v1.Node](p.Cluster, "", c.Like); model != nil {
			return lookup.Get[*karpenter.NodePool](p.Cluster, "", model.Labels[karpenter.NodePoolLabel]) != nil
		}
		return c.Namespace == "" && slices.ContainsFunc(c.Names, func(name string) bool { return added[name] })
	}
	for _, c := range candidates {
		change := c.At(c.Strongest)
		if slices.ContainsFunc(slices.Concat(change.Prepare, change.Finish), unfit) {
			continue
		}
		if c.Action == AddNodes || c.Action == AddNodesPerDomain {
			c = throughGroup(p, c, lookup.Get[*v1.Node](p.Cluster, "", change.Prepare[0].Like))
		}
		kept = append(kept, c)
	}
	return kept
}

// throughGroup rewords a candidate that adds copies of a node, if the node's group is at its max.
func throughGroup(p *problem.Problem, c fix.Candidate, model *v1.Node) fix.Candidate {
	i := slices.IndexFunc(p.Cluster.Groups(), func(g sim.NodeGroup) bool {
		return model != nil && g.Has(model) && slices.ContainsFunc(p.Pools, func(r sim.PoolRefusal) bool { return r.Limit != nil && r.Limit.Pool == g.Pool() })
	})
	if i < 0 {
		return c
	}
	g, at := p.Cluster.Groups()[i], c.At
	size := p.Cluster.PoolSize(g.Pool())
	c.At = func(strength int) fix.Change {
		change := at(strength)
		change.Does = fmt.Sprintf("raise the max of %s from %d to %d, so that it can %s", g.Pool(), g.Max, size+change.GivesUp.Nodes, change.Does)
		return change
	}
	return c
}
