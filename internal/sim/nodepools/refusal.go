package nodepools

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/scheduler/engine"
	"github.com/berth-sched/berth/internal/sim/store"
)

// A Cause is why a pool adds no node for a pod.
type Cause string

// The causes, with the fields of a Refusal that each sets.
const (
	Deleting   Cause = "Deleting"
	NotReady   Cause = "NotReady"
	Static     Cause = "Static"     // it has replicas, and does not grow for pods
	PodIgnored Cause = "PodIgnored" // the pod selects nodes by name, or by a label that Karpenter keeps for itself

	NoTypes      Cause = "NoTypes"
	Taint        Cause = "Taint"       // Taint
	Requirement  Cause = "Requirement" // Requirement: the pod's
	TooSmall     Cause = "TooSmall"    // Resource
	TermDropped  Cause = "TermDropped" // it meets a term other than the last, and only against a preference
	MinValues    Cause = "MinValues"   // Requirement: the pool's; MinValues
	Blocked      Cause = "Blocked"     // Blocker
	NeedsPeer    Cause = "NeedsPeer"   // only a DaemonSet's pod would meet its affinity
	EmptyDomain  Cause = "EmptyDomain" // TopologyKey and Domain: where Karpenter wants the next pod of a spread
	DomainLost   Cause = "DomainLost"  // Domain: a selector
	LimitReached Cause = "Limit"       // Limit

	// With these it is not known whether the pool adds a node.
	OtherTypes Cause = "OtherTypes" // none of the kinds of node that it has would do, and it may launch others
	Devices    Cause = "Devices"    // the pod needs devices
	Unsettled  Cause = "Unsettled"  // a new node would hold the pod, but the scheduler does not put it there
)

// nearness lists the causes that one offering can have, from the furthest from holding a pod to the nearest.
var nearness = []Cause{NoTypes, Taint, Requirement, TooSmall, TermDropped, Blocked, NeedsPeer, EmptyDomain, DomainLost, LimitReached}

// A Refusal is why one pool adds no node for a pod. Of its types it tells of the one that comes nearest.
type Refusal struct {
	Pool  Pool
	Cause Cause
	// OwnTypes means that the pool's types were taken from the nodes that it has.
	OwnTypes bool

	Taint       *v1.Taint
	Requirement *v1.NodeSelectorRequirement
	MinValues   int
	Resource    v1.ResourceName
	Limit       *Limit
	Blocker     *engine.Blocker
	TopologyKey string
	Domain      string

	needs, free float64
	// everywhere means that the cause has nothing to do with the type.
	everywhere bool
}

// Needs returns what the pod asks of the resource that the types have too little of.
func (r Refusal) Needs() resource.Quantity { return quantityOf(r.Resource, r.needs) }

// Free returns the most of it that a new node has left beside its DaemonSets' pods.
func (r Refusal) Free() resource.Quantity { return quantityOf(r.Resource, r.free) }

// IsUnsure reports whether the real autoscaler might add a node all the same.
func (r Refusal) IsUnsure() bool {
	return r.Cause == OtherTypes || r.Cause == Devices || r.Cause == Unsettled
}

func (r Refusal) isNearerThan(other Refusal) bool {
	switch {
	case r.Cause != other.Cause:
		return slices.Index(nearness, r.Cause) > slices.Index(nearness, other.Cause)
	case r.Cause == TooSmall:
		return r.free/r.needs > other.free/other.needs
	case r.Cause == LimitReached:
		return r.Limit.Resource == other.Limit.Resource && r.Limit.Needs.Cmp(other.Limit.Needs) < 0
	}
	return false
}

