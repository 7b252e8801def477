package karpenter_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/nodetype"
	"github.com/berth-sched/berth/internal/testing/sizing"
)

const consolidatingPool = `
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: all}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
`

const (
	// Karpenter remembers for five minutes that it found nothing to consolidate, and then looks afresh.
	quietTime = 5*time.Minute + 30*time.Second
	// quietRounds is how often it must have been through all its methods meanwhile. An idle machine does 30.
	quietRounds = 10
)

// A bill is what Karpenter's nodes cost for one problem.
type bill struct {
	// First is the price when every pod first ran, and Consolidated the lowest at which they all ran.
	First, Consolidated nodetype.Price
	// Moves counts Karpenter's consolidations, and Timeouts the searches for one that it gave up for lack of time.
	Moves, Timeouts int
	// Quiet is false if Karpenter was still replacing nodes when its time was up.
	Quiet bool
}

// starting lets one cluster at a time make its pods and first nodes, which is most of the work.
var starting sync.Mutex

// consolidate lets Karpenter buy nodes for a problem, and replace them until it finds nothing more to save.
func consolidate(t *testing.T, problem sizing.Problem, workloadsFile string, limit time.Duration) bill {
	starting.Lock()
	started := sync.OnceFunc(starting.Unlock)
	defer started()

	c := startCluster(t, problem.Types)
	c.Kubectl(t, "create", "-f", workloadsFile)
	c.Apply(t, consolidatingPool)
	c.awaitPods(t, problem.Workloads)
	k := c.startKarpenter(t, "--disable-cluster-state-observability=true")

	var (
		b              bill
		last           nodetype.Price
		roundsAtChange int
	)
	begun, changed := time.Now(), time.Now()
	for ; !b.Quiet && time.Since(begun) < limit; time.Sleep(time.Second) {
		price, allRun := c.price(t), c.countReplicas(runs) == replicas(problem.Workloads)
		if allRun && !slices.ContainsFunc(c.pods(), func(pod *v1.Pod) bool { return !runs(pod) }) && price == c.price(t) {
			if b.First == 0 {
				b.First = price
				started()
			}
			if b.Consolidated == 0 || price < b.Consolidated {
				b.Consolidated = price
				t.Logf("%v an hour after %v", price, time.Since(begun).Round(time.Second))
			}
		}
		switch {
		case price != last || !allRun:
			last, changed, roundsAtChange = price, time.Now(), 0
		case roundsAtChange == 0:
			roundsAtChange = disruptionRounds(k.metrics(t))
		case time.Since(changed) > quietTime:
			b.Quiet = disruptionRounds(k.metrics(t)) >= roundsAtChange+quietRounds
		}
	}
	if b.First == 0 {
		t.Fatalf("after %v Karpenter has not got every pod to run", limit)
	}
	m := k.metrics(t)
	b.Moves = m.sum("karpenter_voluntary_disruption_decisions_total")
	b.Timeouts = m.sum("karpenter_voluntary_disruption_consolidation_timeouts_total")
	return b
}

// disruptionRounds counts how often Karpenter has come to the last of its methods.
func disruptionRounds(m metrics) int {
	return m.sum("karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count", `consolidation_type="single"`)
}

func (c *cluster) price(t *testing.T) (total nodetype.Price) {
	for _, node := range c.nodes() {
		total += priceOfType(t, c.typeOf(t, node))
	}
	return total
}
