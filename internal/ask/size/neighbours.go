package size

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// A swap takes up to two nodes out of a set, and puts up to two in. A missing one is -1.
type swap struct {
	out, in [2]int
	// risk is how much room it gives up for what it saves.
	risk float64
}

func (w swap) applyTo(x set) set {
	x = slices.Clone(x)
	for k := range 2 {
		if w.out[k] >= 0 {
			x[w.out[k]]--
		}
		if w.in[k] >= 0 {
			x[w.in[k]]++
		}
	}
	return x
}

// tryNeighbours changes the best set by a few nodes at a time, for as long as that improves it.
func (s *sizer) tryNeighbours(ctx context.Context, lastSample int) error {
	for improved := true; improved; {
		improved = false
		from := s.best()
		for _, w := range s.swapsOf(from) {
			if s.samples >= lastSample {
				return nil
			}
			x := s.inSomeZone(w, from)
			if x == nil || !s.isBetter(x) {
				continue
			}
			var err error
			if improved, err = s.confirm(ctx, x); err != nil {
				return err
			} else if improved {
				break
			}
		}
	}
	return nil
}

// inSomeZone applies a swap, with each new node in whichever group of its machine lets the rows hold. It returns nil if none does.
func (s *sizer) inSomeZone(w swap, from set) set {
	twins := func(i int) (same []int) {
		if i < 0 {
			return []int{-1}
		}
		for _, g := range s.groups[i].twins {
			same = append(same, g.index)
		}
		return same
	}
	seconds := twins(w.in[1])
	for _, w.in[0] = range twins(w.in[0]) {
		for _, w.in[1] = range seconds {
			if x := w.applyTo(from); s.problem.Allows(x) {
				return s.balance(x)
			}
		}
	}
	return nil
}

// swapsOf returns the swaps that cost nothing, the likeliest to hold first.
func (s *sizer) swapsOf(x set) (swaps []swap) {
	const mostOut = 24
	var used []int
	for i, n := range x {
		if n > s.problem.Min[i] {
			used = append(used, i)
		}
	}
	// The rows over all groups, which hold or fail whichever zone a new node is in.
	var broad []constraint
	var sums []float64
	for _, c := range s.constraints {
		if c.kind == Requests && !c.afterLoss && !slices.ContainsFunc(broad, func(other constraint) bool { return other.resource == c.resource }) {
			broad, sums = append(broad, c), append(sums, c.Sum(x))
		}
	}
	of := func(values []float64, pair [2]int) (total float64) {
		for _, i := range pair {
			if i >= 0 {
				total += values[i]
			}
		}
		return total
	}
	// tightness is near that of the scarcest resource.
	tightness := func(w swap) float64 {
		const softness = 0.05
		total := 0.0
		for r, c := range broad {
			total += math.Exp(-((sums[r]-of(c.Gives, w.out)+of(c.Gives, w.in))/c.Need - 1) / softness)
		}
		return softness * math.Log(total+math.SmallestNonzeroFloat64)
	}
	none := [2]int{-1, -1}
	now, cost := tightness(swap{out: none, in: none}), float64(s.rankOf(x).cost)
	ins := append(pairsOf(s.useful, len(s.useful)), none)
	for _, out := range pairsOf(used, mostOut) {
		if out[0] == out[1] && x[out[0]]-2 < s.problem.Min[out[0]] {
			continue
		}
		for _, in := range ins {
			w, saved := swap{out: out, in: in}, (of(s.problem.Costs, out)-of(s.problem.Costs, in))/cost
			if after := tightness(w); saved >= 0 && after < 0.1 {
				w.risk = after - now - saved
				swaps = append(swaps, w)
			}
		}
	}
	slices.SortStableFunc(swaps, func(a, b swap) int { return cmp.Compare(a.risk, b.risk) })
	return swaps
}

// pairsOf returns each of some groups alone, and each pair among the first of them.
func pairsOf(groups []int, first int) (pairs [][2]int) {
	for k, a := range groups {
		pairs = append(pairs, [2]int{a, -1})
		for _, b := range groups[min(k, first):min(len(groups), first)] {
			pairs = append(pairs, [2]int{a, b})
		}
	}
	return pairs
}
