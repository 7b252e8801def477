package search

import (
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
)

// A Choice is a candidate at one strength.
type Choice struct {
	fix.Candidate
	Strength int
}

// A Combination is the choices that make up one fix.
type Combination []Choice

// Changes returns what each of the choices does.
func (c Combination) Changes() (changes []fix.Change) {
	for _, choice := range c {
		changes = append(changes, choice.At(choice.Strength))
	}
	return changes
}

func (c Combination) with(candidate fix.Candidate, strength int) Combination {
	return append(slices.Clip(c), Choice{candidate, strength})
}

func (c Combination) has(id fix.ID) bool {
	return slices.ContainsFunc(c, func(choice Choice) bool { return choice.ID == id })
}

// includes reports whether c has all the candidates of other, at whatever strength.
func (c Combination) includes(other Combination) bool {
	return !slices.ContainsFunc(other, func(choice Choice) bool { return !c.has(choice.ID) })
}

// cost counts the most invasive choice in full, and the others by half.
func (c Combination) cost() fix.Cost {
	var total, worst fix.Cost
	for _, choice := range c {
		total, worst = total+choice.Cost, max(worst, choice.Cost)
	}
	return (total + worst) / 2
}
