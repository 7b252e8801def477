package engine

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/release"
)

// NodeResourcesBalancedAllocation favours the nodes whose resources the pod would leave evenly used.
const NodeResourcesBalancedAllocation = "NodeResourcesBalancedAllocation"

var balanceRule = rule{
	name:   NodeResourcesBalancedAllocation,
	points: PreScore | Score,
	weight: 1,
	defaults: func(p *Profile) {
		p.BalancedResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	},
	podFields:  []*podField{&requestsField},
	nodeFields: []*nodeField{&allocatableField},
	usageScore: scoreBalance,
}

type balanceScorer struct {
	resources []scoredResource
	quick     bool
	// ofChange means that the score is of how much more even the pod would leave a node, and not of how even.
	ofChange      bool
	before, after []float64 // the fractions in use on one node
}

func scoreBalance(a *attempt) usageScorer {
	s, requests := &balanceScorer{quick: !a.engine.noCaches, ofChange: a.engine.release.Has(release.BalanceScoresChange)}, false
	for _, name := range a.profile.BalancedResources {
		if r, ok := a.scoredResource(name, a.shape.requests.held); ok {
			s.resources = append(s.resources, r)
			requests = requests || r.request != 0
		}
	}
	if !requests && a.engine.release.Has(release.BalanceSkipsNoRequests) {
		return nil
	}
	s.before, s.after = make([]float64, len(s.resources)), make([]float64, len(s.resources))
	return s
}

func (s *balanceScorer) addScores(first int, weight int64, totals []int64) {
	if s.quick && regularPair(s.resources) {
		s.addScoresOfPair(first, weight, totals)
		return
	}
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
		score := evenness(s.after[:present])
		if s.ofChange {
			score = balanceScore(score - evenness(s.before[:present]))
		}
		totals[i] += weight * score
	}
}

func (s *balanceScorer) addScoresOfPair(first int, weight int64, totals []int64) {
	x, y, n := &s.resources[0], &s.resources[1], len(totals)
	xAllocatable, xUsed, xBefore := x.allocatable[first:][:n], x.used[first:][:n], x.fractionUsed[first:][:n]
	yAllocatable, yUsed, yBefore := y.allocatable[first:][:n], y.used[first:][:n], y.fractionUsed[first:][:n]
	if !s.ofChange {
		for i := range totals {
			totals[i] += weight * evennessOfPair(fraction(xUsed[i]+x.request, xAllocatable[i]), fraction(yUsed[i]+y.request, yAllocatable[i]))
		}
		return
	}
	for i := range totals {
		after := evennessOfPair(fraction(xUsed[i]+x.request, xAllocatable[i]), fraction(yUsed[i]+y.request, yAllocatable[i]))
		totals[i] += weight * balanceScore(after-evennessOfPair(xBefore[i], yBefore[i]))
	}
}

// balanceScore maps a gain in evenness, from -50 to 50, onto the upper half of the scores.
func balanceScore(gain int64) int64 { return maxScore/2 + (maxScore/2+gain)>>1 }

func evennessOfPair(x, y float64) int64 { return int64((1 - math.Abs(x-y)/2) * maxScore) }

func fraction(part, whole int64) float64 {
	return float64(min(part, whole)) / float64(whole)
}

// evenness falls from maxScore with the standard deviation. Its rounding is upstream's,
// which depends on the order of these operations.
func evenness(fractions []float64) int64 {
	if len(fractions) == 2 {
		return evennessOfPair(fractions[0], fractions[1])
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
