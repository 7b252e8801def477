package whatif_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random cluster")
	clusters  = flag.Uint64("clusters", 1, "how many random clusters to play")
	stepCount = flag.Int("steps", 20, "how many random steps to play on each")
)

func TestRandomStepsEndAsInASandbox(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			playRandomSteps(t, seed)
		})
	}
}

func playRandomSteps(t *testing.T, seed uint64) {
	w := &randomCluster{Rand: rand.New(rand.NewPCG(seed, 0))}
	s, p := newSandbox(t), newPlan()
	cluster, workloads := writeFile(t, "cluster.yaml", w.cluster()), w.workloads()
	s.addNodes(t, cluster)
	p.play(t, "apply -f "+cluster)

	story := fmt.Sprintf("replay: go test ./e2e/whatif -run TestRandomSteps -seed %d -steps %d\n%s\n", seed, *stepCount, workloads)
	command, moves := "apply -f "+writeFile(t, "workloads.yaml", workloads), 0
	for range *stepCount + 1 {
		before := countPods(p.pods()).String()
		ours := p.play(t, command)
		refused := len(ours.Refusals) > 0
		// A plan sees that a drain is stuck for good; kubectl has to be told when to give up.
		if strings.HasPrefix(command, "drain") {
			command += map[bool]string{true: " --timeout=8s", false: " --timeout=2m"}[refused]
		}
		story += "\n" + command
		if theirs := s.play(t, command); refused != (theirs.Status != 0) {
			t.Fatalf("%s\nkubectl ends with %d: %s\nberth refuses: %v", story, theirs.Status, theirs.Stderr, ours.Refusals)
		}
		s.await(t, p, story+"\n\nbefore the last step:\n"+before)
		if countPods(p.pods()).String() != before {
			moves++
		}
		command = w.step()
	}
	if moves < *stepCount/3 {
		t.Errorf("only %d steps moved a pod:\n%s", moves, story)
	}
}
