package nodepools

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/scheduler/engine"
)

// String is a clause with the pool as its subject.
func (r Refusal) String() string { return r.Pool.String() + " " + r.Predicate() }

// Predicate says of the pool why it adds no node.
func (r Refusal) Predicate() string {
	switch r.Cause {
	case Deleting:
		return "is being deleted"
	case NotReady:
		return "is not Ready"
	case Static:
		return "has a fixed number of replicas"
	case PodIgnored:
		return "adds no node for a pod that selects nodes by name, or by one of Karpenter's internal labels"
	case NoTypes:
		if r.Pool.Kind == NodeGroup {
			return "has no node or type to add more like"
		}
		return "has requirements that no type meets"
	case Taint:
		return fmt.Sprintf("has the taint %s, which the pod does not tolerate", r.Taint.ToString())
	case Requirement:
		return "has no type that meets the pod's requirement " + engine.DescribeRequirement(r.Requirement)
	case TooSmall:
		needs, free := r.Needs(), r.Free()
		if free.IsZero() {
			return fmt.Sprintf("has no type with %s to spare, of which the pod needs %s", r.Resource, &needs)
		}
		return fmt.Sprintf("has no type large enough: the pod needs %s %s, and a new node has at most %s free", &needs, r.Resource, engine.Rounded(r.Resource, free, needs))
	case TermDropped:
		return "adds no node, since Karpenter goes against a preference or a PreferNoSchedule taint only for the last term of the pod's node affinity"
	case MinValues:
		return fmt.Sprintf("has minValues %d for %s, and the types that could hold the pod have fewer values", r.MinValues, r.Requirement.Key)
	case Blocked:
		return "could add a node, which would not help: " + r.Blocker.Detail
	case NeedsPeer:
		return "adds no node, since Karpenter does not foresee that a DaemonSet's pod there would meet the pod's affinity"
	case EmptyDomain:
		return fmt.Sprintf("adds no node, since Karpenter counts %s=%s in the pod's spread, and the pod can get no node there", r.TopologyKey, r.Domain)
	case DomainLost:
		return fmt.Sprintf("could help only with a node in %s, which is lost", r.Domain)
	case LimitReached:
		return r.describeLimit()
	case OtherTypes:
		return "has no kind of node that would hold it, but may launch others; name the types with --node-types"
	case Devices:
		return "may add a node for it; berth does not judge which new nodes would have its devices"
	}
	return "could add a node that holds it, but berth cannot tell whether the pod would go there"
}

func (r Refusal) describeLimit() string {
	l, subject := r.Limit, "is"
	if l.Pool != r.Pool {
		subject = "shares its nodes with " + l.Pool.String() + ", which is"
	}
	switch {
	case l.Pool.Kind == NodeGroup:
		return fmt.Sprintf("%s at its max: it has %s of %s nodes", subject, &l.Used, &l.Max)
	case l.Resource == karpenter.ResourceNodes:
		return fmt.Sprintf("%s at its limit: it has %s of %s nodes", subject, &l.Used, &l.Max)
	}
	used := l.Used.String()
	if l.Resource != v1.ResourceCPU {
		used = engine.Rounded(l.Resource, l.Used, l.Max)
	}
	return fmt.Sprintf("%s at its limit: it has %s of %s %s, and a node for the pod would add %s", subject, used, &l.Max, l.Resource, &l.Needs)
}
