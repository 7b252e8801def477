package page

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// A Happening is a line of the live page's feed.
type Happening struct {
	ID   int       `json:"id"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// OfNodes tells those that a busy cluster's pods should not crowd out.
	OfNodes bool `json:"ofNodes,omitempty"`
}

// mostAtOnce is how many lines of one sort a change of the picture may add.
const mostAtOnce = 6

// With returns the next moment, whose feed tells how its picture differs. Deleted has the pods that have gone in between, as they last were.
func (l Live) With(next *Picture, deleted map[types.UID]*v1.Pod, at time.Time) Live {
	const kept = 60
	before := l.Picture
	if l.Picture = next; before == nil {
		return l
	}
	l.Feed = slices.Clone(l.Feed)
	tell := func(lines []string, ofNodes bool) {
		if len(lines) > mostAtOnce+1 {
			lines = append(lines[:mostAtOnce], "… and "+layout.Count(len(lines)-mostAtOnce, "more change"))
		}
		for _, line := range lines {
			h := Happening{At: at, Text: line, OfNodes: ofNodes}
			if len(l.Feed) > 0 {
				h.ID = l.Feed[len(l.Feed)-1].ID + 1
			}
			l.Feed = append(l.Feed, h)
		}
	}
	tell(nodeHappenings(before, next), true)
	tell(workloadHappenings(before, next), false)
	tell(podHappenings(before, next, deleted), false)
	l.Feed = l.Feed[max(len(l.Feed)-kept, 0):]
	return l
}

func nodeHappenings(before, after *Picture) (lines []string) {
	type news struct{ node, what string }
	var all []news
	for _, name := range changedKeys(before.nodes, after.nodes, viewOfNode) {
		for _, what := range nodeChanges(before.nodes[name], after.nodes[name]) {
			all = append(all, news{name, what})
		}
	}
	for _, alike := range lists.GroupBy(all, func(n news) string { return n.what }) {
		names := make([]string, len(alike))
		for i, n := range alike {
			names[i] = n.node
		}
		lines = append(lines, layout.Some(names, 2)+": "+alike[0].what)
	}
	return lines
}

func nodeChanges(was, now shownNode) (changes []string) {
	switch {
	case was.node == nil:
		return []string{"joined"}
	case now.node == nil:
		return []string{"removed"}
	}
	flip := func(was, now bool, on, off string) {
		if now && !was {
			changes = append(changes, on)
		} else if was && !now {
			changes = append(changes, off)
		}
	}
	flip(kube.IsDown(was.node), kube.IsDown(now.node), "down", "ready")
	flip(was.node.Spec.Unschedulable, now.node.Spec.Unschedulable, "cordoned", "uncordoned")
	missing := func(all, from []string, words string) {
		for _, entry := range all {
			if !slices.Contains(from, entry) {
				changes = append(changes, words+entry)
			}
		}
	}
	missing(now.view.OwnTaints, was.view.OwnTaints, "tainted ")
	missing(was.view.OwnTaints, now.view.OwnTaints, "no longer tainted ")
	missing(now.view.Labels, was.view.Labels, "labelled ")
	missing(was.view.Labels, now.view.Labels, "no longer labelled ")
	return changes
}

// workloadHappenings leaves out the kinds whose size follows from something else.
func workloadHappenings(before, after *Picture) (lines []string) {
	for _, ref := range changedKeys(before.workloads, after.workloads, viewOfWorkload) {
		was, now := before.workloads[ref], after.workloads[ref]
		existed, exists := was != nil && was.exists, now != nil && now.exists
		switch kind := kinds.Named(ref.Kind); {
		case kind == nil || kind == kinds.Pod || kind == kinds.ReplicaSet:
		case exists && !existed:
			lines = append(lines, digest.Name(ref)+": created")
		case existed && !exists:
			lines = append(lines, digest.Name(ref)+": deleted")
		case exists && now.Ended != was.Ended:
			lines = append(lines, digest.Name(ref)+": "+string(now.Ended))
		case exists && was.Wanted != now.Wanted && kind != kinds.Job && kind != kinds.DaemonSet:
			lines = append(lines, fmt.Sprintf("%s: scaled from %s to %s", digest.Name(ref), layout.Number(was.Wanted), layout.Number(now.Wanted)))
		}
	}
	return lines
}
