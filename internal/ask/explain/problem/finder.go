package problem

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/internal/lookup"
	"github.com/berth-sched/berth/internal/ask/internal/podspec"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/step"
)

// A Finder finds the problems of a cluster.
type Finder struct {
	Cluster *sim.Cluster
	// Nodes are those that the cluster had before any trial. A fix may name no others.
	Nodes *lookup.Nodes
	// Peers is how many pods of other workloads wait for the same room. A fix may have to make room for them too.
	Peers int

	// preemptions are those among the decisions that were made before any trial, of which there are so many.
	preemptions []sim.Decision
	decisions   int
	resizing    func() map[string][]*v1.Pod
}

// NewFinder returns a Finder for a cluster on which no trial is under way.
func NewFinder(c *sim.Cluster) Finder {
	f := Finder{Cluster: c, Nodes: lookup.NodesOf(c), preemptions: preemptionsAmong(c.Decisions()), decisions: len(c.Decisions())}
	f.resizing = sync.OnceValue(func() map[string][]*v1.Pod {
		byNode := map[string][]*v1.Pod{}
		for _, pod := range c.PodsWhere(func(pod *v1.Pod) bool { return podspec.PendingResize(pod) != nil }) {
			byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
		}
		return byNode
	})
	return f
}

// Resizing returns the pods whose resize is not granted, by node. No trial may be under way.
func (f Finder) Resizing() map[string][]*v1.Pod { return f.resizing() }

// LastDecision returns what last happened to a pod of this name. Earlier decisions may be about another pod that had the name.
func (f Finder) LastDecision(namespace, name string) (sim.Decision, bool) {
	for _, d := range slices.Backward(f.Cluster.Decisions()) {
		if d.Pod == name && d.Namespace == namespace {
			return d, true
		}
	}
	return sim.Decision{}, false
}

// NamesItsNode reports whether a pod is known to have come with its nodeName, so that no scheduler chose the node.
func (f Finder) NamesItsNode(w sim.Workload, pod *v1.Pod) bool {
	switch d, _ := f.LastDecision(pod.Namespace, pod.Name); {
	case kube.IsMirror(pod):
		return true
	case d.Outcome == sim.Scheduled:
		return d.Reason == sim.ReasonNodeName
	case d.Outcome == sim.Rejected:
		return kube.PodCondition(pod, v1.PodScheduled) == nil
	case w.Kind == kinds.Pod.Name:
		_, recorded := pod.Annotations[v1.LastAppliedConfigAnnotation]
		return recorded && podspec.Of(podspec.AsWritten(pod)).NodeName != ""
	}
	spec := podspec.Of(w.Object)
	return spec != nil && spec.NodeName == pod.Spec.NodeName
}

// Preemptions returns the decisions that evicted a pod for another, or placed one that did so, in order.
func (f Finder) Preemptions() []sim.Decision {
	return append(slices.Clip(f.preemptions), preemptionsAmong(f.Cluster.Decisions()[f.decisions:])...)
}

func preemptionsAmong(decisions []sim.Decision) []sim.Decision {
	return lists.Filter(decisions, func(d sim.Decision) bool { return d.Reason == sim.ReasonPreemption || len(d.Victims) > 0 })
}

// WorkloadOf returns the workload of one of the cluster's pods.
func (f Finder) WorkloadOf(pod *v1.Pod) sim.Workload {
	w, _ := f.Cluster.Workload(kube.RefOf(pod))
	return w
}

// OfWorkload returns what holds a workload up, or nil. It prefers a waiting pod to the rollout that
// waits for that pod, and a pod of the present template to one that is to be replaced.
func (f Finder) OfWorkload(w sim.Workload) *Problem {
	if w.Waiting > 0 {
		return f.OfPod(w, f.Telling(w, lists.Filter(w.Pods(), kube.IsWaiting)))
	}
	return f.OfFindings(w, f.Cluster.FindingsOf(w))
}

// Telling returns the one of a workload's pods that says most about it: the first of the present template, if there is one.
func (f Finder) Telling(w sim.Workload, pods []*v1.Pod) *v1.Pod {
	p := &Problem{Finder: f, Workload: w}
	return pods[max(slices.IndexFunc(pods, func(pod *v1.Pod) bool { return !p.IsOutdated(pod) }), 0)]
}

// OfFindings returns the problem behind some of a workload's findings, or nil if there are none.
func (f Finder) OfFindings(w sim.Workload, findings []sim.Finding) *Problem {
	if len(findings) == 0 {
		return nil
	}
	return f.ofFinding(w, Foremost(findings))
}

// Foremost returns the one of a workload's findings to explain. Where there is another, a stall is only its effect.
func Foremost(findings []sim.Finding) sim.Finding {
	return findings[max(slices.IndexFunc(findings, func(finding sim.Finding) bool { return finding.Kind != sim.Stalled }), 0)]
}

// OfPod returns what is wrong with one of a workload's pods, or nil.
func (f Finder) OfPod(w sim.Workload, pod *v1.Pod) *Problem {
	if kube.IsWaiting(pod) {
		why := f.Cluster.WhyWaiting(pod)
		p := &Problem{Finder: f, Workload: w, Pod: pod, Outcome: Outcome(why.Outcome), Message: why.Message, Err: why.Cause}
		if why.Cause == nil && !f.Cluster.IsStuckInItself(pod) { // Otherwise no rule of the scheduler is in the way.
			p.Fit, p.Pools = FitOf(f.Cluster, pod), f.Cluster.WhyNoNewNode(pod)
		}
		return p
	}
	findings := f.Cluster.FindingsOf(w)
	for _, finding := range findings {
		if finding.Kind == sim.NotReady && kube.IsRunning(pod) && !kube.IsReady(pod) {
			finding.Pod, finding.Message = pod, sim.WhyNotReady(pod)
			return f.ofFinding(w, finding)
		}
	}
	for _, finding := range findings {
		if finding.Pod != nil && finding.Pod.Name == pod.Name {
			return f.ofFinding(w, finding)
		}
	}
	return nil
}

// OfRejectedPod returns the problem of a pod that a kubelet has rejected, which need not hold its workload up.
func (f Finder) OfRejectedPod(w sim.Workload, pod *v1.Pod) *Problem {
	return f.ofFinding(w, sim.Finding{Kind: sim.PodRejected, Pod: pod, Message: pod.Status.Message})
}

func (f Finder) ofFinding(w sim.Workload, finding sim.Finding) *Problem {
	p := &Problem{Finder: f, Workload: w, Pod: finding.Pod, Outcome: Outcome(finding.Kind), Message: finding.Message, Err: finding.Err}
	if p.Pod != nil && p.Pod.Status.Phase == v1.PodFailed {
		p.Fit = FitOf(f.Cluster, p.Pod)
	}
	return p
}

// OfRefusal returns the problem of a step that kubectl would end with an error. The inputs have no command.
func (f Finder) OfRefusal(command string, err error) *Problem {
	p := &Problem{Finder: f, Outcome: StepRefused, Message: err.Error(), Step: cmp.Or(command, "apply"), Err: err}
	if eviction, ok := errors.AsType[*step.EvictionError](err); ok {
		// A later step may have deleted or replaced the pod.
		if pod := lookup.Get[*v1.Pod](f.Cluster, eviction.Pod.Namespace, eviction.Pod.Name); pod != nil && pod.UID == eviction.Pod.UID {
			p.Outcome, p.Pod, p.Workload = NotEvicted, pod, f.WorkloadOf(pod)
		}
	}
	return p
}
