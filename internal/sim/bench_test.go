package sim

import (
	"fmt"
	"runtime"
	"testing"
	"time"
)

func timed(f func()) time.Duration {
	runtime.GC()
	start := time.Now()
	f()
	return time.Since(start)
}

func largeCluster(b *testing.B) world {
	return load(b, nodes("a", 1667), nodes("b", 1667), nodes("c", 1666), classYAML("WaitForFirstConsumer"))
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
				w := largeCluster(b)
				apply := applyStep(b, workloadYAML(test.kind, "web", "100m", test.spec, ""))
				placing := timed(func() { w.run(apply) })
				restarting := timed(func() { w.run("rollout restart " + test.kind + "/web") })
				equal(b, []int{w.Counts().Running, len(w.Decisions())}, []int{test.pods, 2 * test.pods})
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
	documents := []string{workloadYAML("DaemonSet", "logs", "10m", "", "")}
	for i := range workloads {
		name := fmt.Sprint("web-", i)
		documents = append(documents, workloadYAML("Deployment", name, "100m", fmt.Sprint("replicas: ", replicas), ""), budgetYAML(name, "maxUnavailable: 1"))
	}
	w, apply := largeCluster(b), applyStep(b, documents...)
	placing := timed(func() { w.run(apply) }).Seconds() / float64(w.Counts().Running)
	checkpoint := w.Checkpoint()
	for name, verb := range map[string]string{"Drain": "drain --ignore-daemonsets", "Lose": "lose nodes"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				moved := 0
				moving := timed(func() {
					for i := range trials {
						moved += len(timeline(w.run(fmt.Sprintf("%s a%d", verb, i+1)), Scheduled, byNode))
						w.Rollback(checkpoint)
					}
				})
				b.ReportMetric(float64(moving.Microseconds())/trials, "µs/node")
				b.ReportMetric(moving.Seconds()/float64(moved)/placing, "moving/placing")
			}
		})
	}
}
