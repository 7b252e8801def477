package step

import "slices"

// A Result is what kubectl would have printed.
type Result struct {
	Output   []string
	Warnings []string
	// Refusals are why kubectl would have failed, or would never have ended.
	Refusals []error

	// OneLineANode means that Output has a line for each node, which reads best as a list.
	OneLineANode bool
	// EvictionLines are the indexes in Output of the lines that each say that a drain evicted a pod.
	EvictionLines []int
	// DaemonSetWarnings are the indexes in Warnings of those that say only that a drain ignored DaemonSets' pods.
	DaemonSetWarnings []int
}

// OutputWithoutEvictions returns the output but for its EvictionLines.
func (r *Result) OutputWithoutEvictions() []string { return without(r.Output, r.EvictionLines) }

// WarningsWithoutDaemonSets returns the warnings but for the DaemonSetWarnings.
func (r *Result) WarningsWithoutDaemonSets() []string {
	return without(r.Warnings, r.DaemonSetWarnings)
}

func without(lines []string, sortedIndexes []int) (rest []string) {
	for i, line := range lines {
		if _, found := slices.BinarySearch(sortedIndexes, i); !found {
			rest = append(rest, line)
		}
	}
	return rest
}
