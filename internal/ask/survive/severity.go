package survive

import (
	"cmp"
	"slices"
)

// A Severity says how bad an impact is. It is empty for a domain that does no harm.
type Severity string

// The severities.
const (
	Outage      Severity = "outage" // it ends with none running, or its drain never ends
	Budget      Severity = "budget"
	Short       Severity = "short"
	Interrupted Severity = "interrupted"
)

// Severities lists them, the worst first.
var Severities = []Severity{Outage, Budget, Short, Interrupted}

// AtLeast reports whether a severity is as bad as another, or worse.
func (s Severity) AtLeast(other Severity) bool { return s.weight() >= other.weight() }

func (s Severity) weight() int {
	if i := slices.Index(Severities, s); i >= 0 {
		return len(Severities) - i
	}
	return 0
}

func (i Impact) severity() Severity {
	switch {
	case i.HoldsUpDrain || i.endsWithNone():
		return Outage
	case i.BudgetBroken:
		return Budget
	case i.EndsShort:
		return Short
	}
	return Interrupted
}

func (i Impact) endsWithNone() bool { return i.EndsShort && i.Final == 0 }

// severity is that of the worst impact. A drain that is refused is an outage, whoever holds it up.
func (d Domain) severity() (worst Severity) {
	if d.Message != "" {
		return Outage
	}
	for _, i := range d.Workloads {
		if i.Severity.AtLeast(worst) {
			worst = i.Severity
		}
	}
	return worst
}

// LeavesStuck reports whether something is still wrong once the cluster has settled.
func (d Domain) LeavesStuck() bool {
	return d.Message != "" || slices.ContainsFunc(d.Workloads, func(i Impact) bool { return i.EndsShort })
}

// A harm measures one impact or the sum of several. Each figure counts only where those before it are equal.
type harm struct{ endWithNone, heldUp, budgets, short, lostPods, interrupted int }

func harmOf(impacts ...Impact) (h harm) {
	for _, i := range impacts {
		switch {
		case i.endsWithNone():
			h.endWithNone++
		case i.Severity == Outage:
			h.heldUp++
		case i.Severity == Budget:
			h.budgets++
		case i.Severity == Short:
			h.short++
		default:
			h.interrupted++
		}
		if i.EndsShort {
			h.lostPods += i.Wanted - i.Final
		}
	}
	return h
}

func (h harm) compare(other harm) int {
	return cmp.Or(cmp.Compare(h.endWithNone, other.endWithNone), cmp.Compare(h.heldUp, other.heldUp), cmp.Compare(h.budgets, other.budgets),
		cmp.Compare(h.short, other.short), cmp.Compare(h.lostPods, other.lostPods), cmp.Compare(h.interrupted, other.interrupted))
}

// Failed returns the domains that are not survived, the worst first, each with its worst impact first.
func (r Result) Failed() (failed []Domain) {
	for _, d := range r.Domains {
		if d.Severity != "" {
			d.Workloads = slices.Clone(d.Workloads)
			slices.SortStableFunc(d.Workloads, func(a, b Impact) int { return harmOf(b).compare(harmOf(a)) })
			failed = append(failed, d)
		}
	}
	slices.SortStableFunc(failed, func(a, b Domain) int {
		return cmp.Or(cmp.Compare(b.Severity.weight(), a.Severity.weight()), harmOf(b.Workloads...).compare(harmOf(a.Workloads...)))
	})
	return failed
}

// Reaches reports whether any domain surely does harm of this severity or worse.
func (r Result) Reaches(severity Severity) bool {
	return slices.ContainsFunc(r.Domains, func(d Domain) bool { return d.Severity.AtLeast(severity) })
}

// A Threshold says which results fail.
type Threshold struct {
	Severity Severity // the mildest that fails
	Unjudged bool     // whether anything that is not judged does
}

// Fails reports whether the result is at or over a threshold.
func (r Result) Fails(t Threshold) bool {
	return r.Reaches(t.Severity) || t.Unjudged && len(r.Unjudged) > 0
}
