// Package search looks for the smallest changes that end a problem. It tries the candidates alone and
// in combination, each as the very commands that would be printed, so that it offers only what it has seen work.
package search

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/berth-sched/berth/internal/ask/explain/candidates"
	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/ask/trial"
)

// The bounds of a search. They count work and not time, so that the same input gets the same fixes.
const (
	mostFixes   = 4
	mostChoices = 8 // in one fix
	// With enoughFixes, a search combines no more candidates.
	enoughFixes = 3

	// Work is counted in placements. A search stops at its allowance, which is multiplied by overrun while it has no fix.
	workPerTrial  = 100
	baseAllowance = 20_000
	overrun       = 4
)

// Options say how the commands of a fix are written and read.
type Options struct {
	// Namespace is the one that the cluster's steps were read with.
	Namespace string
	// KubectlFlags go into every kubectl command, so that a pasted fix reaches the cluster that it was found for.
	KubectlFlags []string
}

// A Result is what a search found.
type Result struct {
	// Fixes end the problem, the least invasive first.
	Fixes []*Attempt
	// Partial is the best attempt that lets the pod run but leaves others of its workload stuck. It is nil if there
	// is none, or a fix for all of them that gives up little more.
	Partial *Attempt
	// Failed are the candidates that do not work alone.
	Failed []*Attempt
	// Exhausted means that the search reached its limit of work.
	Exhausted bool
}

type search struct {
	Options
	Result
	ctx     context.Context
	problem *problem.Problem
	before  *trial.Before

	work, allowance int
	// afterJudging, if set, is called while each trial still lasts.
	afterJudging func(*run) error
}

func newSearch(ctx context.Context, p *problem.Problem, before *trial.Before, options Options) *search {
	return &search{Options: options, ctx: ctx, problem: p, before: before, allowance: baseAllowance + p.Cluster.Counts().Running/8}
}

// Run searches for fixes to a problem. A fix may add nothing to what was wrong before.
func Run(ctx context.Context, p *problem.Problem, before *trial.Before, options Options) (Result, error) {
	s := newSearch(ctx, p, before, options)
	start := &Attempt{next: candidates.For(p), signature: p.Signature()}

	// Each candidate is tried alone, and then the search goes on from those that changed something.
	var promising []*Attempt
	for _, c := range cheapestFirst(start.next) {
		if s.cheaperThan(c.Cost+1) >= mostFixes || s.exhausted() {
			break
		}
		if c.LastResort && s.hasOrdinaryFix() {
			continue
		}
		if a := s.extend(start, c); a.Verdict != trial.Yes {
			s.Failed = append(s.Failed, a)
			if madeProgress(start, a) {
				promising = append(promising, a)
			}
		}
	}
	for _, from := range promising {
		// Two changes may well be milder than any that works alone.
		if len(s.Fixes) < enoughFixes || s.cheaperThan(from.cost()+fix.CostRefine) == 0 {
			s.pursue(from)
		}
	}
	if s.hasOrdinaryFix() {
		s.Fixes = slices.DeleteFunc(s.Fixes, func(a *Attempt) bool { return a.Choices.isLastResort() })
	}
	slices.SortStableFunc(s.Fixes, func(a, b *Attempt) int { return cmp.Compare(a.rank(), b.rank()) })
	s.Fixes, s.Exhausted = s.Fixes[:min(mostFixes, len(s.Fixes))], s.exhausted()
	if s.Partial != nil && len(s.Fixes) > 0 && (s.Partial.rank() >= fix.CostTune || s.Fixes[0].rank() < fix.CostDisrupt) {
		s.Partial = nil
	}
	return s.Result, ctx.Err()
}

func cheapestFirst(candidates []fix.Candidate) []fix.Candidate {
	return slices.SortedStableFunc(slices.Values(candidates), func(a, b fix.Candidate) int { return cmp.Compare(a.Cost, b.Cost) })
}

// cheaperThan counts the fixes below a cost.
func (s *search) cheaperThan(cost fix.Cost) int {
	return len(lists.Filter(s.Fixes, func(a *Attempt) bool { return a.rank() < cost }))
}

func (s *search) hasOrdinaryFix() bool {
	return slices.ContainsFunc(s.Fixes, func(a *Attempt) bool { return !a.Choices.isLastResort() && !a.Choices.destroys() })
}

