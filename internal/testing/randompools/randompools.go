// Package randompools makes seeded clusters of Karpenter's NodePools and workloads, for comparing a plan with Karpenter.
//
// Karpenter and the scheduler race, so a case is built such that no race decides how many pods of a workload run:
//
//   - The shared pools have no limits, and each of their existing nodes is one that they could buy. A workload there
//     never depends on the room that another leaves.
//   - What can run out, a pool with a limit or nodes with no pool, is reserved for one workload by a taint.
//   - DaemonSets have the priority to take their room from a pod that came first.
//   - On the shared pools, pods spread over zones only if every pool has every type in every zone. Otherwise Karpenter
//     may refuse to buy for a pod that the scheduler then puts into whatever room there happens to be.
//   - For the same reason, a reluctant workload is compared only on a pool of its own. That is one with two terms of
//     node affinity, and a preference or a PreferNoSchedule taint against the first.
//   - Nor is anti-affinity by zone compared if a shared pool has a PreferNoSchedule taint. For that rule Karpenter knows
//     only the zones of pools whose every taint the pod tolerates. A plan adds the nodes, and says that it cannot judge.
//
// No pool limits its number of nodes, which Karpenter does not count within one batch, or has minValues.
package randompools

import (
	"math/rand/v2"
	"path/filepath"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/testing/sizing"
)

// A Case is a cluster, and what its pools can buy.
type Case struct {
	// Objects are in an order in which they can be created.
	Objects []kinds.Object
	Types   []*v1.Node
	// Compared names the workloads whose numbers of running and Pending pods are determined, as "deployment/web".
	Compared []string
	// Doubled is the one of those, if any, for which Karpenter may buy up to twice the nodes that a spread allows. If any
	// pool has a PreferNoSchedule taint, it tries a refused pod again with a toleration, and then counts its batch from zero.
	Doubled  string
	Features map[Feature]bool
}

type generator struct {
	*rand.Rand
	Case
	// evenZones means that every shared pool can buy each of its types in every zone.
	evenZones bool
	// softTaint means that some pool has a PreferNoSchedule taint.
	softTaint bool
	// workloads come after all other objects.
	workloads []kinds.Object
}

// New makes the case of a seed. Those of odd seeds have nodes from the start, and every fourth has reluctant workloads.
func New(seed uint64) Case {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), Case: Case{Features: map[Feature]bool{}}}
	g.evenZones = g.oneIn(2)
	withNodes := seed%2 == 1
	if !withNodes {
		g.use(noNodes)
	}
	g.addTypes()
	g.addDaemonSets()
	g.addSharedPools(withNodes)
	for i := range 16 + g.IntN(8) {
		g.addSharedWorkload(i)
	}
	g.addLimitedPools(withNodes)
	g.addWeightedPools()
	if seed%4 == 0 {
		g.addReluctantWorkloads()
	}
	g.addSpreadPool()
	if withNodes {
		g.addFixedNodes()
	}
	g.Objects = slices.Concat(g.Objects, g.workloads)
	return g.Case
}

// Write puts the case in two files of a folder, and returns their paths.
func (c Case) Write(folder string) (objects, types string, err error) {
	objects, types = filepath.Join(folder, "cluster.json"), filepath.Join(folder, "types.json")
	if err := sizing.WriteList(objects, c.Objects); err != nil {
		return "", "", err
	}
	return objects, types, sizing.WriteList(types, c.Types)
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) use(feature Feature) { g.Features[feature] = true }

// sometimes uses a feature once in n times.
func (g *generator) sometimes(n int, feature Feature) bool {
	used := g.oneIn(n)
	if used {
		g.use(feature)
	}
	return used
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// some returns at least one of the values, and not all.
func some(g *generator, from []string) []string {
	from = slices.Clone(from)
	g.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+g.IntN(min(len(from)-1, 4))]
}
