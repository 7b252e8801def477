package engine

import (
	"testing"

	"pgregory.net/rapid"
)

// The hard cases are the amounts on either side of a whole percent.
func TestQuickPercentagesRoundLikeDivision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		allocatable := rapid.OneOf(rapid.Int64Range(1, 1<<42-1), rapid.Int64Range(1<<42-1000, 1<<42-1)).Draw(t, "allocatable")
		column := newResourceColumn(1)
		column.put(&node{allocatable: amounts{allocatable}}, 0)
		for percent := range int64(101) {
			for _, off := range []int64{-1, 0, 1} {
				r := scoredResource{resourceColumn: column, weight: 1, request: max(allocatable-allocatable*percent/100+off, 0)}
				s, quick := resourcesScorer{resources: []scoredResource{r, r}}, []int64{0}
				if s.addFreeSharesOfPair(0, 1, quick); quick[0] != s.share(0, false) {
					t.Fatalf("a request of %d leaves %d%% free, not %d%%", r.request, s.share(0, false), quick[0])
				}
			}
		}
	})
}
