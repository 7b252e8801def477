// Package group tells which stuck pods and workloads have the same problem. It looks at few nodes and words nothing,
// so that it can be asked about every one of them, and the costly work be done once for each group.
package group

import (
	"errors"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/ask/explain/problem"
	"github.com/berth-sched/berth/internal/ask/lists"
	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim"
	"github.com/berth-sched/berth/internal/sim/admission"
)

// A Key is equal for problems that have the same cause. No amount is part of it.
type Key struct {
	Outcome problem.Outcome
	// Resource is the one that the nodes or a quota are short of, if that is the cause.
	Resource v1.ResourceName
	// Oversized means that the pod's nodes would be too small even if they were empty, so that freeing room is no cure.
	Oversized bool

	// blocker is the scheduler's, and subject the label, taint, claim, image or the like that the cause is about.
	blocker engine.BlockerKind
	subject string
	// selection is the pod's choice of nodes, if it leaves some out. A shortage in one pool is not that in another.
	selection string
	daemon    bool
	// pools stands for why no pool adds a node.
	pools string
	// reason is the kubelet's.
	reason string
	// refusedBy is the object for which admission refuses the pods.
	refusedBy kube.Ref
	// only is set for a cause that lies in one workload, and that no other can share.
	only kube.Ref
}

// A Trait is what one pod or finding brings to its group.
type Trait struct {
	Key
	// need is how much it asks of the Resource.
	need float64
}

// Example returns the index of the member to explain for a group. That is the first that needs most, since a node or a
// quota with room for it has room for any of the others.
func Example[T any](members []T, trait func(T) Trait) (best int) {
	for i, member := range members {
		if trait(member).need > trait(members[best]).need {
			best = i
		}
	}
	return best
}

// A Classifier finds traits in a cluster that stays as it is.
type Classifier struct {
	finder problem.Finder
	known  map[engine.EquivalenceClass]Trait
}

// NewClassifier returns a Classifier for the finder's cluster.
func NewClassifier(finder problem.Finder) *Classifier {
	return &Classifier{finder: finder, known: map[engine.EquivalenceClass]Trait{}}
}

// OfWorkload returns the trait of the problem that Finder.OfWorkload finds. The workload must be stuck.
func (c *Classifier) OfWorkload(w sim.Workload) Trait {
	if w.Waiting > 0 {
		pod := c.finder.Telling(w, lists.Filter(w.Pods(), kube.IsWaiting))
		return c.OfPod(pod, c.finder.Cluster.WhyWaiting(pod))
	}
	if findings := c.finder.Cluster.FindingsOf(w); len(findings) > 0 {
		return c.OfFinding(problem.Foremost(findings))
	}
	return Trait{Key: Key{only: w.Ref}}
}

// OfPod returns the trait of a pod that has not started, given the cluster's reason for that.
func (c *Classifier) OfPod(pod *v1.Pod, why sim.Decision) (t Trait) {
	switch failure := kube.FailingContainer(pod); {
	case pod.Spec.NodeName == "":
		t = c.ofUnscheduled(pod)
	case why.Outcome == sim.Pending: // Its node does not exist.
		t.subject = pod.Spec.NodeName
	case failure != nil:
		t.reason, t.subject = failure.Reason, imageOf(pod, failure.Container)
	}
	if t.Key == (Key{}) {
		t.only = c.finder.Cluster.WorkloadRef(pod)
	}
	t.Outcome, t.pools = problem.Outcome(why.Outcome), problem.PoolsKey(c.finder.Cluster.WhyNoNewNode(pod))
	return t
}

func imageOf(pod *v1.Pod, container string) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == container {
			return c.Image
		}
	}
	return ""
}

// OfFinding returns the trait of a finding about a workload.
func (c *Classifier) OfFinding(f sim.Finding) (t Trait) {
	forbidden, isForbidden := errors.AsType[*admission.ForbiddenError](f.Err)
	switch {
	case f.Kind == sim.NotCreated && isForbidden && forbidden.By != (kube.Ref{}):
		t.refusedBy = forbidden.By
		if quota, ok := errors.AsType[*admission.QuotaError](f.Err); ok && len(quota.Unstated) == 0 {
			t.Resource = slices.Min(slices.Collect(maps.Keys(quota.Requested)))
			t.need = new(quota.Requested[t.Resource]).AsApproximateFloat64()
		}
	case f.Kind == sim.Stalled && f.Pod != nil && kube.IsWaiting(f.Pod):
		t = c.OfPod(f.Pod, c.finder.Cluster.WhyWaiting(f.Pod))
	case (f.Kind == sim.PodRejected || f.Kind == sim.Loop) && f.Pod != nil && f.Pod.Status.Reason != "":
		t.reason, t.subject = f.Pod.Status.Reason, f.Pod.Spec.NodeName
	case f.Kind == sim.Stranded: // One zone that is lost strands pods on many nodes.
	default:
		t.only = f.Workload
	}
	t.Outcome = problem.Outcome(f.Kind)
	return t
}
