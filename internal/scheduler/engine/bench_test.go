package engine_test

import (
	"runtime"
	"testing"

	"github.com/berth-sched/berth/internal/testing/benchload"
)

// BenchmarkPlace is for profiling. The ratios to kube-scheduler come from conformance/.
func BenchmarkPlace(b *testing.B) {
	for _, w := range benchload.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			load := w.Make(5000, 10000)
			for b.Loop() {
				b.StopTimer()
				e := load.Engine()
				runtime.GC()
				b.StartTimer()
				if err := load.Place(e); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(load.Pods)), "ns/pod")
		})
	}
}
