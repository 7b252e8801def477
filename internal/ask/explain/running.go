package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/cause"
	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/phrase"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
)

// explainRunning says why a pod is on its node. What is amiss with it there comes first.
func (e *Explainer) explainRunning(w sim.Workload, pod *v1.Pod) Diagnosis {
	today := e.today(pod)
	record, recorded := e.options.Placements.find(pod)
	if !recorded {
		record.Explanation = today
	}
	d := about(w.Ref, pod)
	d.Outcome, d.Origins = problem.Scheduled, cause.Origins(&problem.Problem{Finder: e.finder, Workload: w, Pod: pod})
	d.addNodes(problem.NewFit(record.Explanation, pod))
	d.Choice = choose(d.Nodes, pod.Spec.NodeName)
	d.Choice.Today, d.Choice.Victims = !recorded, record.victims

	named := e.finder.NamesItsNode(w, pod)
	choice := describeChoice(&d, named)
	blockers := blockersOnOwnNode(today, pod)
	if resize := podspec.PendingResize(pod); resize != nil {
		reason := cause.OfResize(pod, resize)
		d.lead(reason.Clause, append(reason.Details, elsewhereClause(today, pod, "at the new size"))...)
	} else if len(blockers) > 0 && !named {
		details := []string{"it may stay, because the scheduler checks a pod only when it places it", elsewhereClause(today, pod, "today")}
		if recorded {
			details = append(details, "when it was placed: "+choice)
		}
		for _, b := range slices.Backward(blockers[1:]) {
			details = slices.Insert(details, 0, "also: "+b.Detail)
		}
		d.lead(fmt.Sprintf("the pod runs on %s but would no longer fit there: %s", d.Node, blockerClause(blockers[0])), details...)
	} else if len(blockers) > 0 {
		d.lead(choice, "the scheduler would not put it there: "+blockerClause(blockers[0]))
	} else {
		d.lead(choice)
	}
	return d
}

// today asks the engine about a pod as if it were to be placed now, unless that depends on what the input leaves out.
func (e *Explainer) today(pod *v1.Pod) engine.Explanation {
	if len(podspec.ReferredKinds(pod, e.options.Unlisted)) > 0 || e.lacksVolumeOf(pod) {
		return engine.Explanation{}
	}
	return e.cluster.Engine().Explain(e.cluster.Handle(pod.Namespace, pod.Name))
}

// lacksVolumeOf can only be the input's omission, since a finalizer keeps a volume that is bound.
func (e *Explainer) lacksVolumeOf(pod *v1.Pod) bool {
	for name := range kube.ClaimNames(pod) {
		claim := lookup.Get[*v1.PersistentVolumeClaim](e.cluster, pod.Namespace, name)
		if claim != nil && claim.Spec.VolumeName != "" && lookup.Get[*v1.PersistentVolume](e.cluster, "", claim.Spec.VolumeName) == nil {
			return true
		}
	}
	return false
}

func blockersOnOwnNode(today engine.Explanation, pod *v1.Pod) []engine.Blocker {
	i := slices.IndexFunc(today.Nodes, func(v engine.Verdict) bool { return v.Node == pod.Spec.NodeName })
	if i < 0 {
		return nil
	}
	blockers := today.Nodes[i].Blockers
	if !slices.ContainsFunc(blockers, func(b engine.Blocker) bool { return b.Kind == engine.Cordoned }) {
		return blockers
	}
	// A cordon and the taint that it brings are one obstacle.
	return lists.Filter(blockers, func(b engine.Blocker) bool { return b.Taint == nil || b.Taint.Key != v1.TaintNodeUnschedulable })
}

// blockerClause gives a blocker's detail the subject that it leaves out.
func blockerClause(b engine.Blocker) string {
	switch b.Kind {
	case engine.TooLittleFree, engine.NodeTooSmall:
		if b.Resource == v1.ResourcePods {
			return "the node " + b.Detail
		}
		return fmt.Sprintf("it needs %s %s, and the node has only %s beside its other pods", &b.Needs, b.Resource, engine.Rounded(b.Resource, b.Free, b.Needs))
	case engine.NodeSelectorLabel:
		return "the node lacks " + engine.DescribeRequirement(b.Requirement) + ", which its nodeSelector asks for"
	case engine.Cordoned, engine.UntoleratedTaint, engine.SpreadLabelMissing, engine.VolumeLimit, engine.FeatureMissing:
		return "the node " + b.Detail
	}
	return b.Detail
}

func elsewhereClause(today engine.Explanation, pod *v1.Pod, when string) string {
	var nodes []string
	for _, v := range today.Nodes {
		if v.Fits && v.Node != pod.Spec.NodeName {
			nodes = append(nodes, v.Node)
		}
	}
	if len(nodes) == 0 {
		return "no other node would take a pod like it " + when + " without preempting"
	}
	return fmt.Sprintf("a pod like it would fit %s %s", phrase.AnyOf(nodes), when)
}

// unsettledClauses names a replica whose resize is not granted, and one that would no longer fit its node.
func (e *Explainer) unsettledClauses(running []*v1.Pod) (clauses []string) {
	const mostChecked = 12
	if i := slices.IndexFunc(running, func(pod *v1.Pod) bool { return podspec.PendingResize(pod) != nil }); i >= 0 {
		clauses = append(clauses, fmt.Sprintf("the resize of %s is %s", running[i].Name, podspec.PendingResize(running[i]).State()))
	}
	byNode := lists.GroupBy(running, func(pod *v1.Pod) string { return pod.Spec.NodeName })
	for _, pods := range byNode[:min(mostChecked, len(byNode))] {
		if pod := pods[0]; podspec.PendingResize(pod) == nil && !kube.IsMirror(pod) {
			if blockers := blockersOnOwnNode(e.today(pod), pod); len(blockers) > 0 {
				return append(clauses, fmt.Sprintf("pod %s would no longer fit %s: %s", pod.Name, pod.Spec.NodeName, blockerClause(blockers[0])))
			}
		}
	}
	return clauses
}
