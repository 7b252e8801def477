package whatif_test

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
)

// longestBackOff is the longest that the test waits for the real Job controller to replace a pod.
const longestBackOff = 20 * time.Second

// fairStep draws a step after which the real cluster soon reaches an end that no race decides. It passes over most
// of those that change no object.
func (w *randomCluster) fairStep(t *testing.T, p plan, mustMove bool) string {
	t.Helper()
	for range 1000 {
		command := w.step()
		if e := p.try(t, command); e.fair && (e.changes || w.IntN(8) == 0) && (e.moves || !mustMove) {
			return command
		}
	}
	t.Fatalf("no step moves a pod of\n%s", p.state())
	return ""
}

// An effect says whether a step is fair, changes any object, and moves a pod.
type effect struct{ fair, changes, moves bool }

// try plays a step and takes it back.
func (p plan) try(t *testing.T, command string) effect {
	t.Helper()
	defer p.Rollback(p.Checkpoint())
	objects, state, before := p.stored(), p.state(), p.podsOf("store")
	result := p.play(t, command)
	slow := slices.ContainsFunc(result.Decisions, func(d sim.Decision) bool {
		return d.Workload.Kind == "Job" && d.At-result.Start > longestBackOff
	})
	return effect{
		fair: !slow && !racesForVolume(before, p.podsOf("store"), result.Decisions) &&
			!racesForOrder(result.Decisions, p.Waiting()) && !leavesScoresToChance(*p.scored, result.Decisions),
		changes: !slices.Equal(objects, p.stored()),
		moves:   p.state() != state,
	}
}

// stored returns the plan's objects, each of which it replaces with another to change it.
func (p plan) stored() (objects []kinds.Object) {
	for _, kind := range kinds.All {
		objects = append(objects, p.List(kind, "")...)
	}
	return objects
}

// racesForOrder reports whether several pods of a StatefulSet were evicted together and one of their replacements waits.
// The real controller may then have made the next before it saw the first go.
func racesForOrder(decisions, waiting []sim.Decision) bool {
	return slices.ContainsFunc(waiting, func(w sim.Decision) bool {
		evicted := slices.DeleteFunc(slices.Clone(decisions), func(d sim.Decision) bool { return d.Workload != w.Workload || d.Outcome != sim.Evicted })
		return w.Workload.Kind == "StatefulSet" && len(evicted) > 1
	})
}

// racesForVolume reports whether the volume may have been free while pods on two nodes wanted it.
func racesForVolume(before, after []*v1.Pod, decisions []sim.Decision) bool {
	rivals := sets.New[string]()
	for _, pod := range before {
		switch stays := slices.ContainsFunc(after, func(p *v1.Pod) bool { return p.UID == pod.UID }); {
		case pod.Status.Phase == v1.PodRunning && stays:
			return false
		case pod.Status.Phase == v1.PodPending && pod.Spec.NodeName != "":
			rivals.Insert(pod.Spec.NodeName)
		}
	}
	for _, d := range decisions {
		if d.Workload.Name == "store" && d.Outcome == sim.Scheduled {
			rivals.Insert(d.Node)
		}
	}
	return rivals.Len() > 1
}

func (p plan) podsOf(app string) []*v1.Pod {
	return slices.DeleteFunc(p.pods(), func(pod *v1.Pod) bool { return pod.Labels["app"] != app })
}
