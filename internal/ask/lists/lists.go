// Package lists has the operations on slices that the standard library lacks. None changes its argument.
package lists

import "slices"

// Filter returns the wanted items, or nil if there are none.
func Filter[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// GroupBy gathers the items that have the same key. It keeps the order of the items, and of each key's first appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	places := map[K]int{}
	for _, item := range items {
		k := key(item)
		place, known := places[k]
		if !known {
			place, places[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}

// Distinct returns the words in order, each once.
func Distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
