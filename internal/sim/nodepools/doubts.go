package nodepools

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-sched/berth/internal/kube"
	"github.com/berth-sched/berth/internal/kube/karpenter"
	"github.com/berth-sched/berth/internal/kube/kinds"
	"github.com/berth-sched/berth/internal/sim/store"
)

func (c *Controller) noteOnce(ref kube.Ref, reason string) {
	if note := (store.Unjudged{Ref: ref, Reason: reason}); !c.noted[note] {
		store.AssignKey(c.store, c.noted, note, true)
		c.store.NotJudged(ref, reason)
	}
}

// noteDeletion covers the nodes that go with a NodePool.
func (c *Controller) noteDeletion(obj *karpenter.NodePool, removed bool) {
	if removed && c.Size(Pool{NodePool, obj.Name}) > 0 {
		c.noteOnce(kube.RefOf(obj), "it is deleted, so Karpenter drains and deletes its nodes; the plan keeps them")
	}
}

// noteDoubts says where the real Karpenter might not launch a node that the plan has added.
func (c *Controller) noteDoubts(n *claim) {
	p := n.pool
	if p.Kind != NodePool {
		return
	}
	if key := n.guessedLabel(); key != "" {
		c.noteOnce(kube.RefOf(p.object), fmt.Sprintf("it has a requirement on %s, and the plan adds nodes of a type that does not state that label", key))
	}
	for _, pod := range n.pods {
		term := pod.termFor(n.object)
		needed := slices.DeleteFunc(slices.Sorted(maps.Keys(term)), func(key string) bool { return term.unmet(key, "", false) == nil })
		for _, key := range append(needed, pod.topologyKeys...) {
			if _, has := n.object.Labels[key]; has && p.requirements[key] == nil && !isProviderLabel(key) && key != v1.LabelHostname {
				c.noteOnce(pod.Root().Ref(), fmt.Sprintf(
					"it goes by the label %s, which %s does not name; Karpenter adds a node for it only if its cloud provider knows it", key, p.Pool))
			}
		}
		// For such a rule Karpenter knows only the domains of pools whose every taint the pod tolerates.
		if taint := untolerated(pod.Object, n.object.Spec.Taints, v1.TaintEffectPreferNoSchedule); taint != nil && pod.hasAffinityBeyondHost {
			c.noteOnce(pod.Root().Ref(), fmt.Sprintf(
				"it has a pod affinity or anti-affinity across nodes, and does not tolerate the taint %s of %s; Karpenter may add no node for such a pod", taint.ToString(), p.Pool))
		}
		if c.hasPassedOver(p.object, pod.Pod) {
			c.noteOnce(pod.Root().Ref(), fmt.Sprintf("the cluster has long left a pod of it Pending, though by berth's rules %s could add a node for it", p.Pool))
		}
	}
}

// guessedLabel returns a label of the machine that the pool has given an offering because its type does not state it, or "".
// Any machine can be paid for in either way, and one that does not say is taken to run Linux on amd64.
func (o *offering) guessedLabel() string {
	for _, key := range o.open {
		if isProviderLabel(key) && !slices.Contains(usualValues[key], o.node.Labels[key]) {
			return key
		}
	}
	return ""
}

// hasPassedOver reports whether a dump shows that a pool, as it still is, has had ample time to add a node for a pod.
func (c *Controller) hasPassedOver(pool *karpenter.NodePool, p *store.Pod) bool {
	const ampleTime = 15 * time.Minute
	ready, scheduled := meta.FindStatusCondition(pool.Status.Conditions, "Ready"), kube.PodCondition(p.Object, v1.PodScheduled)
	if ready == nil || scheduled == nil || !c.store.IsInput(p) || c.store.Step() > 0 || ready.ObservedGeneration != 0 && ready.ObservedGeneration != pool.Generation {
		return false
	}
	longAgo := c.store.Epoch().Add(-ampleTime)
	return !scheduled.LastTransitionTime.IsZero() && scheduled.LastTransitionTime.Time.Before(longAgo) && ready.LastTransitionTime.Time.Before(longAgo)
}

