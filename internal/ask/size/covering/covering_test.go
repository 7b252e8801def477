package covering

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

const mostOfEach = 6

func randomProblem(seed uint64) *Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	p := &Problem{}
	for range 1 + r.IntN(4) {
		p.Costs, p.Min, p.Max = append(p.Costs, float64(r.IntN(9))), append(p.Min, r.IntN(4)/3), append(p.Max, 1+r.IntN(mostOfEach))
	}
	for range 1 + r.IntN(5) {
		unit := math.Pow(1000, float64(r.IntN(5)))
		row := Row{Need: unit * float64(1+r.IntN(12)), WithoutLargest: r.IntN(5) == 0}
		for range p.Costs {
			row.Gives = append(row.Gives, unit*float64(r.IntN(6)))
		}
		p.Rows = append(p.Rows, row)
	}
	return p
}

func costOf(p *Problem, counts []int) (cost float64) {
	for i, n := range counts {
		cost += float64(n) * p.Costs[i]
	}
	return cost
}

// cheapest tries every combination of whole numbers. It is infinite if none is allowed.
func cheapest(p *Problem, counts []int) float64 {
	least := math.Inf(1)
	if len(counts) == len(p.Costs) {
		if p.Allows(counts) {
			return costOf(p, counts)
		}
		return least
	}
	for n := range mostOfEach + 1 {
		least = min(least, cheapest(p, append(counts, n)))
	}
	return least
}

func TestRandomProblems(t *testing.T) {
	solvable := 0
	for seed := range uint64(600) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := randomProblem(seed)
			solution, best, rounded := p.Solve(), cheapest(p, nil), p.Round()
			if math.IsInf(best, 1) {
				return
			}
			solvable++
			if solution.Cost > best+1e-6 {
				t.Errorf("the bound is %v, but whole numbers cost %v", solution.Cost, best)
			}
			// Fractions that satisfy every row at the cost of a lower bound are the cheapest.
			if cost := dot(solution.Counts, p.Costs); math.Abs(cost-solution.Cost) > 1e-6 {
				t.Errorf("the fractions cost %v, and the bound is %v", cost, solution.Cost)
			}
			for i, row := range p.Rows {
				if gives := dot(row.Gives, solution.Counts); gives < row.linearNeed()*(1-1e-6) {
					t.Errorf("row %d gets %v of %v", i, gives, row.linearNeed())
				}
			}
			for i, excess := range solution.Excess {
				if n := solution.Counts[i]; excess < -1e-9 || n > float64(p.Max[i])+1e-6 || excess > 1e-9 && n > float64(p.Min[i])+1e-6 {
					t.Errorf("item %d is taken %v times, at an excess of %v", i, n, excess)
				}
			}
			if !p.Allows(rounded) {
				t.Errorf("%v is not allowed", rounded)
			}
		})
	}
	if solvable < 200 && !t.Failed() && flag.Lookup("test.run").Value.String() == "" {
		t.Errorf("only %d problems have a solution", solvable)
	}
}

func TestTheCheapestFractions(t *testing.T) {
	p := Problem{Costs: []float64{4, 6, 9}, Min: []int{0, 0, 0}, Max: []int{99, 99, 99}, Rows: []Row{
		{Gives: []float64{4, 4, 4}, Need: 40}, {Gives: []float64{8, 32, 32}, Need: 200},
	}}
	// Five of the first and five of the second meet both needs exactly.
	if got := p.Solve(); math.Abs(got.Cost-50) > 1e-9 || math.Abs(got.Excess[2]-3) > 1e-9 || math.Abs(got.Shares[0]+got.Shares[1]-50) > 1e-9 {
		t.Errorf("got %+v", got)
	}
}
