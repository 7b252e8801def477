package digest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/plan"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/kube/kubelet"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// A Change is what a step did to one workload, in words.
type Change struct {
	kube.Ref
	Running string // the counts of running pods
	Events  string // what happened to the pods
	Short   bool
}

// Changes words some of a step's changes.
func Changes(c *sim.Cluster, result sim.Result, changes []sim.Change) (worded []Change) {
	moved := movements(result)
	for _, change := range changes {
		worded = append(worded, Change{change.Ref, runningCounts(change), events(c, change, cmp.Or(moved[change.Ref], &movement{})), IsShort(change.Workload)})
	}
	return worded
}

// Unchanged words a workload none of whose pods came or went.
func Unchanged(w sim.Workload) Change {
	return Change{Ref: w.Ref, Running: runningCounts(sim.Change{Workload: w, Before: w.Running, Lowest: w.Running}), Short: IsShort(w)}
}

// WithRefused adds the pods that admission refuses.
func (c Change) WithRefused(pods int) Change {
	if pods == 0 {
		return c
	}
	if c.Events != "" {
		c.Events += "; "
	}
	if c.Kind != kinds.Pod.Name {
		c.Events += layout.Number(pods) + " "
	}
	c.Events += "not created"
	return c
}

// IsShort reports whether a workload lacks pods, or has some that wait or are not ready.
func IsShort(w sim.Workload) bool {
	return w.Running < w.Wanted || w.Waiting > 0 || w.Ready < w.Running
}

// MostChangedFirst puts first the workloads that lack the most pods, and then those where the most came and went.
func MostChangedFirst(changes []sim.Change) []sim.Change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b sim.Change) int {
		return cmp.Or(cmp.Compare(b.Wanted-b.Running, a.Wanted-a.Running), cmp.Compare(b.Started+b.Stopped, a.Started+a.Stopped))
	})
}

// runningCounts gives the count before a step, at its lowest if that was lower, and after it.
// A hook, which starts and ends within the step, has no such counts to give.
func runningCounts(change sim.Change) string {
	if change.Completed > 0 && change.Completed == change.Stopped && change.Before+change.Running+change.Waiting == 0 {
		return "ran to completion"
	}
	text := layout.Number(change.Before) + " → "
	if change.Lowest < min(change.Before, change.Running) {
		text += layout.Number(change.Lowest) + " → "
	}
	return text + layout.Number(change.Running) + " running" + ReadyIfFewer(change.Workload)
}

// ReadyIfFewer follows a count of running pods, and is empty if they are all ready.
func ReadyIfFewer(w sim.Workload) string {
	if w.Ready == w.Running {
		return ""
	}
	return " (" + layout.Number(w.Ready) + " ready)"
}

// events tells what happened to a workload's pods, in the usual order: some leave, and others are placed or wait.
func events(c *sim.Cluster, change sim.Change, m *movement) string {
	var parts []string
	tell := func(pods int, what string) {
		switch {
		case pods <= 0:
		case change.Kind == kinds.Pod.Name:
			parts = append(parts, what)
		default:
			parts = append(parts, layout.Number(pods)+" "+what)
		}
	}
	when, unexplained := "", change.Stopped-change.Completed
	if m.last > 0 {
		when = " after " + layout.Duration(m.first)
	}
	if m.last > m.first {
		when += " to " + layout.Duration(m.last)
	}
	for _, word := range slices.Sorted(maps.Keys(m.evicted)) {
		tell(m.evicted[word], word+when)
		unexplained -= m.evicted[word]
	}
	tell(unexplained, "stopped")
	tell(m.rejected, "rejected")
	placed := 0
	for _, pods := range m.placed {
		placed += pods
	}
	if nodes := slices.Collect(maps.Keys(m.placed)); len(nodes) == 1 {
		tell(placed, "placed on "+nodes[0])
	} else {
		tell(placed, "placed on "+Whereabouts(c, m.placed))
	}
	tell(change.Completed, "completed")
	tell(change.Waiting, "waiting")
	return strings.Join(parts, "; ")
}

// A movement is where one workload's pods went during a step, and why others left.
type movement struct {
	placed      map[string]int
	evicted     map[string]int // by the verb that tells the reason
	rejected    int
	first, last time.Duration // of the evictions, since the step began
}

// evictionWords has the reasons for which there is more to say than "evicted".
var evictionWords = map[string]string{
	sim.ReasonDeviceTaint:   "evicted by a device's taint",
	sim.ReasonTaint:         "evicted by a taint",
	sim.ReasonNodeDeleted:   "deleted with the node",
	sim.ReasonPreemption:    "preempted",
	kubelet.PreemptedReason: "preempted",
}

func movements(result sim.Result) map[kube.Ref]*movement {
	moved := map[kube.Ref]*movement{}
	for _, d := range result.Decisions {
		m := moved[plan.WorkloadOf(d)]
		if m == nil {
			m = &movement{placed: map[string]int{}, evicted: map[string]int{}}
			moved[plan.WorkloadOf(d)] = m
		}
		switch d.Outcome {
		case sim.Scheduled:
			m.placed[d.Node]++
		case sim.Rejected:
			m.rejected++
		default:
			if m.last = d.At - result.Start; len(m.evicted) == 0 {
				m.first = m.last
			}
			m.evicted[cmp.Or(evictionWords[d.Reason], "evicted")]++
		}
	}
	return moved
}

// Whereabouts names a few nodes with their counts of pods, and sums up more by zone.
func Whereabouts(c *sim.Cluster, onNode map[string]int) string {
	const fewNodes, fewZones = 4, 4
	if len(onNode) <= fewNodes {
		return tallies(onNode)
	}
	onZone := map[string]int{}
	for name, pods := range onNode {
		node, exists := c.Get(kinds.Node, "", name).(*v1.Node)
		if !exists {
			return layout.Count(len(onNode), "node") // The zone of one that has been deleted since is not known.
		}
		onZone[cmp.Or(kube.ZoneOf(node), NoZone)] += pods
	}
	switch text := layout.Count(len(onNode), "node"); {
	case len(onZone) == 1 && onZone[NoZone] > 0:
		return text
	case len(onZone) > fewZones:
		return text + " in " + layout.Count(len(onZone), "zone")
	default:
		return text + ": " + tallies(onZone)
	}
}

func tallies(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		if counts[name] > 1 {
			name += " ×" + layout.Number(counts[name])
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, ", ")
}
