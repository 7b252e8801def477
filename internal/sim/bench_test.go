package sim_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/testing/simtest"
)

func timed(f func()) time.Duration {
	runtime.GC()
	start := time.Now()
	f()
	return time.Since(start)
}

func largeCluster(b *testing.B) simtest.Cluster {
	return simtest.Load(b, simtest.Nodes("a", 1667), simtest.Nodes("b", 1667), simtest.Nodes("c", 1666), simtest.StorageClass("WaitForFirstConsumer"))
}

func reportRatio(b *testing.B, unit string, ratio, most float64) {
	b.ReportMetric(ratio, unit)
	if ratio > most {
		b.Errorf("%s is %.1f, and should be at most %v", unit, ratio, most)
	}
}

// BenchmarkRollout restarts a workload on 5,000 nodes, and compares that with placing it.
func BenchmarkRollout(b *testing.B) {
	for _, test := range []struct {
		name, kind, spec string
		pods             int
	}{
		{"Deployment", "Deployment", "replicas: 100000", 100_000},
		{"DeploymentOneByOne", "Deployment", "replicas: 100000, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", 100_000},
		{"StatefulSet", "StatefulSet", "replicas: 100000", 100_000},
		{"DaemonSet", "DaemonSet", "", 5000},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				c := largeCluster(b)
				apply := simtest.ApplyStep(b, simtest.Workload(test.kind, "web", "100m", test.spec, ""))
				placing := timed(func() { c.Must(apply) })
				restarting := timed(func() { c.Must("rollout restart " + test.kind + "/web") })
				simtest.Equal(b, []int{c.Counts().Running, len(c.Decisions())}, []int{test.pods, 2 * test.pods})
				b.ReportMetric(placing.Seconds(), "s/placing")
				reportRatio(b, "restart/placing", restarting.Seconds()/placing.Seconds(), 10)
			}
		})
	}
}

// BenchmarkOneNode drains or loses a node among 5,000 and rolls that back, and compares the cost
// of each pod that moves with that of placing one.
func BenchmarkOneNode(b *testing.B) {
	const workloads, replicas, trials = 290, 500, 500
	documents := []string{simtest.Workload("DaemonSet", "logs", "10m", "", "")}
	for i := range workloads {
		name := fmt.Sprint("web-", i)
		documents = append(documents, simtest.Workload("Deployment", name, "100m", fmt.Sprint("replicas: ", replicas), ""), simtest.Budget(name, "maxUnavailable: 1"))
	}
	c, apply := largeCluster(b), simtest.ApplyStep(b, documents...)
	placing := timed(func() { c.Must(apply) }).Seconds() / float64(c.Counts().Running)
	checkpoint := c.Checkpoint()
	for name, verb := range map[string]string{"Drain": "drain --ignore-daemonsets", "Lose": "lose nodes"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				moved := 0
				moving := timed(func() {
					for i := range trials {
						moved += len(simtest.Timeline(c.Must(fmt.Sprintf("%s a%d", verb, i+1)), sim.Scheduled, simtest.ByNode))
						c.Rollback(checkpoint)
					}
				})
				b.ReportMetric(float64(moving.Microseconds())/trials, "µs/node")
				b.ReportMetric(moving.Seconds()/float64(moved)/placing, "moving/placing")
			}
		})
	}
}
