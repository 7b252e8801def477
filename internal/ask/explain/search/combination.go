package search

import (
	"slices"

	"github.com/berth-sched/berth/internal/ask/explain/fix"
	"github.com/berth-sched/berth/internal/ask/lists"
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

// cost counts the most invasive action in full, and the others by half. To take one action twice,
// as in adding a node in each of two zones, is little more than to take it once.
func (c Combination) cost() fix.Cost {
	const again = 2
	var total, worst fix.Cost
	for _, choices := range c.byAction() {
		var cost fix.Cost
		for _, choice := range choices {
			cost = max(cost, choice.Cost+choice.At(choice.Strength).Extra)
		}
		cost += again * fix.Cost(len(choices)-1)
		total, worst = total+cost, max(worst, cost)
	}
	return (total + worst) / 2
}

func (c Combination) byAction() [][]Choice {
	return lists.GroupBy(c, func(choice Choice) fix.Action { return choice.Action })
}

func (c Combination) isLastResort() bool {
	return slices.ContainsFunc(c, func(choice Choice) bool { return choice.LastResort })
}

func (c Combination) destroys() bool {
	return slices.ContainsFunc(c.Changes(), func(change fix.Change) bool { return change.Destroys })
}
