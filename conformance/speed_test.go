package conformance

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/scheduler/profile"
	"github.com/berth-sched/berth/internal/testing/benchload"
)

var (
	runs        = flag.Int("runs", 5, "how many timings each figure is the median of")
	figuresFile = flag.String("figures", "", "a file to which the benchmark adds a line for each workload: name, target and both rates")
)

const (
	benchNodes, benchPods = 5000, 10000
	// Upstream is timed on the first pods only, before the cluster has filled, which can only be in its favour.
	upstreamTime, upstreamLeastPods = time.Second, 100
)

var defaultConfiguration = []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n")

// BenchmarkEngine times both schedulers from pod objects to recorded placements. Run it with -benchtime 1x.
func BenchmarkEngine(b *testing.B) {
	for _, w := range benchload.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			load := w.Make(benchNodes, benchPods)
			var ours, theirs []float64
			for range *runs {
				ours, theirs = append(ours, berthRate(b, load)), append(theirs, upstreamRate(b, load))
			}
			reportRatio(b, median(ours), median(theirs), w.Target)
			if *figuresFile != "" {
				appendLine(b, *figuresFile, fmt.Sprintf("%s\t%.0f\t%.0f\t%.2f", w.Name, w.Target, median(ours), median(theirs)))
			}
		})
	}
}

func reportRatio(b *testing.B, ours, theirs, target float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "berth-pods/s")
	b.ReportMetric(theirs, "upstream-pods/s")
	b.ReportMetric(ours/theirs, "×")
	b.ReportMetric(target, "×-target")
	if ours/theirs < target {
		b.Log("MISSED the target")
	}
}

// BenchmarkWholePlan times a berth plan process on ten times the pods, from reading its file to writing -o json.
func BenchmarkWholePlan(b *testing.B) {
	const target = 100
	berth, input := buildBerth(b), filepath.Join(b.TempDir(), "input.json")
	for _, w := range benchload.Workloads {
		if !w.Replicated {
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			if err := manifest.SaveList(b.Context(), input, w.Make(benchNodes, 10*benchPods).Manifests()); err != nil {
				b.Fatal(err)
			}
			load := w.Make(benchNodes, benchPods)
			theirs := medianOf(func() float64 { return upstreamRate(b, load) })
			ours := medianOf(func() float64 {
				runtime.GC()
				start := time.Now()
				plan, err := exec.CommandContext(b.Context(), berth, "plan", "-f", input, "-o", "json").Output()
				took := time.Since(start)
				if placed := bytes.Count(plan, []byte(`"Scheduled"`)); err != nil || placed != 10*benchPods {
					b.Fatalf("placed %d pods: %v", placed, err)
				}
				return 10 * benchPods / took.Seconds()
			})
			reportRatio(b, ours, theirs, target)
		})
	}
}

func buildBerth(b *testing.B) string {
	berth := filepath.Join(b.TempDir(), "berth")
	goCommand(b, "-C", "..", "build", "-o", berth, "./cmd/berth")
	return berth
}

// BenchmarkScaling times a tenth of the pods, and ten times the nodes, beside the usual size.
func BenchmarkScaling(b *testing.B) {
	for _, w := range benchload.Workloads {
		if !w.Replicated {
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			rate := func(nodes, pods int) float64 {
				load := w.Make(nodes, pods)
				return medianOf(func() float64 { return berthRate(b, load) })
			}
			usual := rate(benchNodes, benchPods)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(10*usual/rate(benchNodes, 10*benchPods), "×time-for-10×pods")
			b.ReportMetric(usual/rate(10*benchNodes, benchPods), "×time-for-10×nodes")
		})
	}
}

// BenchmarkWithoutClaims times pods that need no device on nodes that have some, against an engine that has neither the devices nor their rule.
func BenchmarkWithoutClaims(b *testing.B) {
	config, err := profile.Parse("config.yaml", append(slices.Clip(defaultConfiguration), "profiles: [{plugins: {multiPoint: {disabled: [{name: DynamicResources}]}}}]"...))
	must(b, err)
	for _, w := range benchload.Workloads {
		if w.Name != "bare-pods" && w.Name != "mix" { // the quickest, where a fixed cost shows most, and the most varied
			continue
		}
		b.Run(w.Name, func(b *testing.B) {
			without, with := w.Make(benchNodes, benchPods), w.Make(benchNodes, benchPods)
			with.AddGPUs(false)
			var shares []float64
			for range 5 * *runs {
				shares = append(shares, berthRate(b, with)/rateOf(b, without, without.EngineWith(config.Profiles[0])))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(shares), "×")
			if b.ReportMetric(0.95, "×-target"); median(shares) < 0.95 {
				b.Log("MISSED the target")
			}
		})
	}
}

func berthRate(b *testing.B, load *benchload.Load) float64 { return rateOf(b, load, load.Engine()) }

func rateOf(b *testing.B, load *benchload.Load, e *engine.Engine) float64 {
	runtime.GC()
	start := time.Now()
	if err := load.Place(e); err != nil {
		b.Fatal(err)
	}
	return float64(len(load.Pods)) / time.Since(start).Seconds()
}

func upstreamRate(b *testing.B, load *benchload.Load) float64 {
	u := newUpstream(b)
	defer u.Stop()
	for _, obj := range load.Cluster {
		must(b, u.Set(obj))
	}
	for _, pod := range load.Pods {
		must(b, u.Set(pod))
	}
	must(b, u.Cache.UpdateSnapshot(logr.Discard(), u.Snapshot))
	runtime.GC()
	placed, start := 0, time.Now()
	for ; placed < len(load.Pods) && (placed < upstreamLeastPods || time.Since(start) < upstreamTime); placed++ {
		u.place(load.Pods[placed])
	}
	return float64(placed) / time.Since(start).Seconds()
}

func medianOf(measure func() float64) float64 {
	values := make([]float64, *runs)
	for i := range values {
		values[i] = measure()
	}
	return median(values)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func appendLine(b *testing.B, path, line string) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = fmt.Fprintln(file, line)
	}
	if err == nil {
		err = file.Close()
	}
	if err != nil {
		b.Fatal(err)
	}
}
