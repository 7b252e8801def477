package sim

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/kinds"
)

// A FindingKind is a way of being stuck, other than a pod that waits.
type FindingKind string

// The kinds of finding.
const (
	// StepRefused is a step, or a part of one, that kubectl would end with an error.
	StepRefused FindingKind = "StepRefused"
	// NotCreated is a workload, or a bare pod, whose pods admission refuses.
	NotCreated FindingKind = "NotCreated"
	// PodRejected is a workload, or a bare pod, with pods that a kubelet failed and nobody has deleted.
	PodRejected FindingKind = "Rejected"
	// Stalled is a rollout, or a StatefulSet's way up or down, that waits for something that does not come.
	Stalled FindingKind = "Stalled"
	// Loop is a workload whose pods would be made and ended for ever.
	Loop FindingKind = "Loop"
	// Stranded is a workload with pods on a node that is down, which are not replaced.
	Stranded FindingKind = "Stranded"
	// JobFailed is a Job that lost more pods than it may.
	JobFailed FindingKind = "JobFailed"
)

// A Finding is something that is stuck.
type Finding struct {
	Kind     FindingKind
	Workload kube.Ref // zero for StepRefused
	Message  string
	Count    int     // the pods concerned
	Pod      *v1.Pod // one that shows the trouble or is waited for, if there is one
	Err      error   // the refusal, for StepRefused and NotCreated

	// For StepRefused.
	Step    int
	Command string
}

// Findings returns the refused steps in order, and then what is stuck now, by workload.
// It glances at every workload; FindingsOf looks at one.
func (c *Cluster) Findings() []Finding {
	subjects := set[subject]{}
	for _, o := range c.owners {
		if o.mayBeStuck() || c.refused[o] != nil {
			subjects.include(subject{owner: o.root()}, true)
		}
	}
	for _, pods := range []set[*pod]{c.rejected, c.stranded, c.reprieved} {
		for p := range pods {
			if p.obj != nil {
				subjects.include(subjectOf(p, p), true)
			}
		}
	}
	var findings []Finding
	for _, s := range subjects.sorted(func(a, b subject) int { return cmp.Compare(a.born(), b.born()) }) {
		findings = append(findings, c.findingsOf(s)...)
	}
	for k, err := range c.refusedPods {
		findings = append(findings, Finding{Kind: NotCreated, Workload: kube.Ref{Kind: kinds.Pod.Name, Namespace: k.namespace, Name: k.name}, Count: 1, Message: err.Error(), Err: err})
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Message, b.Message))
	})
	return slices.Concat(c.history.refusals, findings)
}

// mayBeStuck is false of an owner that has no pod but available ones, and so waits for none.
func (o *owner) mayBeStuck() bool { return o.all != o.available || o.failures.fatal != "" }

// FindingsOf returns what is stuck about one workload.
func (c *Cluster) FindingsOf(w Workload) []Finding { return c.findingsOf(w.subject) }

func (c *Cluster) findingsOf(s subject) []Finding {
	var findings []Finding
	add := func(f Finding) {
		if f.Kind != "" {
			f.Workload = c.workload(s).Ref
			findings = append(findings, f)
		}
	}
	if o := s.owner; o != nil {
		add(c.notCreated(o))
		add(c.stalled(o))
		if o.failures.fatal != "" && o.obj != nil {
			add(Finding{Kind: JobFailed, Count: o.failures.count, Message: fmt.Sprintf(
				"%s: %s that were evicted, deleted or rejected count as failures", o.failures.fatal, countPods(o.failures.count))})
		}
	}
	if len(c.rejected)+len(c.stranded)+len(c.reprieved)+len(c.halted) > 0 && s.troubled(c) {
		pods := s.pods()
		add(cmp.Or(c.loop(s, pods), rejectedPods(pods)))
		add(c.strandedPods(s, pods))
	}
	return findings
}

