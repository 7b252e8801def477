package report

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/markdown"
	"github.com/berth-sched/berth/internal/sim"
)

// changesSection begins with the pods that are refused. No step's changes have them, since they never come to be.
func (p Plan) changesSection() markdown.Section {
	s := markdown.Section{Title: "Workloads that change", Noun: "change", Share: 2}
	titles := []string{"Workload", "Pods", "What happens"}
	if len(p.Results) > 1 {
		titles = append(titles, "Step")
	}
	s.Header = markdown.Row(titles...) + markdown.Row(slices.Repeat([]string{"---"}, len(titles))...)
	var rows []string
	add := func(c digest.Change, step string) {
		cells := []string{codeName(c.Ref), c.Running, markdown.Text(c.Events), step}
		rows = append(rows, markdown.Row(cells[:len(titles)]...))
	}
	refused, lastChanged := p.newlyRefused(), map[kube.Ref]int{}
	for i, result := range p.Results {
		for _, c := range result.Changes {
			lastChanged[c.Ref] = i
		}
	}
	for _, w := range p.Workloads {
		if _, changed := lastChanged[w.Ref]; !changed && refused[w.Ref] > 0 {
			if s.Count++; len(rows) < rowsInComment {
				add(digest.Unchanged(w).WithRefused(refused[w.Ref]), "at the end")
			}
		}
	}
	for i, result := range p.Results {
		s.Count += len(result.Changes)
		shown := min(len(result.Changes), rowsInComment-len(rows))
		if shown == 0 {
			continue
		}
		for _, c := range digest.Changes(p.Cluster, result, digest.MostChangedFirst(result.Changes)[:shown]) {
			if lastChanged[c.Ref] == i {
				c = c.WithRefused(refused[c.Ref])
			}
			add(c, cmp.Or(markdown.Code(result.Command), "the inputs"))
		}
	}
	s.Items = slices.Values(rows)
	return s
}

// newlyRefused counts the pods that admission refuses, by workload, but for those that the baseline has.
func (p Plan) newlyRefused() map[kube.Ref]int {
	refused := map[kube.Ref]int{}
	for _, f := range p.Findings {
		if f.Kind == sim.NotCreated && !f.Preexisting {
			refused[f.Workload] += f.Count
		}
	}
	return refused
}