func (s *search) exhausted() bool { return s.mustStop() || s.work > s.allowance && len(s.Fixes) > 0 }

func (s *search) mustStop() bool { return s.ctx.Err() != nil || s.work > overrun*s.allowance }

// extend adds a candidate to an attempt, at its mildest and failing that at its strongest.
func (s *search) extend(from *Attempt, c fix.Candidate) *Attempt {
	a := s.try(from.Choices.with(c, 0), c.Strongest == 0)
	if a.Verdict != trial.Yes && c.Strongest > 0 {
		s.notePartial(a)
		a = s.try(from.Choices.with(c, c.Strongest), true)
	}
	if a.Verdict == trial.Yes {
		s.accept(a)
	} else {
		s.notePartial(a)
	}
	return a
}

func (s *search) notePartial(a *Attempt) {
	if a.Err != nil || !a.helped || len(a.Harmed) > 0 || a.Lacking == 0 || a.Choices.destroys() {
		return
	}
	if s.Partial == nil || cmp.Or(cmp.Compare(a.Lacking, s.Partial.Lacking), cmp.Compare(a.rank(), s.Partial.rank())) < 0 {
		s.Partial = a
	}
}

// madeProgress reports whether an attempt has changed what is in the way, and has more to try.
func madeProgress(from, to *Attempt) bool {
	return to.Err == nil && len(to.next) > 0 && to.signature != from.signature && len(to.Choices) < mostChoices
}

// pursue adds candidates to an attempt until it works, and reports whether it did.
func (s *search) pursue(from *Attempt) bool {
	const breadth, branches = 8, 2
	var promising []*Attempt
	next := lists.Filter(from.next, func(c fix.Candidate) bool { return !s.includesAFix(from.Choices.with(c, 0)) })
	for _, c := range cheapestFirst(next[:min(breadth, len(next))]) {
		if s.exhausted() {
			return false
		}
		switch a := s.extend(from, c); {
		case a.Verdict == trial.Yes:
			return true
		case madeProgress(from, a):
			promising = append(promising, a)
		}
	}
	// Once there is a fix, nobody wants another that needs three changes or more.
	if len(s.Fixes) > 0 && len(from.Choices.byAction()) > 1 {
		return false
	}
	slices.SortStableFunc(promising, func(a, b *Attempt) int {
		return cmp.Or(cmp.Compare(a.Lacking, b.Lacking), cmp.Compare(a.distance, b.distance), cmp.Compare(a.Choices.cost(), b.Choices.cost()))
	})
	return slices.ContainsFunc(promising[:min(branches, len(promising))], s.pursue)
}

// includesAFix reports whether a combination only adds to a fix that has been found.
func (s *search) includesAFix(c Combination) bool {
	return slices.ContainsFunc(s.Fixes, func(found *Attempt) bool { return c.includes(found.Choices) })
}

// accept drops the choices that a fix does not need, makes the others as mild as it can, and keeps it.
func (s *search) accept(best *Attempt) {
	works := func(c Combination) bool {
		if s.mustStop() {
			return false
		}
		a := s.try(c, false)
		if a.Verdict == trial.Yes {
			best = a
		}
		return a == best
	}
	for i := len(best.Choices) - 2; i >= 0; i-- {
		works(slices.Delete(slices.Clone(best.Choices), i, i+1))
	}
	if s.includesAFix(best.Choices) {
		return
	}
	for i := range best.Choices {
		sort.Search(best.Choices[i].Strength, func(strength int) bool {
			milder := slices.Clone(best.Choices)
			milder[i].Strength = strength
			return works(milder)
		})
	}
	// Two candidates can come to the same at their mildest.
	if len(best.Manifests) == 0 && len(best.Commands) > 0 && slices.ContainsFunc(s.Fixes, func(other *Attempt) bool {
		return slices.EqualFunc(other.Commands, best.Commands, func(a, b fix.Command) bool { return a.String() == b.String() }) &&
			other.Choices.Changes()[0].Config == best.Choices.Changes()[0].Config
	}) {
		return
	}
	s.Fixes = append(slices.DeleteFunc(s.Fixes, func(other *Attempt) bool { return other.Choices.includes(best.Choices) }), best)
}