// troubled is a quick test of whether a workload's pods are worth going through.
func (s subject) troubled(c *Cluster) bool {
	return s.owner == nil || len(c.reprieved) > 0 || slices.ContainsFunc(s.owner.family(), func(o *owner) bool { return o.all > o.running+o.unstarted })
}

// notCreated adds up what admission refuses of a workload, and quotes the refusal of its newest template.
func (c *Cluster) notCreated(root *owner) Finding {
	var f Finding
	for _, o := range append(slices.SortedFunc(slices.Values(root.children), bySetAge), root) {
		if err := c.refused[o]; err != nil && o.obj != nil {
			missing := max(c.workload(subject{owner: o}).Wanted-o.active, 1)
			f = Finding{Kind: NotCreated, Count: f.Count + missing, Message: err.Error(), Err: err}
		}
	}
	return f
}

func (c *Cluster) loop(s subject, pods []*pod) Finding {
	if s.owner == nil {
		return Finding{}
	}
	for _, member := range slices.SortedFunc(slices.Values(s.owner.family()), ownersByBirth) {
		if p := c.halted[member]; p != nil && p.obj != nil {
			return Finding{Kind: Loop, Pod: p.obj, Count: max(c.workload(subject{owner: member}).Wanted-member.active, 1), Message: fmt.Sprintf(
				"never settles: node %s rejects its pod (%s), and each replacement goes there again", p.obj.Spec.NodeName, p.obj.Status.Reason)}
		}
	}
	if looping := keep(pods, func(p *pod) bool { return p.is(active) && c.reprieved.has(p) }); len(looping) > 0 {
		p := looping[0]
		return Finding{Kind: Loop, Pod: p.obj, Count: len(looping), Message: fmt.Sprintf(
			"never settles: a NoExecute taint evicts its pod from node %s, and each replacement goes there again", p.node.name)}
	}
	return Finding{}
}

func rejectedPods(pods []*pod) Finding {
	rejected := keep(pods, func(p *pod) bool { return p.vetoed })
	if len(rejected) == 0 {
		return Finding{}
	}
	obj := rejected[0].obj
	return Finding{Kind: PodRejected, Pod: obj, Count: len(rejected), Message: fmt.Sprintf(
		"%s on node %s: %s", obj.Status.Reason, obj.Spec.NodeName, obj.Status.Message)}
}

func (c *Cluster) strandedPods(s subject, pods []*pod) Finding {
	o := s.owner
	// A daemon and a static pod belong to their node, and are not missed elsewhere.
	if o != nil && (o.onNode != nil || o.seen && o.obj == nil) || len(pods) > 0 && kube.IsMirror(pods[0].obj) {
		return Finding{}
	}
	blocksSuccessor := false
	if o != nil {
		job, isJob := o.obj.(*batchv1.Job)
		blocksSuccessor = o.ref.Kind == kinds.StatefulSet.Name || isJob && awaitsTermination(job)
	}
	stranded := keep(pods, func(p *pod) bool {
		return p.unreachable && (p.is(active) && !p.is(unstarted) || p.is(terminating) && blocksSuccessor)
	})
	if len(stranded) == 0 {
		return Finding{}
	}
	p := stranded[0]
	var why string
	switch _, evicts := p.node.zone.interval(); {
	case p.is(terminating):
		why = "stays Terminating, and is not replaced until it or the node is deleted"
	case c.allNodesDown():
		why = "is not evicted, because the node controller does nothing while every node is down"
	case !evicts && p.node.zone.untainted.Has(p.node):
		why = "is not evicted, because the node controller holds back when most nodes of a small zone are down"
	default:
		why = "tolerates that for ever, so it is not replaced"
	}
	return Finding{Kind: Stranded, Pod: p.obj, Count: len(stranded), Message: fmt.Sprintf("node %s is down; %s %s", p.node.name, p.obj.Name, why)}
}

func keep(pods []*pod, wanted func(*pod) bool) []*pod {
	var kept []*pod
	for _, p := range pods {
		if wanted(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func countPods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}