// otherTypes returns what a NodePool might launch for a pod beyond the kinds of node that it has: in any zone that it allows,
// a machine with just the size and labels that the pod asks for. If the pool lists its types and has them all, it is those.
func (c *Controller) otherTypes(p *pool, pod waitingPod) (offerings []*offering) {
	var machines []machine
	listed, isListed := p.requirements.listed(v1.LabelInstanceTypeStable)
	for _, name := range listed {
		i := slices.IndexFunc(p.offerings, func(o *offering) bool { return o.node.Labels[v1.LabelInstanceTypeStable] == name })
		if isListed = isListed && i >= 0; isListed {
			m := p.offerings[i].machine
			m.node = store.Copy(m.node)
			m.node.Labels = maps.Clone(m.node.Labels)
			maps.DeleteFunc(m.node.Labels, func(key, _ string) bool { return isZoneLabel(key) || key == karpenter.CapacityTypeLabel })
			machines = append(machines, m)
		}
	}
	if !isListed {
		machines = c.madeToMeasure(p, pod.demand)
	}
	copies, zones := c.labelCopies(), c.zonesFor(p, pod)
	for _, m := range machines {
		for _, zone := range zones {
			inZone := m
			inZone.node = store.Copy(m.node)
			inZone.node.Labels = store.With(m.node.Labels, v1.LabelTopologyZone, zone)
			if o := c.offer(p, inZone, copies); o != nil {
				offerings = append(offerings, o)
			}
		}
	}
	return offerings
}

// madeToMeasure returns a machine for each term of a pod's node affinity.
func (c *Controller) madeToMeasure(p *pool, d *demand) (machines []machine) {
	for _, term := range d.terms {
		node := blank(kinds.Node.New().(*v1.Node))
		for key := range term {
			both := requirements{key: slices.Concat(term[key], p.requirements[currentKey(key)])}
			if values := both.among(key, slices.Concat(usualValues[key], both.examples(key), []string{anyValue})); isProviderLabel(key) && len(values) > 0 {
				node.Labels[key] = values[0]
			}
		}
		size := maps.Clone(d.requests)
		if o := c.offer(p, machine{node: node}, nil); o != nil {
			size.add(o.free, -1) // what its DaemonSets take
		}
		node.Status.Allocatable = v1.ResourceList{}
		for name, amount := range size {
			node.Status.Allocatable[name] = quantityOf(name, amount)
		}
		machines = append(machines, machine{node: node})
	}
	return machines
}

func quantityOf(name v1.ResourceName, thousandths float64) resource.Quantity {
	const largest = 1 << 62
	format := resource.DecimalSI
	if name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || kube.IsHugePages(name) {
		format = resource.BinarySI
	}
	if thousandths < largest {
		return *resource.NewMilliQuantity(int64(thousandths), format)
	}
	return *resource.NewQuantity(int64(min(thousandths/1000, largest)), format)
}

// zonesFor returns those that a pool lists, or else every one that the cluster's nodes, the pod or its volumes tell of.
func (c *Controller) zonesFor(p *pool, pod waitingPod) []string {
	if zones, listed := p.requirements.listed(v1.LabelTopologyZone); listed {
		return zones
	}
	zones := pod.asked.examples(v1.LabelTopologyZone)
	for _, node := range c.seen {
		if zone := kube.ZoneOf(node); zone != "" && !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	for name := range kube.ClaimNames(pod.Object) {
		claim := store.Lookup[*v1.PersistentVolumeClaim](c.store, pod.Object.Namespace, name)
		if claim == nil {
			continue
		}
		if volume := store.Lookup[*v1.PersistentVolume](c.store, "", claim.Spec.VolumeName); volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
				for _, r := range term.MatchExpressions {
					if isZoneLabel(r.Key) {
						zones = append(zones, r.Values...)
					}
				}
			}
		}
	}
	// The region may have a zone that nothing tells of. A spread would have counted that one all along, so it is no way out there.
	spreads := slices.ContainsFunc(pod.Object.Spec.TopologySpreadConstraints, func(s v1.TopologySpreadConstraint) bool {
		return s.TopologyKey == v1.LabelTopologyZone && s.WhenUnsatisfiable == v1.DoNotSchedule
	})
	if len(zones) == 0 || !spreads || len(c.lost) == 0 {
		zones = append(zones, anyValue)
	}
	return p.requirements.among(v1.LabelTopologyZone, zones)
}
