//go:build linux

package main

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/berth-sched/berth/internal/live"
)

// flatGrowth is the most that the live heap may grow from the first half of the turnover to the second.
const flatGrowth = 1.15

type report struct {
	given    settings
	build    string
	bursts   map[contender]rounds
	turnover []memorySample
}

type target struct {
	name, measured, wanted string
	met                    bool
}

// print reports whether every target that was measured is met.
func (r *report) print(out io.Writer) bool {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	defer w.Flush()
	fmt.Fprintln(w, r.build)
	var targets []target
	if r.bursts != nil {
		r.printBursts(w)
		targets = r.burstTargets()
	}
	if r.turnover != nil {
		fmt.Fprintln(w, "pods come and gone\tlargest live heap\tresident")
		for samples := range slices.Chunk(r.turnover, turnoverSamples/10) {
			last := samples[len(samples)-1]
			fmt.Fprintf(w, "%d\t%s\t%s\n", last.pods, mebibytes(largestHeap(samples)), mebibytes(last.resident))
		}
		fmt.Fprintln(w)
		half := len(r.turnover) / 2
		growth := largestHeap(r.turnover[half:]) / largestHeap(r.turnover[:half])
		targets = append(targets, target{"live heap, second half against first", times(growth), "at most " + times(flatGrowth), growth <= flatGrowth})
	}
	for _, t := range targets {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", t.name, t.measured, t.wanted, map[bool]string{true: "met", false: "MISSED"}[t.met])
	}
	return !slices.ContainsFunc(targets, func(t target) bool { return !t.met })
}

// method says what the figures depend on.
const method = `%d pods on %d nodes, each contender on a fresh control plane. Rounds: %d, of which these are the medians.
Every contender shares this machine's %d cores with etcd and the API server. That slows kube-scheduler most, since it computes most.
berth sets GOGC=%d itself, and kube-scheduler has Go's default of 100. The second column gives berth that default too.
Both programs are read from the disk at each start. Peak memory is resident size, the pages of the program included.

`

func (r *report) printBursts(w io.Writer) {
	fmt.Fprintf(w, method, r.given.pods, r.given.nodes, r.given.rounds, runtime.NumCPU(), live.GCPercent)
	b, u, s := r.bursts[berth], r.bursts[untuned], r.bursts[stock]
	fmt.Fprintf(w, "\t%s\t%s\t%s\t%s\n", berth, untuned, stock, ceiling)
	fmt.Fprintf(w, "bindings a second, first to last\t%.0f\t%.0f\t%.0f\t%.0f\n",
		b.median(bindingRate), u.median(bindingRate), s.median(bindingRate), r.bursts[ceiling].median(bindingRate))
	for _, row := range []struct {
		name string
		of   func(rounds) string
	}{
		{"pods a second, first binding to last event", func(r rounds) string { return fmt.Sprintf("%.0f", r.median(rateWithEvents)) }},
		{"CPU time, start-up and events included", func(r rounds) string { return seconds(r.median(cpuSeconds)) }},
		{"peak memory", func(r rounds) string { return mebibytes(r.median(peakMemory)) }},
		{"  pages of the program, at the end", func(r rounds) string { return mebibytes(r.median(mappedFiles)) }},
		{"events written, fewest", func(r rounds) string { return fmt.Sprint(r.fewestEvents()) }},
		{"last event after last binding", func(r rounds) string { return seconds(r.median(eventLag)) }},
		{"one pod when idle, median", func(r rounds) string { return milliseconds(r.delay(50)) }},
		{"one pod when idle, 99th percentile", func(r rounds) string { return milliseconds(r.delay(99)) }},
	} {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t\n", row.name, row.of(b), row.of(u), row.of(s))
	}
	fmt.Fprintf(w, "\nWith events, berth has %s the rate of kube-scheduler. With GOGC=100 for both, it has %s of the peak memory.\n\n",
		times(b.against(s, rateWithEvents)), percent(u.against(s, peakMemory)))
}

func (r *report) burstTargets() []target {
	b, s := r.bursts[berth], r.bursts[stock]
	speed, share := b.against(s, bindingRate), b.against(r.bursts[ceiling], bindingRate)
	cpu, memory := b.against(s, cpuSeconds), b.against(s, peakMemory)
	lag, dropped := b.median(eventLag), r.given.pods-b.fewestEvents()
	return []target{
		{"bindings a second, against kube-scheduler", times(speed), "at least 6x", speed >= 6},
		{"bindings a second, against the ceiling", percent(share), "at least 80%", share >= 0.8},
		{"CPU time, against kube-scheduler", percent(cpu), "at most 10%", cpu <= 0.1},
		{"peak memory, against kube-scheduler", percent(memory), "at most 50%", memory <= 0.5},
		{"last event after last binding", seconds(lag), "within " + eventDeadline.String(), lag <= eventDeadline.Seconds()},
		{"events dropped in the worst round", fmt.Sprint(dropped), "none", dropped == 0},
	}
}

// describeBuild gives the size of a binary and the settings that bear on it.
func describeBuild(path string) (string, error) {
	file, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("berth is a binary of %.0f MB, built by %s", float64(file.Size())/1e6, info.GoVersion)
	for _, setting := range info.Settings {
		if slices.Contains([]string{"-tags", "-ldflags", "CGO_ENABLED"}, setting.Key) {
			text += fmt.Sprintf(", %s=%s", setting.Key, setting.Value)
		}
	}
	return text + ".", nil
}

func largestHeap(samples []memorySample) (largest float64) {
	for _, s := range samples {
		largest = max(largest, s.liveHeap)
	}
	return largest
}

func seconds(s float64) string            { return fmt.Sprintf("%.1f s", s) }
func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
func mebibytes(bytes float64) string      { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
func percent(ratio float64) string        { return fmt.Sprintf("%.1f%%", 100*ratio) }
func times(ratio float64) string          { return fmt.Sprintf("%.2fx", ratio) }
