package page

import (
	"cmp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
	"github.com/berth-sched/berth/internal/sim"
)

// A podNews is something that happened to a pod.
type podNews struct {
	pod shownPod
	// words are followed by the pod's node, if it has one.
	words string
}

// podHappenings has a line for each workload and sort of news, or only for each sort if that would be too many.
func podHappenings(before, after *Picture, deleted map[types.UID]*v1.Pod) []string {
	var departures, others []podNews
	for _, name := range changedKeys(before.pods, after.pods, viewOfPod) {
		was, now := before.pods[name], after.pods[name]
		if was.view != nil && (now.view == nil || now.view.Since != was.view.Since) {
			if was.view.State != podTerminating && !was.view.State.isFinished() {
				departures = append(departures, podNews{was, departure(cmp.Or(deleted[was.pod.UID], was.pod))})
			}
			was = shownPod{}
		}
		switch old := cmp.Or(was.view, &podView{}); {
		case now.view == nil:
		case now.view.State == podTerminating && old.State.isFinished():
		case now.view.State == podTerminating && old.State != podTerminating:
			departures = append(departures, podNews{now, departure(now.pod)})
		case old.Node != now.view.Node && after.nodes[now.view.Node].view == nil:
			others = append(others, podNews{now, "names the missing node"})
		default:
			if words := progress(old, now.view); words != "" {
				others = append(others, podNews{now, words})
			}
		}
	}
	all := append(departures, others...)
	if lines := tellPods(all, func(pod shownPod) kube.Ref { return pod.workload }); len(lines) <= mostAtOnce {
		return lines
	}
	return tellPods(all, func(shownPod) kube.Ref { return kube.Ref{} })
}

func tellPods(all []podNews, subjectOf func(shownPod) kube.Ref) (lines []string) {
	type key struct {
		subject kube.Ref
		words   string
	}
	for _, alike := range lists.GroupBy(all, func(n podNews) key { return key{subjectOf(n.pod), n.words} }) {
		first, line := alike[0], layout.Count(len(alike), "pod")
		if len(alike) == 1 {
			line = strings.TrimPrefix(first.pod.view.ID, v1.NamespaceDefault+"/") + ":"
		} else if subject := subjectOf(first.pod); subject != (kube.Ref{}) {
			line = digest.Name(subject) + ": " + line
		}
		nodes := make([]string, len(alike))
		for i, n := range alike {
			nodes[i] = n.pod.view.Node
		}
		lines = append(lines, strings.TrimSpace(line+" "+first.words+" "+layout.Some(lists.Distinct(nodes), 2)))
	}
	return lines
}

// disruptions are the words for the reasons of a DisruptionTarget condition.
var disruptions = map[string]string{
	v1.PodReasonPreemptionByScheduler: "preempted on",
	sim.ReasonDrain:                   "evicted from",
	sim.ReasonTaint:                   "evicted by a taint from",
	sim.ReasonNodeDeleted:             "deleted with",
}

func departure(pod *v1.Pod) string {
	target := kube.PodCondition(pod, v1.DisruptionTarget)
	switch {
	case pod.Spec.NodeName == "":
		return "deleted while Pending"
	case target != nil && target.Status == v1.ConditionTrue && disruptions[target.Reason] != "":
		return disruptions[target.Reason]
	}
	return "deleted from"
}

// progress words any other change, unless it is only a part of starting. The old view of a new pod is zero.
func progress(old, now *podView) string {
	switch {
	case now.State.isFinished() && !old.State.isFinished() && now.Node != "":
		return now.Status + " on"
	case now.Node == "" && old.Status != now.Status:
		return now.Status
	case old.Node != now.Node:
		return "placed on"
	case old.State == now.State:
	case now.State == podFailing || now.State == podUnreachable || now.State == podUnready && old.State == podReady:
		return now.Status + " on"
	case now.State == podReady && (old.State == podFailing || old.State == podUnreachable):
		return "running again on"
	}
	return ""
}