// domainKey returns a label such that the refusal holds for all of the pool's offerings that agree on it. No node has the key "".
func (r Refusal) domainKey() (key string, ok bool) {
	switch {
	case r.everywhere:
		return "", true
	case r.Cause == EmptyDomain:
		return r.TopologyKey, true
	case r.Cause != Blocked:
		return "", false
	case r.Blocker.Kind == engine.VolumeElsewhere || r.Blocker.Kind == engine.VolumeUnavailable:
		return v1.LabelTopologyZone, true
	}
	// On a new node, only the pods of DaemonSets share the hostname, and those may differ from type to type.
	key = r.Blocker.TopologyKey
	return key, key != "" && (key != v1.LabelHostname || r.Blocker.Kind == engine.AffinityUnmet)
}

// An Answer is why no pool adds a node for a pod.
type Answer struct {
	// Refusals has one for each pool, in the order in which they are tried.
	Refusals []Refusal
	// Doubt is set if one of them is unsure, and says so.
	Doubt string
}

// WhyNot answers for a pod of a settled cluster. The answer is empty for a pod that no autoscaler looks at.
func (c *Controller) WhyNot(p *store.Pod) Answer {
	if !c.HasPools() || !isProvisionable(p) {
		return Answer{}
	}
	pod := waitingPod{p, c.demandOf(p)}
	if known := c.answers[pod.demand]; known != nil {
		return *known
	}
	var answer Answer
	if c.isUnschedulable(p) {
		for _, pool := range c.pools() {
			r := c.whyNotFrom(pool, pod)
			r.Pool, r.OwnTypes = pool.Pool, pool.ownTypes
			if answer.Refusals = append(answer.Refusals, r); r.IsUnsure() && answer.Doubt == "" {
				answer.Doubt = "a pod of it waits, and " + r.String()
			}
		}
	}
	if c.answers == nil {
		c.answers = map[*demand]*Answer{}
	}
	c.answers[pod.demand] = &answer
	return answer
}

func (c *Controller) whyNotFrom(p *pool, pod waitingPod) Refusal {
	nearest, refused := pod.refusals[p]
	if c.store.Engine.NeedsDevices(pod.Object) {
		if !refused || nearest.Cause == TooSmall && c.store.Engine.ProvidesWithDevices(nearest.Resource) {
			return Refusal{Cause: Devices}
		}
	} else if !refused {
		nearest = c.try(pod, slices.DeleteFunc(slices.Clone(pod.candidates), func(o candidate) bool { return o.pool != p }))
	}
	if p.Kind != NodePool || !p.ownTypes || nearest.IsUnsure() {
		return nearest
	}
	fitting, other := c.offeringsFor(pod.demand, p, c.otherTypes(p, pod))
	if len(fitting) > 0 {
		var candidates []candidate
		for _, o := range fitting {
			candidates = append(candidates, pod.rate(o))
		}
		if c.store.Engine.NeedsDevices(pod.Object) {
			return Refusal{Cause: Devices}
		}
		if other = c.try(pod, candidates); other.Cause == Unsettled {
			return Refusal{Cause: OtherTypes}
		}
	}
	if other.isNearerThan(nearest) && (other.Cause != LimitReached || nearest.Cause != LimitReached) {
		return other
	}
	return nearest
}

// try returns why the nearest of some candidates would not take a pod, or Unsettled if one would.
func (c *Controller) try(pod waitingPod, candidates []candidate) Refusal {
	nearest := Refusal{Cause: NoTypes}
	n := c.open(pod, candidates, c.newNamer().next, func(o *offering, r Refusal) {
		// A limit or a lost domain is the reason only if the node would have helped.
		if (r.Cause == DomainLost || r.Cause == LimitReached) && r.isNearerThan(nearest) {
			n := c.claim(o, c.newNamer().next(o.pool))
			if blocked := c.whyNotOn(pod, n); blocked.Cause != "" {
				r = blocked
			}
			c.withdraw(n)
		}
		if r.isNearerThan(nearest) {
			nearest = r
		}
	})
	if n != nil {
		c.withdraw(n)
		return Refusal{Cause: Unsettled}
	}
	if nearest.Blocker != nil {
		nearest.Blocker = new(*nearest.Blocker)
		nearest.Blocker.Pods = nil // Some may have been a claim's.
	}
	return nearest
}
