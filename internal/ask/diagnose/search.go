package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/sim"
)

// A course is the remedies that make up one fix, each at some strength.
type course []dose

type dose struct {
	remedy
	strength int
}

func (c course) with(r remedy, strength int) course { return append(slices.Clip(c), dose{r, strength}) }

func (c course) has(name string) bool {
	return slices.ContainsFunc(c, func(d dose) bool { return d.name == name })
}

// includes reports whether c has all the remedies of other.
func (c course) includes(other course) bool {
	return !slices.ContainsFunc(other, func(d dose) bool { return !c.has(d.name) })
}

// cost counts the worst remedy in full, and the others by half.
func (c course) cost() (total cost) {
	var worst cost
	for _, d := range c {
		total, worst = total+d.cost, max(worst, d.cost)
	}
	return (total + worst) / 2
}

func (c course) changes() (changes []change) {
	for _, d := range c {
		changes = append(changes, d.dose(d.strength))
	}
	return changes
}

func (c course) describe(part func(change) string) (parts []string) {
	for _, change := range c.changes() {
		if text := part(change); !slices.Contains(parts, text) {
			parts = append(parts, text)
		}
	}
	return parts
}

func (c course) does() string {
	return series(c.describe(func(c change) string { return c.does }), "and")
}

// The bounds of a search. They count work and not time, so that the same input gets the same fixes.
const (
	mostFixes    = 4
	mostRemedies = 8 // in one fix
	// A search is content with so many fixes before it has combined remedies.
	enoughFixes = 3

	// Work is counted in placements. A search with a fix in hand stops at its allowance, and one without goes on for longer.
	workPerTrial  = 100
	baseAllowance = 20_000
	patience      = 4
)

// A search looks for the smallest changes that end one trouble.
type search struct {
	*Doctor
	ctx   context.Context
	start sim.Checkpoint
	// decided is how many decisions had been made at the start.
	decided int

	// The aim is that the patient has all of its pods, or that the refused step goes through.
	patient sim.Workload
	pod     *v1.Pod
	refused string

	first *trial // no remedy at all
	cures []*trial
	// partial is the best of the trials that let the pod run, and leave some of its siblings stuck.
	partial *trial
	failed  []*trial

	work, allowance int
	fatal           error
}

func newSearch(ctx context.Context, t *trouble) *search {
	s := &search{
		Doctor: t.Doctor, ctx: ctx, start: t.cluster.Checkpoint(), decided: len(t.cluster.Decisions()),
		patient: t.workload, pod: t.pod, refused: t.command,
		first: &trial{next: t.remedies()}, allowance: baseAllowance + t.cluster.Counts().Running/8,
	}
	s.first.obstacle, s.first.distance = t.obstacle()
	return s
}

func (s *search) exhausted() bool {
	return s.fatal != nil || s.work > s.allowance && (len(s.cures) > 0 || s.work > patience*s.allowance)
}

// run tries each remedy alone, and then goes on from those that changed something.
func (s *search) run() error {
	seeds := slices.Clone(s.first.next)
	slices.SortStableFunc(seeds, func(a, b remedy) int { return cmp.Compare(a.cost, b.cost) })
	var promising []*trial
	for _, r := range seeds {
		if len(s.cures) >= mostFixes || s.exhausted() {
			break
		}
		if result := s.extend(s.first, r); !result.cured() {
			s.failed = append(s.failed, result)
			if s.leadsOn(s.first, result) {
				promising = append(promising, result)
			}
		}
	}
	for _, from := range promising {
		if len(s.cures) < enoughFixes {
			s.pursue(from)
		}
	}
	slices.SortStableFunc(s.cures, func(a, b *trial) int { return cmp.Compare(a.cost(), b.cost()) })
	return s.fatal
}

// cost puts a fix that can be pasted before its equal that needs a manifest edited.
func (r *trial) cost() cost {
	if r.diff != "" {
		return r.course.cost() + 4
	}
	return r.course.cost()
}

// extend adds a remedy to a course, at its mildest and failing that at its strongest.
func (s *search) extend(from *trial, r remedy) *trial {
	result := s.try(from.course.with(r, 0), r.strongest == 0)
	if !result.cured() && r.strongest > 0 {
		s.notePartial(result)
		result = s.try(from.course.with(r, r.strongest), true)
	}
	if result.cured() {
		s.accept(result)
	} else {
		s.notePartial(result)
	}
	return result
}

