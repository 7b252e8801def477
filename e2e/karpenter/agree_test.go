package karpenter_test

import (
	"flag"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/berth-sched/berth/internal/testing/randompools"
)

var (
	clusters  = flag.Int("clusters", 0, "run Karpenter on this many random cases")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first case")
	record    = flag.Bool("record", false, "keep what Karpenter does in testdata")
)

// recordedSeeds have a recording each, from seed 1. That many cases must exercise every feature.
const recordedSeeds = 40

func TestSameWorkloadsRun(t *testing.T) {
	count := *clusters
	if count == 0 && *record {
		count = recordedSeeds
	}
	if count == 0 {
		t.Skip("needs -clusters or -record")
	}
	compare(t, *firstSeed, count, func(t *testing.T, c writtenCase) outcome {
		judged := provision(t, c.Case, c.objectsFile)
		if *record {
			recording{input: digest(t, c.objectsFile, c.typesFile), outcome: judged}.write(t, c.seed)
		}
		return judged
	})
}

func TestSameWorkloadsRunAsRecorded(t *testing.T) {
	compare(t, 1, recordedSeeds, func(t *testing.T, c writtenCase) outcome {
		r := readRecording(t, c.seed)
		if r.input != digest(t, c.objectsFile, c.typesFile) {
			t.Fatal("the generator has changed since Karpenter was recorded: run make record-karpenter")
		}
		return r.outcome
	})
}

type writtenCase struct {
	randompools.Case
	seed                   uint64
	objectsFile, typesFile string
}

// compare holds a plan of each case to what the judge says.
func compare(t *testing.T, first uint64, count int, judge func(*testing.T, writtenCase) outcome) {
	seen := &coverage{features: map[randompools.Feature]bool{}}
	t.Cleanup(func() { seen.report(t) }) // after the parallel subtests
	for seed := first; seed < first+uint64(count); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("replay, and keep the files: go test ./e2e/karpenter -v -run 'SameWorkloadsRun$' -clusters 1 -seed %d -artifacts", seed)
				}
			}()
			c := writtenCase{Case: randompools.New(seed), seed: seed}
			var err error
			c.objectsFile, c.typesFile, err = c.Write(t.ArtifactDir())
			check(t, err)
			want := judge(t, c).only(c.Compared)
			seen.add(c.Case, want)
			got := plan(t, c.objectsFile, c.typesFile)
			for _, workload := range c.Compared {
				planned, judged := got[workload], want[workload]
				difference := fmt.Sprintf("%s ends as %+v in the plan, and as %+v under Karpenter", workload, planned, judged)
				switch more := judged.Running - planned.Running; {
				case planned == judged:
				case workload == c.Doubled && more > 0 && more <= planned.Running && more == planned.Pending-judged.Pending:
					t.Log("known difference: " + difference)
				default:
					t.Error(difference)
				}
			}
		})
	}
}

// coverage is what the cases have exercised, and how their workloads ended under Karpenter.
type coverage struct {
	lock                            sync.Mutex
	features                        map[randompools.Feature]bool
	cases, running, partly, pending int
}

func (c *coverage) add(given randompools.Case, judged outcome) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.cases++
	maps.Copy(c.features, given.Features)
	for _, p := range judged {
		switch {
		case p.Pending == 0:
			c.running++
		case p.Running == 0:
			c.pending++
		default:
			c.partly++
		}
	}
}

func (c *coverage) report(t *testing.T) {
	t.Logf("%d cases: %d workloads run, %d run in part, and %d are Pending", c.cases, c.running, c.partly, c.pending)
	if c.cases < recordedSeeds {
		return
	}
	for _, feature := range randompools.Features() {
		if !c.features[feature] {
			t.Errorf("no case has %s", feature)
		}
	}
	if min(c.running, c.partly, c.pending) == 0 {
		t.Error("some workloads should end in each of those ways")
	}
}
