package whatif_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// roaming is the workload that may run on any node, so that scores place it. Its pods come and go one at a time.
const roaming = "roaming"

// scoredParts draws what only scores read. It has random numbers of its own, so that it changes no other choice of a seed.
type scoredParts struct{ *rand.Rand }

// nodeSize has room for every pod's cpu, so that the roaming pods take nobody's.
func (s scoredParts) nodeSize() string {
	return fmt.Sprintf("cpu: %d, memory: %dGi", 44+s.IntN(50), 40+s.IntN(200))
}

var roamingWorkload = workload("StatefulSet", "default", roaming, "replicas: 0, ", `{nodeSelector: {open: "yes"}, containers: [{name: app, image: app}]}`)

func (s scoredParts) step() string {
	return fmt.Sprintf(`patch sts/%s -p '{"spec":{"replicas":%d,"template":{"spec":{"containers":[{"name":"app","resources":{"requests":{"cpu":"%dm","memory":"%dGi"}}}]}}}}'`,
		roaming, 2+s.IntN(4), 500+s.IntN(4500), 1+s.IntN(30))
}

// leavesScoresToChance reports whether scores placed a roaming pod at a tie, or in a race with another pod.
func leavesScoresToChance(scored []engine.Decision, decisions []sim.Decision) bool {
	evicted, others := 0, 0
	for _, d := range decisions {
		if d.Workload.Name == roaming && d.Outcome == sim.Evicted {
			evicted++
		} else if d.Workload.Name != roaming && d.Outcome == sim.Scheduled {
			others++
		}
	}
	return slices.ContainsFunc(scored, func(d engine.Decision) bool { return d.Ties > 1 || evicted > 1 || others > 0 })
}

// playScoredStep plays a step in which scores place a pod, if one is found. With at most one node open, there is none.
func (g *game) playScoredStep(t *testing.T, w *randomCluster) {
	t.Helper()
	for range 20 {
		if command := w.scored.step(); g.first.try(t, command).fair && len(*g.first.scored) > 0 {
			g.playStep(t, command)
			return
		}
	}
}
