package engine

import "github.com/berth-sched/berth/internal/scheduler/engine/nodeset"

// maxScore is the highest score that a rule gives, before its weight.
const maxScore = 100

// A scorer is a rule's preference among the feasible nodes.
type scorer interface {
	// inputs appends sets such that two nodes that none of them tells apart score the same.
	inputs([]nodeset.Set) []nodeset.Set
	// score fills in the score of each sample. Every feasible node is like one of the samples,
	// so a range over the samples is the range over all.
	score(feasible nodeset.Set, samples []int, scores []int64)
}

// A usageScorer scores a node by its own resources alone, so its scores last until that node changes.
type usageScorer interface {
	// addScores adds weight times the score of the nodes from first on, one for each of the totals.
	// There are at most nodeset.WordSize of them.
	addScores(first int, weight int64, totals []int64)
}

type weighted[T any] struct {
	of     T
	name   string
	weight int64
}

// scaleToHighest rescales raw scores so that the highest becomes maxScore.
func scaleToHighest(scores []int64) {
	var highest int64
	for _, score := range scores {
		highest = max(highest, score)
	}
	if highest == 0 {
		return
	}
	for i, score := range scores {
		scores[i] = maxScore * score / highest
	}
}

// weightedSets is embedded by a scorer whose raw score is the weights of the sets that a node is in.
type weightedSets struct {
	sets    []nodeset.Set
	weights []int64
}

func (w *weightedSets) add(nodes nodeset.Set, weight int64) {
	w.sets, w.weights = append(w.sets, nodes), append(w.weights, weight)
}

func (w *weightedSets) inputs(sets []nodeset.Set) []nodeset.Set { return append(sets, w.sets...) }

func (w *weightedSets) addUp(samples []int, sums []int64) {
	clear(sums)
	for s, nodes := range w.sets {
		for i, node := range samples {
			if nodes.Has(node) {
				sums[i] += w.weights[s]
			}
		}
	}
}
