package karpenter_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/berth-sched/berth/e2e/harness"
	"github.com/berth-sched/berth/internal/testing/sizing"
)

var (
	problems  = flag.Int("problems", 0, "compare prices on this many problems, from seed 1")
	figures   = flag.String("figures", "", "add Karpenter's prices to this file as they come, and do not run a problem again that it has")
	timeLimit = flag.Duration("consolidate-for", time.Hour, "how long Karpenter may go on replacing the nodes of one problem")
)

// A comparison is what Karpenter and berth size would pay for one problem.
type comparison struct {
	karpenter   bill
	HourlyPrice float64 `json:"hourlyPrice"`
	LowerBound  float64 `json:"lowerBound"`
}

// TestPrices is a benchmark of prices. It is a test because benchmarks cannot run side by side, and these mostly wait.
func TestPrices(t *testing.T) {
	if *problems == 0 {
		t.Skip("needs -problems")
	}
	comparisons := make([]comparison, *problems)
	t.Run("seed", func(t *testing.T) {
		for i := range comparisons {
			t.Run(fmt.Sprint(i+1), func(t *testing.T) {
				t.Parallel()
				comparisons[i] = comparePrices(t, uint64(i+1))
			})
		}
	})
	if !t.Failed() {
		reportPrices(t, comparisons)
	}
}

func comparePrices(t *testing.T, seed uint64) (c comparison) {
	problem := sizing.New(seed, 150)
	workloads, types, err := problem.Write(t.ArtifactDir())
	check(t, err)
	kept, id := billFile(*figures), digest(t, workloads, types)
	var found bool
	if c.karpenter, found = kept.find(t, id); !found {
		c.karpenter = consolidate(t, problem, workloads, *timeLimit)
		kept.add(t, seed, id, c.karpenter)
	}
	answer := harness.MustRun(t, exec.Command(harness.BerthPath(t), "size", "-f", workloads, "--node-types", types, "-o", "json"))
	check(t, json.Unmarshal([]byte(answer), &c))
	if c.LowerBound <= 0 || c.LowerBound > min(c.HourlyPrice, c.karpenter.Consolidated.Float()) {
		t.Errorf("%v is no lower bound: berth pays %v, and Karpenter %v", c.LowerBound, c.HourlyPrice, c.karpenter.Consolidated)
	}
	return c
}

func reportPrices(t *testing.T, comparisons []comparison) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "seed\tlower bound\tKarpenter at first\tconsolidated\tberth size\tKarpenter's moves\tits timeouts\tit ended quiet")
	var ratios []float64
	lower := 0
	for i, c := range comparisons {
		cell := func(price float64) string { return fmt.Sprintf("%.2f (%.3f)", price, price/c.LowerBound) }
		k := c.karpenter
		fmt.Fprintf(table, "%d\t%.2f\t%s\t%s\t%s\t%d\t%d\t%t\n",
			i+1, c.LowerBound, cell(k.First.Float()), cell(k.Consolidated.Float()), cell(c.HourlyPrice), k.Moves, k.Timeouts, k.Quiet)
		ratios = append(ratios, c.HourlyPrice/c.LowerBound)
		if c.HourlyPrice < k.Consolidated.Float() {
			lower++
		}
	}
	check(t, table.Flush())
	slices.Sort(ratios)
	n := len(ratios)
	fmt.Printf("berth is lower in %d of %d. It pays %.3f times the bound in the median, and %.3f at worst.\n", lower, n, (ratios[(n-1)/2]+ratios[n/2])/2, ratios[n-1])
	if lower*10 < n*9 {
		t.Error("berth should be lower in nine of ten")
	}
}
