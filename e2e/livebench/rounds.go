//go:build linux

package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// rounds are one contender's bursts.
type rounds []burst

// A figure is one number of a burst.
type figure func(burst) float64

func bindingRate(b burst) float64    { return b.bindingsPerSecond }
func rateWithEvents(b burst) float64 { return b.podsPerSecond }
func cpuSeconds(b burst) float64     { return b.cpu.Seconds() }
func peakMemory(b burst) float64     { return b.peakMemory }
func mappedFiles(b burst) float64    { return b.mappedFiles }
func eventLag(b burst) float64       { return b.eventLag.Seconds() }

func (r rounds) median(of figure) float64 {
	values := make([]float64, len(r))
	for i, b := range r {
		values[i] = of(b)
	}
	slices.Sort(values)
	return (values[(len(r)-1)/2] + values[len(r)/2]) / 2
}

// against is the ratio of the medians.
func (r rounds) against(other rounds, of figure) float64 { return r.median(of) / other.median(of) }

func (r rounds) fewestEvents() int {
	return slices.MinFunc(r, func(a, b burst) int { return cmp.Compare(a.events, b.events) }).events
}

// delay takes the nearest rank among the single pods of all rounds.
func (r rounds) delay(percentile float64) time.Duration {
	var delays []time.Duration
	for _, b := range r {
		delays = append(delays, b.delays...)
	}
	slices.Sort(delays)
	return delays[int(math.Ceil(percentile/100*float64(len(delays))))-1]
}
