// Package covering finds how many to take of some items, at least cost, so that each of some sums reaches its need.
// With fractions allowed the answer is exact, and no whole numbers can cost less.
package covering

import (
	"cmp"
	"slices"
)

// tolerance is the share of a need that counts as a rounding error.
const tolerance = 1e-9

// A Row demands that the items together give at least Need, which is positive.
type Row struct {
	// Gives has what one of each item gives. None is negative.
	Gives []float64
	Need  float64
	// WithoutLargest demands it even without the one that gives most.
	WithoutLargest bool
}

// Sum returns what these numbers of the items give.
func (r *Row) Sum(counts []int) (sum float64) {
	largest := 0.0
	for i, n := range counts {
		if n > 0 {
			sum, largest = sum+float64(n)*r.Gives[i], max(largest, r.Gives[i])
		}
	}
	if r.WithoutLargest {
		return sum - largest
	}
	return sum
}

// Holds reports whether these numbers of the items give enough.
func (r *Row) Holds(counts []int) bool { return r.Sum(counts) >= r.Need*(1-tolerance) }

// linearNeed is the most that the plain sum is sure to need.
func (r *Row) linearNeed() float64 {
	least := 0.0
	for _, amount := range r.Gives {
		if r.WithoutLargest && amount > 0 && (least == 0 || amount < least) {
			least = amount
		}
	}
	return r.Need + least
}

// A Problem has a cost, a least and a most number for each item. No cost is negative.
type Problem struct {
	Costs    []float64
	Min, Max []int
	Rows     []Row
}

// Allows reports whether these numbers are within their limits, and every row holds.
func (p *Problem) Allows(counts []int) bool {
	for i, n := range counts {
		if n < p.Min[i] || n > p.Max[i] {
			return false
		}
	}
	for i := range p.Rows {
		if !p.Rows[i].Holds(counts) {
			return false
		}
	}
	return true
}

// Round returns whole numbers near the cheapest fractions, for which every row holds that can.
func (p *Problem) Round() []int {
	counts := make([]int, len(p.Costs))
	for i, n := range p.Solve().Counts {
		counts[i] = min(max(int(n+tolerance), p.Min[i]), p.Max[i])
	}
	return p.Complete(counts)
}

// Complete adds to some numbers until every row holds that can, and then takes away what no row needs.
func (p *Problem) Complete(counts []int) []int {
	counts = slices.Clone(counts)
	for i := p.mostUseful(counts); i >= 0; i = p.mostUseful(counts) {
		counts[i]++
	}
	byCost := make([]int, 0, len(counts))
	for i, n := range counts {
		if n > p.Min[i] {
			byCost = append(byCost, i)
		}
	}
	slices.SortStableFunc(byCost, func(a, b int) int { return cmp.Compare(p.Costs[b], p.Costs[a]) })
	for _, i := range byCost {
		for counts[i]--; p.Allows(counts); {
			counts[i]--
		}
		counts[i]++
	}
	return counts
}

// mostUseful returns the item that closes most of what the rows lack for its cost, or -1 if none closes any.
func (p *Problem) mostUseful(counts []int) int {
	use := make([]float64, len(counts))
	for r := range p.Rows {
		if row := &p.Rows[r]; !row.Holds(counts) {
			lacks := row.Need - row.Sum(counts)
			for i, amount := range row.Gives {
				use[i] += min(amount/lacks, 1)
			}
		}
	}
	best := -1
	for i := range use {
		if use[i] > 0 && counts[i] < p.Max[i] && (best < 0 || use[i]*p.Costs[best] > use[best]*p.Costs[i]) {
			best = i
		}
	}
	return best
}
