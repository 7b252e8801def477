package page

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/report/digest"
	"github.com/berth-sched/berth/internal/report/layout"
)

// A podNews is something that happened to a pod.
type podNews struct {
	pod shownPod
	// words are followed by the pod's node, if it has one.
	words string
}

// podHappenings has a line for each workload and sort of news, or only for each sort if that would be too many.
func podHappenings(before, after *Picture) []string {
	var departures, others []podNews
	for _, name := range changedKeys(before.pods, after.pods, viewOfPod) {
		was, now := before.pods[name], after.pods[name]
		if was.view != nil && (now.view == nil || now.view.Since != was.view.Since) {
			if was.view.State != podTerminating {
				departures = append(departures, podNews{was, departure(was)})
			}
			was = shownPod{}
		}
		switch old := cmp.Or(was.view, &podView{}); {
		case now.view == nil:
		case now.view.State == podTerminating && old.State != podTerminating:
			departures = append(departures, podNews{now, departure(now)})
		case progress(old, now.view) != "":
			others = append(others, podNews{now, progress(old, now.view)})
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
	var alike groups[key, *podView]
	for _, news := range all {
		alike.add(key{subjectOf(news.pod), news.words}, news.pod.view)
	}
	for _, k := range alike.keys {
		pods := alike.members[k]
		line := layout.Count(len(pods), "pod")
		if len(pods) == 1 {
			line = strings.TrimPrefix(pods[0].ID, v1.NamespaceDefault+"/") + ":"
		} else if k.subject != (kube.Ref{}) {
			line = digest.Name(k.subject) + ": " + line
		}
		nodes := make([]string, len(pods))
		for i, pod := range pods {
			nodes[i] = pod.Node
		}
		slices.Sort(nodes)
		lines = append(lines, strings.TrimSpace(line+" "+k.words+" "+layout.Some(slices.Compact(nodes), 2)))
	}
	return lines
}

// disruptions are the words for the reasons of a DisruptionTarget condition.
var disruptions = map[string]string{
	v1.PodReasonPreemptionByScheduler: "preempted on",
	"EvictionByEvictionAPI":           "evicted from",
	"DeletionByTaintManager":          "evicted by a taint from",
}

// departure is for a pod that has begun to terminate, or for the last that was seen of one that is gone or has finished.
func departure(p shownPod) string {
	target := kube.PodCondition(p.pod, v1.DisruptionTarget)
	switch {
	case p.view.Node == "":
		return "deleted"
	case target != nil && target.Status == v1.ConditionTrue && disruptions[target.Reason] != "":
		return disruptions[target.Reason]
	case p.view.State == podTerminating:
		return "deleted from"
	}
	return "left"
}

// progress words any other change, unless it is only a part of starting. The old view of a new pod is zero.
func progress(old, now *podView) string {
	switch {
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
