package engine

import (
	"math"
	"slices"

	"github.com/berth-sched/berth/internal/scheduler/engine/nodeset"
)

// A ranking is the working space for finding the best nodes.
//
// Usage scores differ from node to node, but are kept in a table. The other scores are
// normalised anew for each pod, but take few values: the feasible nodes fall into buckets
// whose nodes agree on all their inputs. So one sample stands for each bucket, and the best
// nodes are those with the highest usage score in the best of a few buckets.
type ranking struct {
	feasible, best nodeset.Set
	buckets        []nodeset.Set // the first few are in use, and the rest are spare
	inputs         []nodeset.Set
	samples        []int
	scores, totals []int64
	word           [nodeset.WordSize]int64
}

func (r *ranking) feasibleSet(l *layout) nodeset.Set {
	if r.feasible == nil {
		r.feasible, r.best = l.none(), l.none()
	}
	return r.feasible
}

// nodesPerBucket is the average size below which buckets cost more than scoring each node.
const nodesPerBucket = 8

// best returns the feasible nodes with the top total, in a set that the next decision reuses.
func (a *attempt) best(feasible nodeset.Set, count int) nodeset.Set {
	r := &a.layout.ranking
	a.table.refresh(a.layout)
	if !a.engine.noCaches {
		r.inputs = r.inputs[:0]
		for _, s := range a.scorers {
			r.inputs = s.of.inputs(r.inputs)
		}
		if buckets := r.split(feasible, count, r.inputs); buckets != nil {
			return a.bestOfBuckets(feasible, buckets)
		}
	}
	return a.bestOfNodes(feasible, nil)
}

// split divides so many nodes by each input in turn. It returns nil if that makes too many buckets to be of use.
func (r *ranking) split(nodes nodeset.Set, size int, inputs []nodeset.Set) []nodeset.Set {
	// Buckets cost next to nothing in a cluster whose sets are one word long.
	limit := max(size/nodesPerBucket, nodeset.WordSize/len(nodes))
	spare := func(i int) nodeset.Set {
		if i == len(r.buckets) {
			r.buckets = append(r.buckets, make(nodeset.Set, len(nodes)))
		}
		return r.buckets[i]
	}
	copy(spare(0), nodes)
	count := 1
	for _, input := range inputs {
		for i := range count {
			if bucket := r.buckets[i]; bucket.Intersects(input) && !bucket.Within(input) {
				if count >= limit {
					return nil
				}
				bucket.Move(input, spare(count))
				count++
			}
		}
	}
	return r.buckets[:count]
}

func (a *attempt) bestOfBuckets(feasible nodeset.Set, buckets []nodeset.Set) nodeset.Set {
	r := &a.layout.ranking
	r.samples = r.samples[:0]
	for _, bucket := range buckets {
		r.samples = append(r.samples, bucket.First())
	}
	totals := a.scoreSamples(feasible)

	// Starting from the highest total, most buckets prove to have no chance after a bit or two of their usage scores.
	const done = math.MinInt64
	top := int64(-1)
	for total := slices.Max(totals); total != done; total = slices.Max(totals) {
		var level nodeset.Set
		for i, bucket := range buckets {
			if totals[i] != total {
				continue
			}
			if totals[i] = done; level == nil {
				level = bucket
			} else {
				level.Or(bucket)
			}
		}
		usage, reached := a.table.scores.KeepHighest(level, top-total)
		if reached && total+usage > top {
			top = total + usage
			copy(r.best, level)
		} else if reached {
			r.best.Or(level)
		}
	}
	return r.best
}

// bestOfNodes scores each node, and adds the extenders' scores, which go by the nodes' names.
func (a *attempt) bestOfNodes(feasible nodeset.Set, byExtenders map[string]int64) nodeset.Set {
	r := &a.layout.ranking
	r.samples = slices.AppendSeq(r.samples[:0], feasible.All())
	totals := a.scoreSamples(feasible)
	for i, node := range r.samples {
		totals[i] += a.table.scores.Get(node)
	}
	if byExtenders != nil {
		for i, node := range r.samples {
			totals[i] += byExtenders[a.layout.nodes[node].name]
		}
	}
	top := slices.Max(totals)
	clear(r.best)
	for i, node := range r.samples {
		if totals[i] == top {
			r.best.Add(node)
		}
	}
	return r.best
}

// scoreSamples returns each sample's weighted total, without the usage scores.
func (a *attempt) scoreSamples(feasible nodeset.Set) []int64 {
	r := &a.layout.ranking
	r.scores = slices.Grow(r.scores[:0], len(r.samples))[:len(r.samples)]
	r.totals = slices.Grow(r.totals[:0], len(r.samples))[:len(r.samples)]
	clear(r.totals)
	for _, s := range a.scorers {
		s.of.score(feasible, r.samples, r.scores)
		for i, score := range r.scores {
			r.totals[i] += s.weight * score
		}
	}
	return r.totals
}
