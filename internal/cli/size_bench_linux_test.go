package cli

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/testing/sizing"
)

// BenchmarkSize compares the price with the lower bound, and the time of a whole process with that of a plan on the answer.
// It also plans each answer under seeds that the search has not seen.
func BenchmarkSize(b *testing.B) {
	const problems, plans, unseen = 10, 21, 1000
	for _, deployments := range []int{150, 5000} {
		b.Run(fmt.Sprint(deployments, "Deployments"), func(b *testing.B) {
			for b.Loop() {
				var prices, times []float64
				held := 0
				for seed := uint64(1); seed <= problems; seed++ {
					p := writeSizeProblem(b, sizing.New(seed, deployments))
					output, seconds, err := timeBerth(b, "size", "-f", p.workloads, "--node-types", p.types)
					var got sized
					if err != nil || json.Unmarshal(output, &got) != nil {
						b.Fatalf("seed %d: %v\n%s", seed, err, output)
					}
					nodes, _ := p.writeNodes(b, got.Nodes)
					var planTimes []float64
					for i := range plans {
						_, seconds, err := timeBerth(b, "plan", "-f", nodes, "-f", p.workloads, "--seed", strconv.Itoa(unseen+i))
						if planTimes = append(planTimes, seconds); err == nil {
							held++
						}
					}
					prices, times = append(prices, got.HourlyPrice/got.LowerBound), append(times, seconds/median(planTimes))
					fmt.Printf("seed %d: %.4f an hour, %.3f times the bound, in %.1f s or %.0f plans\n", seed, got.HourlyPrice, prices[seed-1], seconds, times[seed-1])
				}
				b.ReportMetric(100*float64(held)/(problems*plans), "%-unseen-seeds-held")
				b.ReportMetric(median(times), "median-time/plan")
				for _, target := range []struct {
					unit        string
					value, most float64
				}{{"median-price/bound", median(prices), 1.06}, {"worst-price/bound", slices.Max(prices), 1.09}, {"worst-time/plan", slices.Max(times), 100}} {
					if b.ReportMetric(target.value, target.unit); target.value > target.most {
						fmt.Printf("missed: %s is %.3f, and the target is %v\n", target.unit, target.value, target.most)
					}
				}
			}
		})
	}
}

func timeBerth(b *testing.B, args ...string) (output []byte, seconds float64, err error) {
	start := time.Now()
	output, err = exec.CommandContext(b.Context(), "berth", append(args, "-o", "json")...).Output()
	return output, time.Since(start).Seconds(), err
}
