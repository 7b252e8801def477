// Package size finds the cheapest set of nodes on which everything runs.
//
// A set is a number of nodes for each group, and counts only once plans have shown that it holds (proof.go). The
// package first adds nodes until one does (grow.go). What the pods then ask for gives rows that any set must satisfy
// (constraints.go), and so a lower bound. The search (search.go) samples only cheaper sets that satisfy them: it
// evolves a mix of machines (evolve.go), walks among other sets (walk.go) and swaps single nodes (neighbours.go).
// Where it can, it samples with the engine alone (replay.go).
package size

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/berth-sched/berth/internal/ask/size/covering"
	"github.com/berth-sched/berth/internal/ask/trial"
	"github.com/berth-sched/berth/internal/input/manifest"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// Seeds is the number of seeds, from the given one on, under which an answer holds.
const Seeds = 12

// A Question is what must run, and what else the nodes must stand.
type Question struct {
	Cluster  sim.Options
	Objects  []*manifest.Object
	Releases []*step.Release
	Skipped  []manifest.Skipped
	// Steps are played on each set of nodes, and everything must run after each.
	Steps []*step.Step
	// Survive, if set, is a node label. Everything must run again after the loss of the nodes that have any one value.
	Survive string
	// Headroom is the share of CPU and of memory that no pod may request, from 0 to less than 1.
	Headroom float64
	// Progress, if set, is called before each plan.
	Progress func(Progress)
}

// Progress is how far the search has come.
type Progress struct {
	// Tried counts sets.
	Tried int
	// Best is nil until some set holds.
	Best *Total
}

// A sizer is the state of one search.
type sizer struct {
	Question
	// given is the input as it settles on the nodes that it has. Every use rolls it back.
	given  *sim.Cluster
	loaded sim.Result
	// someWait means that it has pods that have not started.
	someWait bool
	// running means that pods have their nodes already, so that they get to other nodes only by drains.
	running bool
	groups  []*group
	priced  bool
	// stays and loads are by the name of a given node.
	stays map[string]Stay
	loads map[string]load
	// daemonsNow counts the pods of each DaemonSet on the given nodes.
	daemonsNow map[kube.Ref]int

	excuses map[stage]map[kube.Ref]excuse
	// demands has the constraints that each stage gives, and constraints has them all.
	demands     map[stage][]constraint
	constraints []constraint
	// problem has a row for each of the constraints.
	problem covering.Problem

	// crowdedRounds counts how often all nodes were doubled for pods that only other pods are in the way of.
	crowdedRounds int
	// widened means that nodes were added in other domains for a workload that a loss leaves short.
	widened bool

	// held has the sets that have held so far, each better than the one before.
	held    []set
	records map[string]*record
	// useful has the groups that the search adds nodes of.
	useful []int
	// replay is nil where samples are whole plans.
	replay         *replay
	random         *rand.Rand
	plans, samples int
}

// Run answers a question. The same question has the same answer.
func Run(ctx context.Context, q Question) (Result, error) {
	q.Cluster.FixedNodes = true
	s := &sizer{Question: q, excuses: map[stage]map[kube.Ref]excuse{}, demands: map[stage][]constraint{}, records: map[string]*record{}}
	s.random = rand.New(rand.NewPCG(q.Cluster.Engine.Seed, 0))
	s.running = slices.ContainsFunc(q.Objects, func(o *manifest.Object) bool {
		return o.Fact && o.Kind == kinds.Pod && kinds.PodSpec(o.Object).NodeName != ""
	})
	var err error
	if s.given, s.loaded, err = s.load(ctx, q.Objects, 0); err != nil {
		return Result{}, err
	}
	s.someWait, s.daemonsNow = s.given.Counts().Waiting > 0, countDaemons(s.given)
	if err := s.findGroups(ctx); err != nil {
		return Result{}, err
	}
	answer, proof, err := s.search(ctx)
	if gaveUp, ok := errors.AsType[*noSetError](err); ok {
		return s.noAnswer(gaveUp), nil
	} else if err != nil {
		return Result{}, err
	}
	result := s.result(answer, proof)
	result.Gap, err = s.gap(ctx, answer)
	result.Verdict = trial.VerdictOf(len(result.Stuck) > 0, len(result.Unjudged) > 0)
	return result, err
}

func (s *sizer) showProgress() {
	if s.Progress == nil {
		return
	}
	progress := Progress{Tried: len(s.records)}
	if len(s.held) > 0 {
		progress.Best = new(s.totalOf(s.best()))
	}
	s.Progress(progress)
}

func (s *sizer) load(ctx context.Context, objects []*manifest.Object, seed uint64) (*sim.Cluster, sim.Result, error) {
	options := s.Cluster
	options.Engine.Seed += seed
	c := sim.New(options)
	result, err := c.Load(ctx, objects, s.Releases...)
	return c, result, err
}
