package page

import (
	"cmp"
	"slices"

	"github.com/berth-sched/berth/internal/ask/trial"
)

// A Frame takes the page from one picture to the next. Its size follows what changed.
type Frame struct {
	Answer    trial.Verdict       `json:"answer"`
	Verdict   string              `json:"verdict"`
	Nodes     delta[nodeView]     `json:"nodes"`
	Workloads delta[workloadView] `json:"workloads"`
	Pods      delta[podView]      `json:"pods"`
	// Judgement is nil if it is the last frame's.
	Judgement *Judgement `json:"judgement,omitempty"`

	// Step is for a plan.
	Step *stepView `json:"step,omitempty"`
	// Feed and Trouble are for the live page.
	Feed    []Happening `json:"feed,omitempty"`
	Trouble string      `json:"trouble,omitempty"`
}

// A delta has the views that are new or have changed, and the ids of those that are gone.
type delta[V view] struct {
	Set  []*V     `json:"set,omitempty"`
	Gone []string `json:"gone,omitempty"`
}

type view interface{ id() string }

func (v nodeView) id() string     { return v.Name }
func (v workloadView) id() string { return v.ID }
func (v podView) id() string      { return v.ID }

func viewOfNode(n shownNode) *nodeView             { return n.view }
func viewOfWorkload(w *workloadView) *workloadView { return w }
func viewOfPod(p shownPod) *podView                { return p.view }

// frameSince returns a frame that has only the picture's changes.
func (p *Picture) frameSince(before *Picture) Frame {
	return Frame{
		Nodes:     deltaOf(before.nodes, p.nodes, viewOfNode),
		Workloads: deltaOf(before.workloads, p.workloads, viewOfWorkload),
		Pods:      deltaOf(before.pods, p.pods, viewOfPod),
	}
}

func deltaOf[K comparable, S any, V view](before, after map[K]S, viewOf func(S) *V) (d delta[V]) {
	for _, key := range changedKeys(before, after, viewOf) {
		if now := viewOf(after[key]); now != nil {
			d.Set = append(d.Set, now)
		} else {
			d.Gone = append(d.Gone, (*viewOf(before[key])).id())
		}
	}
	return d
}

// changedKeys returns those whose view came, went or changed, in order of id.
func changedKeys[K comparable, S any, V view](before, after map[K]S, viewOf func(S) *V) []K {
	type change struct {
		key K
		id  string
	}
	var changes []change
	for key, shown := range after {
		if now := viewOf(shown); now != viewOf(before[key]) {
			changes = append(changes, change{key, (*now).id()})
		}
	}
	for key, shown := range before {
		if _, stays := after[key]; !stays {
			changes = append(changes, change{key, (*viewOf(shown)).id()})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.id, b.id) })
	keys := make([]K, len(changes))
	for i, c := range changes {
		keys[i] = c.key
	}
	return keys
}
