package engine

import "math"

var balanceRule = rule{name: NodeResourcesBalancedAllocation, weight: 1, usageScore: scoreBalance}

// A balanceScorer favours the nodes whose resources the pod would leave more evenly used than they are.
type balanceScorer struct {
	resources     []scoredResource
	before, after []float64 // the fractions in use on one node
}

func scoreBalance(a *attempt) usageScorer {
	s, requests := &balanceScorer{}, false
	for _, name := range a.profile.BalancedResources {
		if r, ok := a.scoredResource(name, a.shape.demand.held); ok {
			s.resources = append(s.resources, r)
			requests = requests || r.request != 0
		}
	}
	if !requests {
		return nil
	}
	s.before, s.after = make([]float64, len(s.resources)), make([]float64, len(s.resources))
	return s
}

func (s *balanceScorer) addScores(first int, weight int64, totals []int64) {
	for i := range totals {
		node, present := first+i, 0
		for r := range s.resources {
			resource := &s.resources[r]
			if allocatable, used := resource.allocatable[node], resource.used[node]; allocatable > 0 {
				s.before[present] = fraction(used, allocatable)
				s.after[present] = fraction(used+resource.request, allocatable)
				present++
			}
		}
		gain := evenness(s.after[:present]) - evenness(s.before[:present])
		totals[i] += weight * (maxScore/2 + (maxScore/2+gain)/2)
	}
}

func fraction(part, whole int64) float64 {
	if uint64(part) >= uint64(whole) {
		return 1
	}
	return float64(part) / float64(whole)
}

// evenness falls from maxScore with the standard deviation. Its rounding is upstream's,
// which depends on the order of these operations.
func evenness(fractions []float64) int64 {
	if len(fractions) == 2 {
		return int64((1 - math.Abs(fractions[0]-fractions[1])/2) * maxScore)
	}
	return int64((1 - deviation(fractions)) * maxScore)
}

func deviation(values []float64) float64 {
	if len(values) < 2 {
		return 0
	}
	var sum, squares float64
	for _, v := range values {
		sum += v
	}
	mean := sum / float64(len(values))
	for _, v := range values {
		// The conversion forbids a fused multiply-add, so that every processor rounds alike.
		squares += float64((v - mean) * (v - mean))
	}
	return math.Sqrt(squares / float64(len(values)))
}