func (s *search) notePartial(r *trial) {
	if r.flaw != nil || !r.helped || len(r.harmed) > 0 || r.lacking == 0 {
		return
	}
	if s.partial == nil || cmp.Or(cmp.Compare(r.lacking, s.partial.lacking), cmp.Compare(r.cost(), s.partial.cost())) < 0 {
		s.partial = r
	}
}

func (s *search) leadsOn(from, to *trial) bool {
	return to.flaw == nil && len(to.next) > 0 && to.obstacle != from.obstacle && len(to.course) < mostRemedies
}

// pursue adds remedies to a course until it cures, and reports whether it did.
func (s *search) pursue(from *trial) bool {
	const breadth, branches = 8, 2
	var promising []*trial
	candidates := filter(from.next, func(r remedy) bool { return !s.known(from.course.with(r, 0)) })
	for _, r := range candidates[:min(breadth, len(candidates))] {
		if s.exhausted() {
			return false
		}
		switch result := s.extend(from, r); {
		case result.cured():
			return true
		case s.leadsOn(from, result):
			promising = append(promising, result)
		}
	}
	// With a fix in hand, a long list of changes is of no use to anybody.
	if len(s.cures) > 0 && len(from.course) > 1 {
		return false
	}
	slices.SortStableFunc(promising, compareTrials)
	return slices.ContainsFunc(promising[:min(branches, len(promising))], s.pursue)
}

// known reports whether a course only adds to a fix that has been found.
func (s *search) known(c course) bool {
	return slices.ContainsFunc(s.cures, func(cure *trial) bool { return c.includes(cure.course) })
}

// accept drops the remedies that a cure does not need, and weakens the others as far as it can.
func (s *search) accept(cure *trial) {
	mayGoOn := func() bool { return s.fatal == nil && s.work <= patience*s.allowance }
	for i := len(cure.course) - 2; i >= 0 && mayGoOn(); i-- {
		if result := s.try(slices.Delete(slices.Clone(cure.course), i, i+1), false); result.cured() {
			cure = result
		}
	}
	if s.known(cure.course) {
		return
	}
	for i := range cure.course {
		sort.Search(cure.course[i].strength, func(strength int) bool {
			if !mayGoOn() {
				return false
			}
			milder := slices.Clone(cure.course)
			milder[i].strength = strength
			result := s.try(milder, false)
			if result.cured() {
				cure = result
			}
			return result.cured()
		})
	}
	s.cures = append(slices.DeleteFunc(s.cures, func(other *trial) bool { return other.course.includes(cure.course) }), cure)
}

func (s *search) offered() []*trial {
	if len(s.cures) == 0 && s.partial != nil {
		return []*trial{s.partial}
	}
	return s.cures[:min(mostFixes, len(s.cures))]
}

func (s *search) fixes() []Fix {
	fixes := []Fix{}
	for _, r := range s.offered() {
		summary := r.course.does()
		if r.lacking > 0 {
			summary += ", which still leaves " + count(r.lacking, "pod") + " stuck"
		}
		losses := r.course.describe(func(c change) string { return c.givesUp })
		if actual := filter(losses, func(loss string) bool { return !strings.HasPrefix(loss, "nothing") }); len(actual) > 0 {
			losses = actual
		}
		fixes = append(fixes, Fix{
			Summary: capitalized(summary) + ".", GivesUp: strings.Join(losses, "; "),
			Steps: r.steps, Diff: r.diff, StillStuck: r.lacking,
		})
	}
	return fixes
}

// advice ends a cause with the best fixes.
func (s *search) advice() string {
	var options []string
	for _, r := range s.cures[:min(2, len(s.cures))] {
		if len(options) == 0 || len(r.course) == 1 {
			options = append(options, r.course.does())
		}
	}
	if len(options) == 0 {
		return ""
	}
	return "; " + strings.Join(options, ", or ")
}

// failures says what was tried, if nothing cures.
func (s *search) failures() (tried []string) {
	if len(s.cures) > 0 {
		return nil
	}
	for _, r := range s.failed {
		var why string
		switch {
		case r.flaw != nil:
			why = r.flaw.Error()
		case r.lacking > 0:
			why = count(r.lacking, "pod") + " would still be stuck"
		case len(r.harmed) > 0:
			why = title(r.harmed[0]) + " would be stuck instead"
		default:
			why = "it would still not go through"
		}
		tried = append(tried, fmt.Sprintf("%s: %s", r.course.does(), why))
	}
	if s.exhausted() {
		tried = append(tried, "the search reached its limit before it had tried every combination")
	}
	return tried
}
