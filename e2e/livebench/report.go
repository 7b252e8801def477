//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"
)

// flatGrowth is the most that the live heap may grow from the first half of the turnover to the second.
const flatGrowth = 1.15

type report struct {
	given    settings
	bursts   map[contender]burst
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

func (r *report) printBursts(w io.Writer) {
	b, s := r.bursts[berth], r.bursts[stock]
	fmt.Fprintf(w, "%d pods on %d nodes\t%s\t%s\t%s\n", r.given.pods, r.given.nodes, berth, stock, ceiling)
	fmt.Fprintf(w, "bindings a second\t%.0f\t%.0f\t%.0f\n", b.bindingsPerSecond, s.bindingsPerSecond, r.bursts[ceiling].bindingsPerSecond)
	for _, row := range []struct {
		name string
		of   func(burst) string
	}{
		{"CPU time, start-up and events included", func(b burst) string { return fmt.Sprintf("%.1f s", b.cpu.Seconds()) }},
		{"peak memory", func(b burst) string { return mebibytes(b.peakMemory) }},
		{"events written", func(b burst) string { return fmt.Sprint(b.events) }},
		{"last event after last binding", func(b burst) string { return fmt.Sprintf("%.1f s", b.eventLag.Seconds()) }},
		{"one pod when idle, median", func(b burst) string { return percentile(b.delays, 50) }},
		{"one pod when idle, 99th percentile", func(b burst) string { return percentile(b.delays, 99) }},
	} {
		fmt.Fprintf(w, "%s\t%s\t%s\t\n", row.name, row.of(b), row.of(s))
	}
	fmt.Fprintln(w)
}

func (r *report) burstTargets() []target {
	b, s := r.bursts[berth], r.bursts[stock]
	speed, share := b.bindingsPerSecond/s.bindingsPerSecond, b.bindingsPerSecond/r.bursts[ceiling].bindingsPerSecond
	cpu, memory := b.cpu.Seconds()/s.cpu.Seconds(), b.peakMemory/s.peakMemory
	return []target{
		{"bindings a second, against kube-scheduler", times(speed), "at least 6x", speed >= 6},
		{"bindings a second, against the ceiling", percent(share), "at least 70%", share >= 0.7},
		{"CPU time, against kube-scheduler", percent(cpu), "at most 10%", cpu <= 0.1},
		{"peak memory, against kube-scheduler", percent(memory), "at most 50%", memory <= 0.5},
		{"last event after last binding", fmt.Sprintf("%.1f s", b.eventLag.Seconds()), "within " + eventDeadline.String(), b.eventLag <= eventDeadline},
		{"events dropped", fmt.Sprint(r.given.pods - b.events), "none", b.events == r.given.pods},
	}
}

func largestHeap(samples []memorySample) (largest float64) {
	for _, s := range samples {
		largest = max(largest, s.liveHeap)
	}
	return largest
}

// percentile takes the nearest rank.
func percentile(sorted []time.Duration, p float64) string {
	rank := int(math.Ceil(p / 100 * float64(len(sorted))))
	return fmt.Sprintf("%.1f ms", sorted[rank-1].Seconds()*1000)
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
func percent(ratio float64) string   { return fmt.Sprintf("%.1f%%", 100*ratio) }
func times(ratio float64) string     { return fmt.Sprintf("%.2fx", ratio) }
